"""Rows as they are written become clicks, or are dropped for a reason."""

import ipaddress
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foretree.errors import InputError
from foretree.limits import MAX_ITEM_LENGTH
from foretree.readers.columns import ADDRESS_NAMES, URL_NAMES, Layout, is_called, plain
from foretree.readers.options import Options
from foretree.readers.report import Broken
from foretree.readers.row_filter import RowFilter
from foretree.readers.source import HAS_NUL, UNDECODABLE, WRONG_ENCODING
from foretree.readers.times import TimeParser
from foretree.web.addresses import hash_address
from foretree.web.bots import is_bot, is_prefetch
from foretree.web.urls import Dropped, Site, host_of, is_url

PAGE_VIEWS = frozenset({"page", "pageview", "pageviewed", "pageload", "view"})
TRACKER_EVENTS = PAGE_VIEWS | {"track", "identify", "pageping", "sessionstart", "userengagement"}
IMPRESSIONS = frozenset({"impression", "impressions", "viewitemlist", "productlistviewed"})
SHOWN_STATUSES = frozenset({"200", "203", "304"})
OWN_HOST_SHARE = 0.8
PLAIN_ID = r"^[\w-]{1,200}$"
"""An id that needs no closer look."""

_ROUNDED_ID = re.compile(r"\d([.,]\d+)?E\+\d\d|\d\.\d+e\+\d\d")
_WITH_PORT = re.compile(r"^(?:\[(.+)\]|([\d.]+)):\d+$")


class Interpreter:
    """Applies web hygiene, and reads ids and times.

    If it `infers`, the first rows settle what the options leave open, for all later rows. A topic
    has no first rows that every process would agree on.
    """

    def __init__(self, options: Options, infers: bool = True) -> None:
        self.options = options
        self._infers = infers
        self.hosts = list(options.site)
        self._site_is_settled = bool(options.site) or not infers
        self._page = self._page_namer()
        self._times = TimeParser(options.time_format)
        self._events = frozenset(map(plain, options.event))
        self._only_page_views = not infers

    def name_owners(self, sieve: RowFilter) -> None:
        """Check the ids of sessions and visitors, and put a keyed hash in place of an address."""
        for role in ("session", "visitor"):
            if is_called(sieve.layout, role, ADDRESS_NAMES):
                sieve.convert(role, lambda address: address and hash_address(_no_port(address)))
            else:
                sieve.convert(role, _owner, unless=PLAIN_ID)

    def keep_clicks(self, sieve: RowFilter) -> None:
        """Leave only the clicks in the sieve, with their items named and their times read."""
        _complete_urls(sieve)
        self._keep_views(sieve)
        self._name_items(sieve)
        sieve.convert("id", _checked, unless=PLAIN_ID)
        nobody = pc.and_(pc.equal(sieve["session"], ""), pc.equal(sieve["visitor"], ""))
        sieve.drop(nobody, Broken("no session and no visitor (see --visitor)"))
        self._read_times(sieve)

    def describe(self, layout: Layout) -> dict[str, str]:
        roles = {role: ", else ".join(names) for role, names in layout.items()}
        return roles | ({"site": ", ".join(self.hosts)} if self.hosts else {})

    def _keep_views(self, sieve: RowFilter) -> None:
        of_pages = sieve.has_urls()
        if "event" in sieve and of_pages and not self._only_page_views:
            self._only_page_views = not TRACKER_EVENTS.isdisjoint(
                map(plain, sieve.distinct("event"))
            )
        sieve.drop_if(
            "event", "other event", lambda event: not self._counts(plain(event), of_pages)
        )
        if of_pages:
            sieve.convert("status", _shown_status)
            sieve.drop_if("method", "not a GET", lambda method: method.upper() not in ("GET", ""))
        sieve.drop_if("purpose", "prefetch", is_prefetch)
        sieve.drop_if("agent", "bot", is_bot)

    def _counts(self, event: str, of_pages: bool) -> bool:
        if self._events:
            return event in self._events
        if self.options.preset or (of_pages and self._only_page_views):
            return event in PAGE_VIEWS
        return event not in IMPRESSIONS

    def _name_items(self, sieve: RowFilter) -> None:
        if not self._site_is_settled and sieve.has_urls():
            self._settle_site(sieve)
        only_urls = is_called(sieve.layout, "item", f"{URL_NAMES} request")
        sieve.drop(pc.equal(sieve["item"], ""), Broken("no item"))
        sieve.convert("item", self._page if only_urls else self._item, unless=PLAIN_ID)

    def _settle_site(self, sieve: RowFilter) -> None:
        """With no `--site`, the site is the host of nearly all the first pages."""
        hosts: Counter[str] = Counter()
        for entry in sieve["item"].value_counts().to_pylist():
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

    def _item(self, item: str) -> str:
        return self._page(item) if is_url(item) else _checked(item)

    def _read_times(self, sieve: RowFilter) -> None:
        if "order" in sieve and "session" in sieve:
            sieve.convert("order", _position, unless=r"^\d{1,18}$")
            sieve["order"] = sieve["order"].cast(pa.int64())
        else:
            sieve["order"] = pa.array(np.zeros(len(sieve), np.int64))
        if "time" not in sieve or not len(sieve):
            sieve["time"] = pa.array(np.full(len(sieve), np.nan))
            return
        if "date" in sieve:
            of_day = pc.match_substring_regex(sieve["time"], r"^\d\d?:\d\d")
            whole = pc.binary_join_element_wise(sieve["date"], sieve["time"], " ")
            sieve["time"] = pc.if_else(of_day, whole, sieve["time"])
        if (seconds := self._times.parse_regular(sieve["time"])) is not None:
            sieve["time"] = pa.array(seconds)
            return
        if self._infers:
            self._times.settle(sieve.distinct("time"))
        sieve.convert("time", self._times.parse, to=pa.float64())


