"""Which column, or field of a document, plays which role."""

import re
from functools import partial

from foretree.errors import InputError
from foretree.readers.names import ADDRESSES, IDS, PAGES, USUAL_NAMES, matches, plain
from foretree.readers.options import NO_COLUMN, Options
from foretree.readers.presets import PRESETS, Preset
from foretree.web.addresses import hides_clients

Roles = dict[str, tuple[str, ...]]
Sample = dict[str, list[str]]
"""Each field's values in the first rows. Null is the empty string."""

_TIME_NAME = re.compile("(?i:time|date|stamp)|_at$|At$")
_TIME = re.compile(r"\d{1,4}[-/.]\w{1,3}[-/.]\d{2,4}([ T:].*)?|([89]|1\d)\d{8}(\d{3})*(\.\d+)?")


class Layout(Roles):
    """For each role its columns, of which the first that has a value counts."""

    preset = Preset()

    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for names in self.values() for name in names))

    def is_called(self, role: str, usual: str) -> bool:
        return bool(matches(self.get(role, ())[:1], usual))


def find_layout(sample: Sample, options: Options) -> Layout:
    """The user's flags come first, then the vendor's preset, then the usual names.

    A topic has no sample, and is believed to have every field that is named.
    """
    named = {
        role: tuple(_column(name, sample) for name in value.split("|"))
        for role, value in named_columns(options).items()
    }
    preset = PRESETS[options.preset] if options.preset else _recognised(sample)
    known = _preset_roles(preset, sample, named)
    taken = {name for role in ("item", "session", "time") for name in named.get(role, ())}
    taken -= {*matches(taken, USUAL_NAMES["event"])}
    if preset.roles:  # A vendor's other nested fields are not what their last names suggest.
        taken.update(*known.values(), (name for name in sample if "." in name and "item" in known))
    roles = _usual_roles({n: v for n, v in sample.items() if n not in taken}, "item" in known)
    layout = Layout({role: c for role, c in (roles | known).items() if set(c) - {NO_COLUMN}})
    layout.preset = preset
    if "item" not in layout:
        raise InputError(f"no column looks like the item: name it with --item. {listing(sample)}")
    if "event" not in layout and (options.event or "=" in "".join(options.action)):
        raise InputError(f"no column is the event: give --column event=NAME. {listing(sample)}")
    if "time" not in layout and "time" not in named:
        layout |= _unnamed_time({n: v for n, v in sample.items() if n not in layout.columns()})
    if layout["item"][0].endswith(":token_seq"):
        raise InputError(
            "its sequences overlap: give the RecBole file that has a click in each row"
        )
    is_by_address = "session" not in layout and layout.is_called("visitor", ADDRESSES)
    if is_by_address and "visitor" not in named:
        _check_clients(layout, sample)
    orders = sample.get(layout["transaction"][0], [""]) if "transaction" in layout else [""]
    if all(orders) and not {"session", "event"} & {*layout, *named}:
        layout["session"] = layout["transaction"]  # A table of orders.
    return layout


def named_columns(options: Options) -> dict[str, str]:
    named = {role: getattr(options, role) for role in ("item", "session", "visitor", "time")}
    for pair in options.column:
        role, _, name = pair.partition("=")
        if role not in USUAL_NAMES or not name:
            raise InputError(f"--column takes ROLE=NAME; the roles are {', '.join(USUAL_NAMES)}")
        named[role] = name
    return {role: str(name) for role, name in named.items() if name not in (None, "")}


def listing(sample: Sample) -> str:
    return f"The columns are: {', '.join(repr(name[:60]) for name in list(sample)[:60])}"


def _values(sample: Sample, names: tuple[str, ...]) -> set[str]:
    return {value for name in names for value in sample.get(name, ())} - {""}


def _check_clients(layout: Layout, sample: Sample) -> None:
    columns = layout["visitor"][:1] + layout.get("forwarded", ())
    agents, requests = _values(sample, layout.get("agent", ())), len(sample.get(columns[0], ()))
    if hides_clients(_values(sample, columns), agents, requests):
        raise InputError(
            f"{columns[0]!r} seems to hold a proxy or the site itself, so all visitors would be "
            "one: find the client with --visitor or --log-pattern, or keep it with --visitor "
            + columns[0]
        )


