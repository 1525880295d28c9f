"""Rows as they are written become clicks, or are dropped for a reason."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from foretree.errors import InputError
from foretree.limits import MAX_ITEM_LENGTH
from foretree.readers.actions import ActionReader
from foretree.readers.layout import Layout
from foretree.readers.names import ADDRESSES, URLS
from foretree.readers.options import Options
from foretree.readers.report import Broken
from foretree.readers.row_filter import RowFilter
from foretree.readers.source import STRAY_CHARACTERS
from foretree.readers.times import TimeParser
from foretree.web.addresses import client_address, hash_address, is_address
from foretree.web.bots import is_bot, is_prefetch
from foretree.web.urls import Dropped, Site, host_of, is_url

SHOWN_STATUSES = frozenset({"200", "203", "304"})
STRAYS = STRAY_CHARACTERS | {"\n": "a value runs over several lines; is a quote left open?"}
OWN_HOST_SHARE = 0.8
PLAIN_ID = r"^[\w-]{1,200}$"
"""An id that needs no closer look."""

_ROUNDED_ID = re.compile(r"\d([.,]\d+)?E\+\d\d|\d\.\d+e\+\d\d")


class Interpreter:
    """Applies web hygiene, and reads ids and times.

    If it `infers`, the first rows settle what the options leave open, for all later rows. A topic
    has no first rows that every process would agree on.
    """

    def __init__(self, options: Options, infers: bool = True) -> None:
        self.options, self._infers = options, infers
        self.actions = ActionReader(options, infers)
        self.hosts = list(options.site)
        self._site_is_settled = bool(options.site) or not infers
        self._page = self._page_namer()
        self._times = TimeParser(options.time_format)

    def keep_clicks(self, rows: RowFilter) -> RowFilter:
        """Leave only the clicks, with their items named and their times read."""
        _name_owners(rows)
        _complete_urls(rows)
        self.actions.read(rows)
        _keep_shown(rows)
        self._name_items(rows)
        rows.convert("id", _checked, unless=PLAIN_ID)
        nobody = pc.and_(pc.equal(rows["session"], ""), pc.equal(rows["visitor"], ""))
        rows.drop(nobody, Broken("no session and no visitor (see --visitor)"))
        if "order" in rows:
            _read_positions(rows)
        if "time" in rows and rows.count:
            self._read_times(rows)
        return rows

    def describe(self, layout: Layout) -> dict[str, str]:
        roles = {role: ", else ".join(names) for role, names in layout.items()}
        return roles | ({"site": ", ".join(self.hosts)} if self.hosts else {})

    def _name_items(self, rows: RowFilter) -> None:
        if not self._site_is_settled and rows.has_urls():
            self._settle_site(rows)
        only_urls = rows.layout.is_called("item", f"{URLS} request")
        rows.drop(pc.equal(rows["item"], ""), Broken("no item"))
        name = self._page if only_urls else lambda i: self._page(i) if is_url(i) else _checked(i)
        rows.convert("item", name, unless=PLAIN_ID)

    def _settle_site(self, rows: RowFilter) -> None:
        """With no `--site`, the site is the host of nearly all the first pages."""
        hosts: Counter[str] = Counter()
        for entry in rows["item"].value_counts().to_pylist():
            with suppress(Dropped):
                if is_url(entry["values"]):
                    hosts[host_of(entry["values"])] += entry["counts"]
        if not hosts:
            return
        host, count = hosts.most_common(1)[0]
        if host and count + hosts[""] < OWN_HOST_SHARE * hosts.total():
            seen = ", ".join(f"{name} ({n:,})" for name, n in hosts.most_common(5) if name)
            raise InputError(f"the pages are on several hosts, {seen}: name yours with --site")
        self.hosts, self._site_is_settled = [host] if host else [], True
        self._page = self._page_namer()

    def _page_namer(self) -> Callable[[str], str]:
        site = Site(self.hosts, self.options.keep_query, self.options.keep_fragment)
        return lru_cache(1 << 17)(lambda url: _checked(site.page(_checked(url, longest=1 << 14))))

    def _read_times(self, rows: RowFilter) -> None:
        if "date" in rows and rows["time"].type == pa.string():
            of_day = pc.match_substring_regex(rows["time"], r"^\d\d?:\d\d")
            whole = pc.binary_join_element_wise(rows["date"], rows["time"], " ")
            rows["time"] = pc.if_else(of_day, whole, rows["time"])
        if (seconds := self._times.parse_regular(rows["time"])) is not None:
            rows["time"] = pa.array(seconds)
            return
        rows["time"] = rows["time"].cast(pa.string())
        if self._infers:
            self._times.settle(rows["time"].unique().to_pylist())
        rows.convert("time", self._times.parse, to=pa.float64())


def _name_owners(rows: RowFilter) -> None:
    """Check the ids and hash addresses, in events of every kind: `identify` tells of a login."""
    if "forwarded" in rows and rows.layout.is_called("visitor", ADDRESSES):
        rows["visitor"] = pc.binary_join_element_wise(rows["visitor"], rows["forwarded"], "\n")
    for role in filter(rows.layout.get, ("session", "visitor", "user", "alias")):
        is_logged = rows.layout.is_called(role, ADDRESSES)
        rows.convert(role, _client if is_logged else _owner, None if is_logged else PLAIN_ID)
    if "user" in rows:  # Some trackers call an anonymous visitor's own id their account.
        rows["user"] = pc.if_else(pc.equal(rows["user"], rows["visitor"]), "", rows["user"])
        rows.links = rows.accounts_by("visitor") + rows.accounts_by("alias")


def _read_positions(rows: RowFilter) -> None:
    """They count only within a session, and a vendor's older rows lack them."""
    if "session" not in rows:
        rows["order"] = pa.repeat("0", rows.count)
    elif "order" in rows.layout.preset.roles:
        rows["order"] = pc.replace_substring_regex(rows["order"], "^$", "0")
    is_number = pc.match_substring_regex(rows["order"], r"^-?\d{1,18}(\.\d*)?$")
    rows.drop(pc.invert(is_number), Broken("no position (see --column order=NAME)"))
    rows["order"] = rows["order"].cast(pa.float64())


