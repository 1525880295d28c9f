"""Which column, or field of a document, plays which role."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from foretree.errors import InputError
from foretree.readers.options import NO_COLUMN, Options

ID_NAMES = "item items itemid product productid sku aid articleid contentid movieid videoid pageid"
URL_NAMES = "pagelocation pageurl url requesturi"
PAGE_NAMES = f"{URL_NAMES} uri csuristem pagepath pageurlpath path page request"
USER_NAMES = "userid user customerid customer"
ADDRESS_NAMES = "clientip remoteaddr remoteip ip ipaddress useripaddress cip remotehost host"

USUAL_NAMES = {
    "item": f"{ID_NAMES} {PAGE_NAMES}",
    "session": "sessionid session usersession visitid visit domainsessionid gasessionid "
    "paramgasessionid sessionkey sid",
    "visitor": "visitorid visitor anonymousid domainuserid userpseudoid fullvisitorid clientid "
    f"cookieid distinctid {USER_NAMES} deviceid {ADDRESS_NAMES}",
    "user": USER_NAMES,
    "time": "timestamp eventtimestamp eventtime derivedtstamp ts time datetime timeiso8601 "
    "timelocal occurredat viewedat clickedat createdat eventdate date",
    "date": "eventdate date",
    "order": "timeframe step seq sequencenumber hitnumber",
    "id": "messageid eventid",
    "event": "eventtype eventname type event action",
    "status": "status statuscode httpstatus response responsecode scstatus",
    "method": "method requestmethod httpmethod csmethod",
    "host": "httphost hostname servername vhost",
    "agent": "useragent httpuseragent contextuseragent csuseragent",
    "purpose": "secpurpose httpsecpurpose",
}
"""Each role's usual names, best first, without case and punctuation."""

PRESETS = {
    "segment": {
        "item": "properties.url|context.page.url|properties.path|context.page.path",
        "visitor": "anonymousId|previousId|userId",
        "user": "userId",
        "time": "timestamp|originalTimestamp",
        "id": "messageId",
        "event": "type",
        "agent": "context.userAgent",
    },
    "snowplow": {
        "item": "page_url",
        "session": "domain_sessionid",
        "visitor": "domain_userid|network_userid|user_id",
        "user": "user_id",
        "time": "derived_tstamp|collector_tstamp",
        "id": "event_id",
        "event": "event",
        "agent": "useragent",
    },
}

SNOWPLOW_WIDTH = 131
SNOWPLOW_POSITIONS = {
    "collector_tstamp": 3,
    "event": 5,
    "event_id": 6,
    "user_id": 12,
    "domain_userid": 15,
    "network_userid": 17,
    "page_url": 29,
    "useragent": 77,
    "domain_sessionid": 123,
    "derived_tstamp": 124,
}
"""Snowplow's enriched events are TSV with no header."""

Layout = dict[str, tuple[str, ...]]
"""For each role its columns, of which the first that has a value counts."""


class Rows(NamedTuple):
    """A stretch of events as they are written, with the line of each."""

    layout: Layout
    columns: dict[str, pa.Array]
    lines: np.ndarray


def find_layout(names: Sequence[str], options: Options, only_these: bool = True) -> Layout:
    """The layout of a table with these columns. In a stream, other fields may yet appear."""
    named = named_columns(options)
    preset = options.preset or _recognised_preset(names)
    layout: Layout
    if preset:
        layout = {role: tuple(paths.split("|")) for role, paths in PRESETS[preset].items()}
        if preset == "segment" and options.event:
            layout["event"] = ("event", "type")  # A track call goes by its name.
    else:
        layout = _usual_layout(names, named)
    for role, value in named.items():
        layout[role] = tuple(_column(name, names, only_these) for name in value.split("|"))
    if only_these:
        layout = {role: tuple(c for c in columns if c in names) for role, columns in layout.items()}
    layout = {role: columns for role, columns in layout.items() if set(columns) - {NO_COLUMN}}
    _check(layout, names, named)
    return layout


