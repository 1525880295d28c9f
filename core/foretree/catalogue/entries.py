"""What makes an entry valid. An entry is one item's update: `{"item": "tent", "price": 199}`.

Importing this does not load numba, so clients check entries as the catalogue will.
"""

import re
import reprlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from foretree.errors import InputError
from foretree.limits import (
    MAX_ATTRIBUTE_BYTES,
    MAX_ATTRIBUTE_NAME_LENGTH,
    MAX_ATTRIBUTES,
    MAX_CATEGORY_DEPTH,
    MAX_LIST_LENGTH,
)
from foretree.records import item_name, not_unicode

ITEM, REMOVED, AVAILABLE, CATEGORY = "item", "removed", "available", "category"
MAX_EXACT_NUMBER = 2**53
MAX_NAMED_PROBLEMS, MAX_SHOWN_PROBLEMS = 100, 10
CATEGORY_SEPARATOR = "/| > "

Value = str | float | bool | list[str] | None
Entry = dict[str, Any]
Admit = Callable[[Entry, int], None]
"""May refuse an entry that is good by itself, and leaves the catalogue so many attributes."""


class Kind(Enum):
    """What an attribute holds. Its first value decides, for all items."""

    TEXT = "text"
    """A string, or a list of strings."""
    NUMBER = "a number"
    BOOLEAN = "true or false"

    __hash__ = object.__hash__
    """Enum's own is written in Python, and each look-up of a cached filter calls it."""


FIXED_KINDS = {AVAILABLE: Kind.BOOLEAN, CATEGORY: Kind.TEXT, "price": Kind.NUMBER}
KINDS = {str: Kind.TEXT, list: Kind.TEXT, int: Kind.NUMBER, float: Kind.NUMBER, bool: Kind.BOOLEAN}
_TEXT, _NUMBER = Kind.TEXT, Kind.NUMBER


class Problem(NamedTuple):
    row: int
    """The entry's position among those given, from 0. For a file, its line."""
    item: str | None
    reason: str


@dataclass
class Loaded:
    """How an update went. A bad entry is skipped whole, and its neighbours load."""

    items: int = 0
    skipped: int = 0
    problems: list[Problem] = field(default_factory=list)
    """The first of the skipped entries."""
    unit: str = "entry"
    """What a problem's `row` counts."""

    def skip(self, row: int, entry: object, reason: object) -> None:
        self.skipped += 1
        if len(self.problems) < MAX_NAMED_PROBLEMS:
            item = entry.get(ITEM) if isinstance(entry, Mapping) else None
            name = f"{item!s:.100}".encode(errors="replace").decode()
            self.problems.append(Problem(row, None if item is None else name, str(reason)))

    def add(self, part: "Loaded", rows: Any) -> None:
        """Count in how a part went, whose entries stood in these `rows`."""
        self.items += part.items
        self.skipped += part.skipped - len(part.problems)
        for row, item, reason in part.problems:
            self.skip(int(rows[row]), {ITEM: item}, reason)

    def require_all(self) -> None:
        if self.problems:
            raise InputError(self.problems[0].reason)

    def __str__(self) -> str:
        lines = [f"Loaded {self.items:,} of {self.items + self.skipped:,} entries."]
        for row, item, reason in self.problems[:MAX_SHOWN_PROBLEMS]:
            lines.append(f"  {self.unit} {row}{'' if item is None else f' ({item!r})'}: {reason}")
        if (more := self.skipped - MAX_SHOWN_PROBLEMS) > 0:
            lines.append(f"  and {more:,} more")
        return "\n".join(lines)


def check_entries(
    entries: Iterable[object], known: Mapping[str, Kind] = FIXED_KINDS, admit: Admit | None = None
) -> tuple[list[Entry], Loaded]:
    """The good entries in plain Python types, and an account of the others."""
    good, loaded, kinds = [], Loaded(), dict(known)
    check_entry_list(entries)
    for row, entry in enumerate(entries):
        try:
            good.append(check_entry(entry, kinds, admit))
        except InputError as error:
            loaded.skip(row, entry, error)
    loaded.items = len(good)
    return good, loaded


def check_entry_list(entries: object) -> None:
    if isinstance(entries, str | bytes | Mapping) or not isinstance(entries, Iterable):
        raise InputError(
            f"items must be a table or a list of objects, not {type(entries).__name__}: "
            "write [{'item': 'tent', 'price': 199}] for one"
        )