def _recognised(sample: Sample) -> Preset:
    present = {plain(part) for name in sample for part in (name, name.partition(".")[0])}
    for preset in PRESETS.values():
        if preset.marks and all(present & {*map(plain, m.split("|"))} for m in preset.marks):
            return preset
    return Preset()


def _preset_roles(preset: Preset, sample: Sample, named: Roles) -> Roles:
    spelled = {plain(name): name for name in sample} | {name: name for name in sample}

    def columns(paths: str) -> tuple[str, ...]:
        return tuple(spelled.get(p) or spelled.get(plain(p), p) for p in paths.split("|") if p)

    values = partial(_values, sample)
    roles = {role: columns(paths) for role, paths in preset.roles.items()}
    products = columns(preset.products)
    if values(products) and preset.page_view not in values(roles["event"]):
        roles["item"] = products
    # The first rows may lack what is optional, such as an account.
    needed = ("item", "visitor", "time", "event") if sample else ()
    roles = {role: names for role, names in roles.items() if role not in needed or values(names)}
    # An order lists its products in another field than the one that a view has its product in.
    return roles | named | ({"item": products} if {*named.get("item", "")} & {*products} else {})


def _usual_roles(sample: Sample, has_item: bool) -> Roles:
    filled = [name for name, values in sample.items() if any(values)]

    def best(usual: str) -> tuple[str, ...]:
        return tuple(matches(filled, usual) or matches(sample, usual))[:1]

    roles = {role: best(usual) for role, usual in USUAL_NAMES.items()}
    items = matches(filled, IDS) | dict([*matches(filled, PAGES).items()][:1])
    rivals = [name for name, depth in items.items() if depth == min(items.values())]
    if len(rivals) > 1 and not has_item:
        raise InputError(f"the item could be {' or '.join(map(repr, rivals))}: choose with --item")
    roles["visitor"] += roles["user"]
    # An address would split a session at the login, and `host` may be the site's own.
    if not roles["session"] or not set(roles["visitor"]) & set(filled):
        roles["visitor"] += best(ADDRESSES.removesuffix(" host" if roles["session"] else ""))
    if roles["user"] and plain(roles["user"][0]) == "remoteuser":
        roles["visitor"] = roles["visitor"][::-1]  # A whole office may share one password.
    if roles["event"] == best("type"):  # Segment's `track` calls go by their `event`.
        roles["event"] = best("event") + roles["event"]
    if roles["visitor"] == roles["user"]:
        del roles["user"]
    if best(ADDRESSES) != best("host"):
        roles["host"] += best("host")
    roles["visitor"] = tuple(sorted(roles["visitor"], key=lambda name: name not in filled))
    return roles | {"date": () if roles["date"] == roles["time"] else roles["date"]}


def _column(name: str, sample: Sample) -> str:
    if name in sample or name == NO_COLUMN or not sample:
        return name
    if alike := [other for other in sample if plain(other) == plain(name)]:
        return alike[0]
    if name.isdecimal() and 0 < int(name) <= len(sample):
        return list(sample)[int(name) - 1]
    raise InputError(f"there is no column {name!r}. {listing(sample)}")


def _unnamed_time(unused: Sample) -> Roles:
    """A time column must not be passed over. Without a header, only its values can tell."""
    timely = [name for name, values in unused.items() if any(values) and _is_timely(name, values)]
    if len(timely) > 1 or (timely and not timely[0].isdecimal()):
        raise InputError(
            f"{timely[0]!r} may be the time of the event: name that column with --time, "
            f"or keep the order of the rows with --time {NO_COLUMN}"
        )
    return {"time": (timely[0],)} if timely else {}


def _is_timely(name: str, values: list[str]) -> bool:
    times = list(filter(_TIME.fullmatch, values))
    return bool(_TIME_NAME.search(name)) or 2 * len(times) > len(values)
