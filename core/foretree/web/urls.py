"""What each page of a site is called: the same in logs, topics and beacons."""

import re
import string
from collections.abc import Iterable
from urllib.parse import unquote_plus

import ada_url

from foretree.errors import InputError

ASSET_EXTENSIONS = """
    7z aac apk atom au avi avif axd bin bmp bz2 cjs css csv deb dmg doc docx eot eps exe flac flv
    gif gz ico iso jar jpeg jpg js json m3u8 m4a m4v map mjs mkv mov mp3 mp4 mpeg mpg msi ogg otf
    pdf png ppt pptx ps rar rpm rss svg swf tar tgz tif tiff ts ttf txt vtt wasm wav webm
    webmanifest webp wmv woff woff2 xbm xls xlsx xml xz zip
"""

_ASSET = re.compile(
    rf"\.({'|'.join(ASSET_EXTENSIONS.split())})$|^/(_next|_nuxt|cdn-cgi|\.well-known)/", re.I
)
_SESSION_PARAMETER = re.compile(r";(jsessionid|phpsessid|sid)=[^/]*", re.I)
_UNRESERVED = frozenset(string.ascii_letters + string.digits + "-._~")
_OWN_HOST = "site.invalid"


class Dropped(Exception):
    """This is not a page view. The message is the reason, in a word or two."""


class Site:
    """One web site: its hosts, and the parts of a URL that tell its pages apart.

    A host stands for itself with or without `www.`, under either scheme and on any port.
    `keep_query` names the query parameters to keep, and `*` keeps all.
    """

    def __init__(
        self, hosts: Iterable[str] = (), keep_query: Iterable[str] = (), keep_fragment: bool = False
    ) -> None:
        self._hosts = {_OWN_HOST, *map(_named_host, hosts)}
        self._keep_query = frozenset(keep_query)
        self._keep_fragment = keep_fragment

    def page(self, url: str) -> str:
        """The canonical path of a URL or path. Raises `Dropped` unless it is a page of the site."""
        parsed = _parse(url)
        if parsed.hostname.removeprefix("www.") not in self._hosts:
            raise Dropped("foreign host")
        # A path that began with two slashes would name another host when it is used as a link.
        path = re.sub("//+", "/", _SESSION_PARAMETER.sub("", _normal_escapes(parsed.pathname)))
        if _ASSET.search(path):
            raise Dropped("asset")
        return path + self._query(parsed.search) + (parsed.hash if self._keep_fragment else "")

    def _query(self, search: str) -> str:
        kept = [
            pair
            for pair in _normal_escapes(search[1:]).split("&")
            if pair and self._keep_query & {"*", unquote_plus(pair.partition("=")[0])}
        ]
        return "?" + "&".join(sorted(kept, key=lambda pair: pair.partition("=")[0])) if kept else ""


def is_url(item: str) -> bool:
    """Whether an item is a URL or a path, as opposed to an id."""
    return item[:8].lower().startswith(("/", "http://", "https://"))


def host_of(url: str) -> str:
    """The host as `Site` compares it, or nothing for a bare path."""
    return _parse(url).hostname.removeprefix("www.").removesuffix(_OWN_HOST)


def _parse(url: str) -> ada_url.URL:
    try:
        parsed = ada_url.URL(url, base=f"https://{_OWN_HOST}/")
    except ValueError:
        raise Dropped("invalid URL") from None
    if parsed.protocol not in ("http:", "https:"):
        raise Dropped("invalid URL")
    return parsed


def _named_host(host_or_origin: str) -> str:
    try:
        return host_of(host_or_origin if "://" in host_or_origin else f"//{host_or_origin}")
    except Dropped:
        raise InputError(f"{host_or_origin!r} is not a host name") from None


def _normal_escapes(text: str) -> str:
    """RFC 3986's one spelling: needless escapes are undone and the others are in capitals."""

    def normal(escape: re.Match[str]) -> str:
        character = chr(int(escape[1], 16))
        return character if character in _UNRESERVED else escape[0].upper()

    return re.sub("%([0-9a-fA-F]{2})", normal, text)