def _shown_status(status: str) -> str:
    code = status.removesuffix(".0")
    if not code or code in SHOWN_STATUSES:
        return code
    if code.isdecimal():
        raise Dropped("failed or redirected")
    raise Broken(f"{status[:40]!r} is not an HTTP status (see --column status=none)")


def _complete_urls(sieve: RowFilter) -> None:
    """Tables also have a page as a whole request line, without its scheme, or beside its host."""
    if is_called(sieve.layout, "item", "request"):
        sieve["method"] = pc.replace_substring_regex(sieve["item"], " .*", "")
        sieve["item"] = pc.replace_substring_regex(sieve["item"], r"^[A-Z]+ | HTTP/[\d.]+$", "")
    if is_called(sieve.layout, "item", URL_NAMES):
        sieve["item"] = pc.replace_substring_regex(
            sieve["item"], r"^[\w-]+\.[\w.-]+/", r"http://\0"
        )
    if "host" in sieve:
        item, host = sieve["item"], sieve["host"]
        relative = pc.and_(pc.starts_with(item, "/"), pc.match_substring_regex(host, r"\w"))
        url = pc.binary_join_element_wise("http://", host, item, "")
        sieve["item"] = pc.if_else(relative, url, item)


def _owner(name: str) -> str:
    """An address is hashed in whichever column it stands."""
    try:
        ipaddress.ip_address(address := _no_port(name))
    except ValueError:
        return _checked(name)
    return hash_address(address)


def _no_port(address: str) -> str:
    """With its port, each connection of one client would be another visitor."""
    return _WITH_PORT.sub(r"\1\2", address)


def _position(text: str) -> str:
    with suppress(ValueError, OverflowError):
        if (number := float(text)) == int(number) and abs(number) < 1e18:
            return str(int(number))
    raise Broken(f"{text[:40]!r} is not a position in the session (see --column order=NAME)")


def _checked(name: str, longest: int = MAX_ITEM_LENGTH) -> str:
    if len(name) > longest:
        raise Broken(f"a value is longer than {longest:,} characters")
    if UNDECODABLE in name:
        raise Broken(WRONG_ENCODING)
    if "\0" in name:
        raise Broken(HAS_NUL)
    if "\n" in name:
        raise Broken("a value runs over several lines; is a quote left open?")
    if _ROUNDED_ID.fullmatch(name):
        raise Broken(f"the id {name} was rounded: export its column as text")
    return name
