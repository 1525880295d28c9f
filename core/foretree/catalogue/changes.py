"""Many entries, turned into columns. Objects, tables and snapshots all arrive in this form."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from foretree.catalogue.entries import (
    AVAILABLE,
    ITEM,
    REMOVED,
    Admit,
    Entry,
    Kind,
    Loaded,
    check_entry,
)
from foretree.errors import InputError

ONE_STRING = -1
STOCK_ONLY = {ITEM, AVAILABLE}


class Texts(NamedTuple):
    """Strings and lists of strings, with no Python object for each."""

    counts: NDArray[np.int16]
    """For each value: `ONE_STRING`, the length of its list, or 0 if there is none."""
    offsets: NDArray[np.int64]
    """Where each string starts in `data`, and where the last one ends."""
    data: NDArray[np.uint8]

    @classmethod
    def of(cls, values: Sequence[str | list[str] | None]) -> Self:
        counts = [ONE_STRING if isinstance(each, str) else len(each or ()) for each in values]
        lists = ((each,) if isinstance(each, str) else each or () for each in values)
        flat: Any = (
            values if counts.count(ONE_STRING) == len(counts) else chain.from_iterable(lists)
        )
        strings = list(map(str.encode, flat))
        offsets = np.array([0, *map(len, strings)], np.int64).cumsum()
        return cls(np.array(counts, np.int16), offsets, np.frombuffer(b"".join(strings), np.uint8))


Values = Texts | NDArray[np.float64]
"""Booleans are held as numbers, and NaN is no value."""


class Change(NamedTuple):
    """One attribute's new values."""

    kind: Kind
    rows: NDArray[np.int64]
    """Each value's item, as a position in `Changes.items`."""
    values: Values


class Changes(NamedTuple):
    items: list[str]
    listing: NDArray[np.bool_]
    """Which of them join the catalogue. An entry that tells only of stock does not add its item."""
    attributes: dict[str, Change]
    removed: Sequence[str] = ()
    """Items that leave, after the rest is done."""


def values_of(kind: Kind, values: Sequence[Any]) -> Values:
    return Texts.of(values) if kind is Kind.TEXT else np.array(values, np.float64)


def from_objects(
    entries: Sequence[object],
    kinds_now: Callable[[], dict[str, Kind]],
    admission: Callable[[], Admit | None],
    loaded: Loaded,
) -> Iterator[Changes]:
    """Each result must be applied before the next is asked for.

    The outcome is that of one entry at a time, so processes that cut one log into different
    batches agree. A batch therefore ends early where an entry may depend on those before it.
    """
    batch: list[Entry] = []
    kinds, first_row, has_cleared = kinds_now(), loaded.items + loaded.skipped, False
    admit = admission()
    for row, entry in enumerate(entries, first_row):
        checked = _checked_or_error(entry, kinds, admit)
        if isinstance(checked, InputError):
            # An attribute that no item has any more may take another kind, or give up its place.
            # And what was cleared has made room.
            must_apply = has_cleared
        else:
            must_apply = bool(batch) and REMOVED in batch[-1] and REMOVED not in checked
        if must_apply:
            yield _columns(batch, kinds)
            batch, kinds, admit, has_cleared = [], kinds_now(), admission(), False
            checked = _checked_or_error(entry, kinds, admit)
        if isinstance(checked, InputError):
            loaded.skip(row, entry, checked)
        else:
            loaded.items += 1
            batch.append(checked)
            has_cleared = has_cleared or REMOVED in checked or None in checked.values()
    if batch:
        yield _columns(batch, kinds)


def _checked_or_error(
    entry: object, kinds: dict[str, Kind], admit: Admit | None
) -> Entry | InputError:
    try:
        return check_entry(entry, kinds, admit)
    except InputError as error:
        return error


def _columns(batch: list[Entry], kinds: dict[str, Kind]) -> Changes:
    updates = [entry for entry in batch if REMOVED not in entry]
    rows = defaultdict(list)
    for row, entry in enumerate(updates):
        for name in entry:
            rows[name].append(row)
    attributes = {
        name: Change(kind, np.array(at), values_of(kind, [updates[row][name] for row in at]))
        for name, at in rows.items()
        if (kind := kinds.get(name))
    }
    listing = np.array([entry.keys() != STOCK_ONLY for entry in updates], np.bool_)
    removed = [entry[ITEM] for entry in batch[len(updates) :]]
    return Changes([entry[ITEM] for entry in updates], listing, attributes, removed)


def encode(changes: Changes) -> bytes:
    """msgpack, with arrays as their bytes. Every attribute must have a value or a gap per item."""
    attributes = {
        name: [kind.name, *(array.data for array in (values if kind is Kind.TEXT else [values]))]
        for name, (kind, _, values) in changes.attributes.items()
    }
    return msgspec.msgpack.encode([changes.items, changes.listing.data, attributes])


def decode(part: bytes) -> Changes:
    items, listing, encoded = msgspec.msgpack.decode(part)
    attributes = {}
    for name, (kind, *buffers) in encoded.items():
        values: Values
        if Kind[kind] is Kind.TEXT:
            counts, offsets, data = buffers
            counts, offsets = np.frombuffer(counts, np.int16), np.frombuffer(offsets, np.int64)
            values = Texts(counts.copy(), offsets.copy(), np.frombuffer(data, np.uint8))
        else:
            values = np.frombuffer(buffers[0], np.float64)
        attributes[name] = Change(Kind[kind], np.arange(len(items)), values)
    return Changes(items, np.frombuffer(listing, np.bool_), attributes)