def named_columns(options: Options) -> dict[str, str]:
    named = {role: getattr(options, role) for role in ("item", "session", "visitor", "time")}
    for pair in options.column:
        role, _, name = pair.partition("=")
        if role not in USUAL_NAMES or not name:
            raise InputError(f"--column takes ROLE=NAME; the roles are {', '.join(USUAL_NAMES)}")
        named[role] = name
    return {role: name for role, name in named.items() if name}


def count_known(names: Sequence[str], options: Options) -> int:
    """How many of these are column names that foretree knows, or that the user gave."""
    given = [name for name in named_columns(options).values() if not name.isdigit()]
    known = {*" ".join(USUAL_NAMES.values()).split(), *map(plain, given)} - {""}
    return len(known.intersection(map(plain, names)))


def used_columns(layout: Layout) -> list[str]:
    return list(dict.fromkeys(name for columns in layout.values() for name in columns))


def is_called(layout: Layout, role: str, names: str) -> bool:
    """Whether the column of this role has one of these names."""
    return role in layout and plain(layout[role][0].rpartition(".")[2]) in names.split()


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _usual_layout(names: Sequence[str], named: dict[str, str]) -> Layout:
    taken = {plain(name) for role, name in named.items() if role in ("item", "session", "time")}
    free = [name for name in names if plain(name) not in taken]
    layout = {role: _matches(free, usual)[:1] for role, usual in USUAL_NAMES.items()}
    items = _matches(free, ID_NAMES) + _matches(free, PAGE_NAMES)[:1]
    if len(items) > 1 and "item" not in named:
        raise InputError(f"the item could be {' or '.join(map(repr, items))}: choose with --item")
    if layout["session"] and layout["visitor"] and is_called(layout, "visitor", "host"):
        layout["visitor"] = ()  # It may be the site's, which would make everyone one visitor.
    if layout["user"] != layout["visitor"]:
        layout["visitor"] += layout["user"]
    if layout["date"] == layout["time"]:
        del layout["date"]
    return layout


def _matches(names: Sequence[str], usual: str) -> tuple[str, ...]:
    """The names that are usual ones, or nested paths that end in one: shallowest and best first."""
    rank = {name: place for place, name in enumerate(usual.split())}
    found = []
    for name in names:
        *parents, last = name.split(".")
        endings = [plain(last), plain("".join(parents[-1:]) + last)]
        places = [rank[ending] for ending in endings if ending in rank]
        if places and "refer" not in name.lower():
            found.append((len(parents), min(places), name))
    return tuple(name for *_, name in sorted(found))


def _recognised_preset(names: Sequence[str]) -> str | None:
    if {"messageId", "type"} <= set(names) and {"anonymousId", "userId"} & set(names):
        return "segment"
    return "snowplow" if {"event", "page_url", "collector_tstamp"} <= set(names) else None


def _column(name: str, names: Sequence[str], only_these: bool) -> str:
    if name in names or name == NO_COLUMN or not only_these:
        return name
    if alike := [other for other in names if plain(other) == plain(name)]:
        return alike[0]
    if name.isdecimal() and 0 < int(name) <= len(names):
        return names[int(name) - 1]
    raise InputError(f"there is no column {name!r}. {_listing(names)}")


def _check(layout: Layout, names: Sequence[str], named: dict[str, str]) -> None:
    if "item" not in layout:
        raise InputError(f"no column looks like the item: name it with --item. {_listing(names)}")
    used = used_columns(layout)
    if twice := [name for name in used if names.count(name) > 1]:
        raise InputError(f"two columns are called {twice[0]!r}: rename one")
    timely = [n for n in names if n not in used and re.search("(?i:time|date|stamp)|_at$|At$", n)]
    if timely and "time" not in layout and "time" not in named:
        raise InputError(
            f"{timely[0]!r} may be the time of the event: name that column with --time, "
            f"or keep the order of the rows with --time {NO_COLUMN}"
        )


def require_owner(layout: Layout, names: Sequence[str]) -> None:
    if "session" not in layout and "visitor" not in layout:
        raise InputError(
            "no column tells whose click a row is: name one with --session or --visitor. "
            + _listing(names)
        )


def _listing(names: Sequence[str]) -> str:
    return f"The columns are: {', '.join(repr(name[:40]) for name in names[:60])}"