def _keep_shown(rows: RowFilter) -> None:
    if rows.has_urls():
        rows.convert("status", _shown_status)
        rows.drop_if("method", "not a GET", lambda method: method.upper() not in ("GET", ""))
    rows.drop_if("purpose", "prefetch", is_prefetch)
    # W3C logs escape the spaces of a user agent.
    rows.drop_if("agent", "bot", lambda agent: is_bot(unquote(unquote(agent)).replace("+(", " (")))


def _shown_status(status: str) -> str:
    code = status.removesuffix(".0")
    if not code or code in SHOWN_STATUSES:
        return code
    if code.removeprefix("-").isdecimal():
        raise Dropped("failed or redirected")
    raise Broken(f"{status[:40]!r} is not an HTTP status (see --column status=none)")


def _complete_urls(rows: RowFilter) -> None:
    """Tables also have a page as a request line, without its scheme, or in several columns."""
    if rows.layout.is_called("item", "request"):
        method = pc.replace_substring_regex(rows["item"], "^(/|https?:).*| .*", "")
        rows["method"] = pc.if_else(pc.equal(method, ""), rows["method"], method)
        url = pc.replace_substring_regex(rows["item"], r"^[A-Z]+ | HTTP/[\d.]+$", "")
        rows["item"] = pc.replace_substring(url, r"\x", "%")  # Servers log the byte %C3 as \xC3.
    if rows.layout.is_called("item", URLS):
        rows["item"] = pc.replace_substring_regex(rows["item"], r"^[\w-]+\.[\w.-]+/", r"http://\0")
    if "query" in rows:
        url = pc.binary_join_element_wise(rows["item"], pc.utf8_ltrim(rows["query"], "?"), "?")
        is_bare = pc.match_substring_regex(rows["item"], "^/[^?]*$")
        rows["item"] = pc.if_else(is_bare, url, rows["item"])
    if rows.layout.preset.escapes_twice:
        rows["item"] = pc.replace_substring_regex(rows["item"], "%25([0-9A-Fa-f]{2})", r"%\1")
    if "host" in rows:
        item, host = rows["item"], rows["host"]
        relative = pc.and_(pc.starts_with(item, "/"), pc.match_substring_regex(host, r"\w"))
        url = pc.binary_join_element_wise("http://", host, item, "")
        rows["item"] = pc.if_else(relative, url, item)


def _client(logged: str) -> str:
    address = client_address(*logged.split("\n", 1))
    return address and hash_address(address)


def _owner(name: str) -> str:
    """An address is hashed in whichever column it stands."""
    return _client(name) if is_address(client_address(name)) else _checked(name)


def _checked(name: str, longest: int = MAX_ITEM_LENGTH) -> str:
    if len(name) > longest:
        raise Broken(f"a value is longer than {longest:,} characters")
    if problem := next((problem for mark, problem in STRAYS.items() if mark in name), None):
        raise Broken(problem)
    if _ROUNDED_ID.fullmatch(name):
        raise Broken(f"the id {name} was rounded: export its column as text")
    return name