def check_entry(entry: object, kinds: dict[str, Kind], admit: Admit | None = None) -> Entry:
    """The entry in plain Python types. If it is good, its new attributes join `kinds`."""
    if type(entry) is not dict and not isinstance(entry, Mapping):
        raise InputError(f"an entry is an object with an `item`, not {brief(entry)}")
    if entry.get(ITEM) is None:
        raise InputError("it has no `item`")
    checked: Entry = {ITEM: item_name(entry[ITEM])}
    _byte_length(checked[ITEM])
    if REMOVED in entry and _check_value(REMOVED, entry[REMOVED], Kind.BOOLEAN):
        return {**checked, REMOVED: True}
    new: dict[str, Kind] = {}
    for name, given in entry.items():
        if name in (ITEM, REMOVED):
            continue
        kind, found = kinds.get(name), type(given)
        # Nearly every value is plainly good, and the full check takes several times as long.
        if kind is _TEXT:
            is_plain = found is str and 0 < len(given) <= MAX_ATTRIBUTE_BYTES and given.isascii()
        elif kind is _NUMBER:
            is_plain = (found is float or found is int) and abs(given) <= MAX_EXACT_NUMBER
        else:
            is_plain = found is bool and kind is not None
        if is_plain:
            checked[name] = given
            continue
        checked[name] = value = _check_value(name, given, kind)
        if kind is None:
            check_name(name, len(kinds) + len(new) if value is not None else 0)
            if value is not None:
                new[name] = KINDS[type(value)]
    if category := checked.get(CATEGORY):
        _check_category(category)
    if admit:
        admit(checked, len(kinds) + len(new))
    kinds |= new
    return checked


def check_name(name: object, others: int) -> None:
    """Refuse an attribute that cannot join so many `others`."""
    if not isinstance(name, str) or not 0 < len(name) <= MAX_ATTRIBUTE_NAME_LENGTH:
        raise InputError(
            f"an attribute's name has 1 to {MAX_ATTRIBUTE_NAME_LENGTH} characters, "
            f"not {brief(name)}"
        )
    _byte_length(name)
    if name == "purchased":
        raise InputError("`purchased` is a filter of its own, and cannot name an attribute")
    if others >= MAX_ATTRIBUTES:
        raise InputError(f"a catalogue has at most {MAX_ATTRIBUTES} attributes: {name!r} is extra")


def plain_value(name: str, value: Any, kind: Kind | None) -> Value:
    """`value` as a plain Python value of that kind. NaN and empty values are None."""
    if type(value) not in KINDS:
        if value is None:
            return None
        value = _from_other_type(name, value)
    if value == "" or value == [] or value != value:
        return None
    found = KINDS[type(value)]
    if found is Kind.NUMBER:
        if kind is Kind.TEXT and abs(value) < 1e300 and value % 1 == 0:
            return str(int(value))
        if not abs(value) <= MAX_EXACT_NUMBER:
            raise InputError(f"{name!r} is too large to hold as a number: give it as text")
    if kind is not None and found is not kind:
        raise InputError(f"{name!r} is {kind.value}, not {brief(value)}")
    return value


def brief(value: object) -> str:
    """A caller's value in a message. `repr` would fail on one that nests too deep."""
    return f"{value!r:.60}" if isinstance(value, str) else f"{reprlib.repr(value):.60}"


def category_steps(path: str) -> list[str]:
    """`Camping/Tents` and `Camping > Tents` are one path."""
    return [step for step in map(str.strip, re.split(CATEGORY_SEPARATOR, path)) if step]


def _check_value(name: str, given: object, kind: Kind | None) -> Value:
    value = plain_value(name, given, kind)
    if isinstance(value, str):
        size = _byte_length(value)
    elif isinstance(value, list):
        if len(value) > MAX_LIST_LENGTH:
            raise InputError(f"{name!r} lists more than {MAX_LIST_LENGTH} strings")
        if not all(isinstance(each, str) for each in value):
            raise InputError(f"{name!r} is a list, so it may hold only strings: {brief(value)}")
        size = _byte_length("".join(value))
    else:
        return value
    if size > MAX_ATTRIBUTE_BYTES:
        raise InputError(f"{name!r} has {size:,} bytes, and the limit is {MAX_ATTRIBUTE_BYTES:,}")
    return value


def _from_other_type(name: str, value: object) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if type(value) in KINDS:
        return value
    if isinstance(value, str):  # Such as an enumeration's member.
        return str.__str__(value)
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, tuple):
        return list(value)
    raise InputError(
        f"{name!r} must be a string, a number, a boolean or a list of strings, not {brief(value)}"
    )


def _check_category(path: Value) -> None:
    if not isinstance(path, str):
        raise InputError("`category` is one path: put further ones in an attribute of your own")
    if path.count("/") + path.count(" > ") >= MAX_CATEGORY_DEPTH:
        raise InputError(f"`category` has more than {MAX_CATEGORY_DEPTH} levels")


def _byte_length(text: str) -> int:
    try:
        return len(text) if text.isascii() else len(text.encode())
    except UnicodeEncodeError as error:
        raise not_unicode(error) from None
