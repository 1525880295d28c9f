"""The cap on a catalogue's memory. Nothing is evicted: an entry that does not fit is refused.

Sizes are charged at fixed prices for what the catalogue holds now, so loading a file again costs
nothing. Only a category stays charged until the process ends.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from foretree.catalogue.categories import BYTES_BY_CATEGORY, CategoryColumn
from foretree.catalogue.changes import STOCK_ONLY, Changes, Texts
from foretree.catalogue.columns import Column
from foretree.catalogue.entries import AVAILABLE, CATEGORY, ITEM, REMOVED, Entry
from foretree.catalogue.texts import BYTES_BY_STRING, TextColumn
from foretree.catalogue.where import NO_ITEM
from foretree.errors import InputError
from foretree.store.store import Store
from foretree.store.vocabulary import NAME_BYTES

BYTES_BY_CELL = 9
"""Each attribute takes this for each item, whether or not the item has a value."""


class Usage(NamedTuple):
    items: int
    attributes: int
    text_bytes: int
    """Of the items' names, the strings and the categories."""

    @property
    def total(self) -> int:
        return BYTES_BY_CELL * self.items * self.attributes + self.text_bytes

    def at_most_after(self, changes: Changes) -> int:
        """The total if every item, attribute, string and category of `changes` were new."""
        names = "".join(changes.items)
        size = NAME_BYTES * len(changes.items) + len(names) * (1 if names.isascii() else 40)
        for name, (_, _, values) in changes.attributes.items():
            if isinstance(values, Texts):
                size += (_at_most_as_categories if name == CATEGORY else _as_strings)(values)
        counts = self.items + len(changes.items), self.attributes + len(changes.attributes)
        return Usage(*counts, self.text_bytes + size).total


class Admission:
    """Charges the entries of one batch in turn, before any of them is applied."""

    def __init__(
        self, store: Store, columns: Mapping[str, Column], usage: Usage, limit: float
    ) -> None:
        self._store, self._columns, self._usage, self._limit = store, columns, usage, limit
        self._new_items: set[str] = set()
        self._new_categories: set[str] = set()

    def __call__(self, entry: Entry, attributes: int) -> None:
        """Refuse an entry that needs room which is not there. It leaves so many `attributes`."""
        if REMOVED in entry or (entry.keys() == STOCK_ONLY and entry[AVAILABLE] is not False):
            return
        name, before, vocabulary = entry[ITEM], self._usage, self._store.vocabulary
        with self._store.reading:
            item = vocabulary.get(name, NO_ITEM)
            item = item if item != NO_ITEM and vocabulary.pinned.item(item) else NO_ITEM
            growth = self._growth_of_texts(entry, item)
        is_new = item == NO_ITEM and name not in self._new_items
        growth += is_new * (NAME_BYTES + len(name))
        after = Usage(before.items + is_new, attributes, before.text_bytes + max(growth, 0))
        if after.total > self._limit and after.total > before.total:
            raise InputError(
                f"the catalogue is full at {self._limit:,} bytes: remove items or attributes, "
                "or raise max_catalogue_bytes (--max-catalogue-bytes)"
            )
        self._usage = after
        self._new_items.add(name)
        self._new_categories.add(entry.get(CATEGORY, ""))

    def _growth_of_texts(self, entry: Entry, item: int) -> int:
        growth = 0
        for name, value in entry.items():
            column = self._columns.get(name)
            if isinstance(column, CategoryColumn):
                if value and value not in self._new_categories:
                    growth += column.bytes_to_add(value)
            elif name != ITEM:
                growth += _bytes_of(value)
                if item != NO_ITEM and isinstance(column, TextColumn):
                    growth -= column.bytes_of(item)
        return growth


def _as_strings(texts: Texts) -> int:
    return BYTES_BY_STRING * len(texts.offsets) + int(texts.offsets[-1] - texts.offsets[0])


def _at_most_as_categories(paths: Texts) -> int:
    """Each level of a path is a category, whose name is no longer than the path."""
    text = paths.data[paths.offsets[0] : paths.offsets[-1]]
    separators = np.count_nonzero((text == ord("/")) | (text == ord(">")))
    longest = np.diff(paths.offsets).max(initial=0)
    return int((len(paths.offsets) + separators) * (BYTES_BY_CATEGORY + longest))


def _bytes_of(value: Any) -> int:
    if type(value) is str:
        return BYTES_BY_STRING + (len(value) if value.isascii() else len(value.encode()))
    return sum(map(_bytes_of, value)) if type(value) is list else 0
