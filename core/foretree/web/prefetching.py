"""Which pages are safe to fetch before anyone clicks, and the Speculation Rules that say so."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from urllib.parse import unquote

from foretree.web.urls import Dropped, Site

# Fetching these may act. A page that is wrongly denied only loads at its usual speed.
ACTIONS_ANYWHERE = r"""
    log.?(out|off) sign.?(out|off) check.?out unsubscribe opt.?out delete destroy nonce
    (to|my|shopping|view|add|empty|clear)(cart|basket) (\bto|\bmy|shopping).?bag wishlist
    abmelden ausloggen warenkorb d[eé]connexion panier cerrar.?sesi[oó]n carrito
"""
ACTION_WORDS = r"""
    carts? baskets? admin\w* login signin auth oauth sso remove cancel confirm verify activate
    deactivate reset approve decline revoke toggle vote upvote downvote unlike unfollow subscribe
"""
LEADING_WORDS = "accept add api bag buy clear download export follow like pay"
"""These are common in names, as in `/sleeping-bag`, and count only where a segment starts."""
UNWANTED_LINKS = (
    "[rel~=nofollow i],[download],[data-method],[data-turbo-method],[role=button],"
    "[data-no-prefetch],[data-no-prefetch] *"
)

_ANYWHERE, _WORD, _LEADING = (
    "|".join(words.split()) for words in (ACTIONS_ANYWHERE, ACTION_WORDS, LEADING_WORDS)
)
_ACTION = re.compile(rf"{_ANYWHERE}|\b({_WORD})\b|[/?&=]({_LEADING})\b", re.I)
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[_\d]")
_PATTERN_SYNTAX = re.compile(r"[\\:*?+(){}]")


class PrefetchPolicy:
    """Allows canonical paths that are no action. `denied` adds the site's own, as globs."""

    def __init__(self, keep_query: Iterable[str] = (), denied: Iterable[str] = ()) -> None:
        # Only a parameter that was allowed by name is known to be harmless.
        self._site = Site(keep_query=set(keep_query) - {"*"})
        self._denied = [_decoded(glob).lower() for glob in denied]

    def allows(self, item: str) -> bool:
        try:
            if self._site.page(item) != item:
                return False
        except Dropped:
            return False
        text = _decoded(item)
        if _ACTION.search(text) or _ACTION.search(_WORD_BREAK.sub(" ", text)):
            return False
        return not any(fnmatchcase(text.lower(), glob) for glob in self._denied)


def speculation_rules(pages: list[str]) -> dict[str, list[object]]:
    """Rules that fetch those of `pages` to which the visitor's document links."""
    if not pages:
        return {"prefetch": []}
    wanted = {"href_matches": list(map(_url_pattern, pages)), "relative_to": "document"}
    where = {"and": [wanted, {"not": {"selector_matches": UNWANTED_LINKS}}]}
    return {"prefetch": [{"where": where, "eagerness": "immediate"}]}


def _url_pattern(page: str) -> dict[str, str]:
    """A pattern that left out `search` would also match `?add-to-cart=1` on the same path."""
    path, _, query = page.partition("?")
    escaped = (_PATTERN_SYNTAX.sub(r"\\\g<0>", part) for part in (path, query))
    return dict(zip(("pathname", "search"), escaped))


def _decoded(text: str) -> str:
    """Twice, as a proxy and the application behind it may each decode once."""
    return unquote(unquote(text))
