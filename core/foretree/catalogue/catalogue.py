"""`Catalogue`: the items that a shop offers, in columns by the vocabulary's ids."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from pyroaring import BitMap

from foretree.catalogue.budget import Admission, Usage
from foretree.catalogue.categories import CategoryColumn
from foretree.catalogue.changes import Change, Changes, decode, encode, from_objects
from foretree.catalogue.columns import AvailabilityColumn, Column, NumberColumn
from foretree.catalogue.entries import (
    AVAILABLE,
    CATEGORY,
    FIXED_KINDS,
    ITEM,
    Entry,
    Kind,
    Loaded,
    check_entries,
    check_entry_list,
)
from foretree.catalogue.filters import Filters
from foretree.catalogue.sets import as_ids, as_set, set_members
from foretree.catalogue.texts import TextColumn
from foretree.catalogue.where import NO_ITEM, Conditions, find_column, is_private, parse_where
from foretree.errors import InputError
from foretree.kernels.arrays import resized
from foretree.kernels.jit import Flags, Hashes, Ints
from foretree.limits import DEFAULT_MAX_CATALOGUE_BYTES, MAX_ATTRIBUTES
from foretree.records import Item, check_item_list, is_table, item_name
from foretree.store.store import Store

SLICE_ROWS = 1 << 13
"""A large update is applied in slices, so that no answer waits long for it."""
PART_ROWS = 1 << 16
FIRST_ROOM = 1 << 10
OVERRUN = 2
"""A log that is read again from its start adds items that it later removes, which takes room."""


class ById(NamedTuple):
    """The catalogue for kernels. An id past the end is unlisted, available and in no category."""

    listed: Flags
    unavailable: Flags
    category: Ints
    """0 is none."""
    parents: Ints
    """By category. 0 is the top."""


class Catalogue:
    """Methods that take or give ids are for a caller who holds the store's `reading` lock.

    The others take the locks that they need. A set or an array that a method returns is shared:
    do not change it, and do not keep it past the lock.
    """

    def __init__(self, store: Store, max_bytes: int = DEFAULT_MAX_CATALOGUE_BYTES) -> None:
        self.max_bytes = max_bytes
        self.revision = 0
        """Rises with every change."""
        self._store = store
        self._availability, self._categories = AvailabilityColumn(), CategoryColumn()
        self._columns: dict[str, Column] = {AVAILABLE: self._availability}
        self._listed: Flags = np.zeros(0, np.bool_)
        self._listed_set, self._offered = BitMap(), BitMap()
        self._held, self._name_bytes = BitMap(), 0
        """The items that are listed or unavailable, and the size of their names."""
        self._filters, self._filtering = Filters(self._offered, self._columns.get), Lock()
        self._reserve(FIRST_ROOM)
        self._size = 0
        """Above every id in use."""
        self.by_id = self._arrays()

    def __len__(self) -> int:
        return len(self._listed_set)

    @property
    def unavailable(self) -> BitMap:
        """Listed or not."""
        return self._availability.filled

    @property
    def category_changes(self) -> int:
        """Rises whenever an item's category is set."""
        return self._categories.changes

    @property
    def nbytes(self) -> int:
        """Not counting the items' names, which are the vocabulary's."""
        columns = sum(column.nbytes(self._size) for column in self._columns.copy().values())
        return columns + self._size + self._filters.nbytes

    def usage(self) -> Usage:
        """What counts towards `max_bytes`. It takes no lock."""
        texts = sum(column.text_bytes for column in self._every_column().values())
        return Usage(len(self._held), len(self.kinds()), self._name_bytes + texts)

    def screen(self, entries: Iterable[object]) -> tuple[list[Entry], Loaded]:
        """The entries that `update` would take, and an account of the others. Nothing changes."""
        return check_entries(entries, self.kinds(), self._admission())

    def replay(self, entries: list[Entry]) -> Loaded:
        """Apply a log's entries, also past `max_bytes`.

        Whether one fits depends on what compaction has left of the others, so processes that
        skipped those that do not would come to differ.
        """
        loaded = Loaded()
        for start in range(0, len(entries), SLICE_ROWS):
            self._update_from_objects(entries[start : start + SLICE_ROWS], loaded, lambda: None)
        return loaded

    def overrun(self) -> str | None:
        """Why no more of a log may be replayed, once it has brought far more than `max_bytes`."""
        if (size := self.usage().total) <= OVERRUN * self.max_bytes:
            return None
        return (
            f"the catalogue takes {size:,} bytes, over {OVERRUN} times its cap, and follows its "
            "log no further: restart with a higher --max-catalogue-bytes"
        )

    def update(self, entries: Any) -> Loaded:
        """Apply objects, or a table's rows. A bad one is skipped, and the result tells of it."""
        if hasattr(entries, "load_into"):  # A file, from `read_catalogue`.
            return entries.load_into(self.update)
        loaded = Loaded()
        if hasattr(entries, "__arrow_c_stream__"):
            self._update_from_table(entries, loaded)
            return loaded
        check_entry_list(entries)
        rest = iter(entries)
        # No lock is held while the caller's generator runs, since it may call the model.
        while some := list(islice(rest, SLICE_ROWS)):
            self._update_from_objects(some, loaded, self._admission)
        return loaded

    def set_available(self, items: Iterable[Item], available: bool) -> None:
        kind: type = type(items)
        if is_table(kind) or issubclass(kind, str | bytes) or not issubclass(kind, Iterable):
            check_item_list(kind, "items")
        entries = [{ITEM: item_name(item), AVAILABLE: bool(available)} for item in items]
        self.update(entries).require_all()

    def parse(self, where: object, last: str | None = None, trusted: bool = True) -> Conditions:
        """Check a `where`. `last` is the item that `same` refers to."""
        with self._store.reading:
            item = self._store.vocabulary.get(last, NO_ITEM)
            return parse_where(
                where, self._columns, item if self._is_listed(item) else NO_ITEM, trusted
            )

    def select(self, conditions: Conditions) -> BitMap:
        """The listed and available items that meet them all."""
        with self._filtering:
            return self._filters.select(conditions, self.revision)

    def flags(self, conditions: Conditions) -> Flags:
        """`select` for kernels, by id. It is never empty, and ids past its end are not selected."""
        with self._filtering:
            return self._filters.flags(conditions, self.revision, len(self._listed))

    def category_of(self, item: int) -> str:
        """Its path, which is empty if it has none."""
        paths, numbers = self._categories.paths, self._categories.numbers
        return paths[numbers.item(item)] if 0 <= item < self._size else ""

    def keys(self, attribute: str, ids: Ints, trusted: bool = True) -> Hashes:
        """A number for each item, equal where their values are, and 0 where it has none."""
        column = find_column(self._columns, attribute, trusted)
        inside = (ids >= 0) & (ids < self._size)
        return column.keys(np.where(inside, ids, 0).astype(np.int32, copy=False)) * inside

    def attributes(
        self, ids: Iterable[int], fields: Sequence[str] | None = None, trusted: bool = True
    ) -> list[Entry]:
        """Each item's values for those `fields`, or for all. An item may lack any of them."""
        if fields is None:
            fields = [name for name in self._columns if trusted or not is_private(name)]
        elif isinstance(fields, str) or len(fields) > MAX_ATTRIBUTES:
            raise InputError(f"fields is a list of at most {MAX_ATTRIBUTES} attribute names")
        columns = {name: find_column(self._columns, name, trusted) for name in fields}
        return [
            {
                name: value
                for name, column in columns.items()
                if (value := column.value(item)) is not None
            }
            if self._is_listed(item)
            else {}
            for item in ids
        ]

    def describe(
        self, items: Iterable[Item], fields: Sequence[str] | None = None, trusted: bool = True
    ) -> list[Entry]:
        """`attributes` by the items' names."""
        names = list(map(item_name, items))
        with self._store.reading:
            ids = [self._store.vocabulary.get(name, NO_ITEM) for name in names]
            return self.attributes(ids, fields, trusted)

    def parts(self) -> list[bytes]:
        """The catalogue for a snapshot, by the items' names."""
        with self._store.writing:
            held = as_ids(self._held)
            starts = range(0, len(held), PART_ROWS)
            return [encode(self._export(held[start : start + PART_ROWS])) for start in starts]

    def restore(self, parts: Iterable[bytes]) -> None:
        """Fill an empty catalogue from what `parts` gave."""
        with self._store.writing:
            for part in parts:
                self._apply(decode(part))

    def _is_listed(self, item: int) -> bool:
        return 0 <= item < self._size and self._listed.item(item)

    def kinds(self) -> dict[str, Kind]:
        """What each attribute holds. It takes no lock."""
        in_use = {name: each.kind for name, each in self._columns.copy().items() if each.filled}
        return in_use | FIXED_KINDS

    def _update_from_table(self, table: Any, loaded: Loaded) -> None:
        from foretree.catalogue import tables  # Spares other users the import of Arrow.

        for rows in tables.slices(table, SLICE_ROWS):
            with self._store.writing:
                changes = tables.from_table(rows, self.kinds())
                if changes and self.usage().at_most_after(changes) <= self.max_bytes:
                    self._apply(changes)
                    loaded.items += len(rows)
                else:
                    self._update_from_objects(rows.to_pylist(), loaded, self._admission)

    def _update_from_objects(
        self, entries: Sequence[object], loaded: Loaded, admission: Callable[[], Admission | None]
    ) -> None:
        with self._store.writing:
            for changes in from_objects(entries, self.kinds, admission, loaded):
                self._apply(changes)

    def _admission(self) -> Admission:
        return Admission(self._store, self._every_column(), self.usage(), self.max_bytes)

    def _every_column(self) -> dict[str, Column]:
        return self._columns | {CATEGORY: self._categories}

    def _apply(self, changes: Changes) -> None:
        columns = {
            name: self._column_for(name, kind) for name, (kind, *_) in changes.attributes.items()
        }
        for name, column in columns.items():
            column.prepare(changes.attributes[name].values)
        vocabulary = self._store.vocabulary
        with self._store.changing:
            self._adopt(columns)
            ids = vocabulary.pin(changes.items)
            self._size = max(self._size, int(ids.max(initial=-1)) + 1)
            self._reserve(self._size)
            self._listed[ids[changes.listing]] = True
            for name, (_, rows, values) in changes.attributes.items():
                columns[name].put(ids[rows], values)
            if removed := [vocabulary.get(name, NO_ITEM) for name in changes.removed]:
                gone = np.array([item for item in removed if 0 <= item < self._size], np.int32)
                self._listed[gone] = False
                for column in self._columns.values():
                    column.clear(gone)
                ids = np.concatenate([ids, gone])
            self._publish(ids)

    def _publish(self, changed: Ints) -> None:
        listed, unavailable = self._listed[changed], self._availability.unavailable[changed]
        set_members(self._listed_set, changed, listed)
        set_members(self._offered, changed, listed & ~unavailable)
        vocabulary = self._store.vocabulary
        is_held = listed | unavailable
        come, gone = as_set(changed[is_held]) - self._held, as_set(changed[~is_held]) & self._held
        self._held.symmetric_difference_update(come | gone)
        self._name_bytes += int(
            vocabulary.sizes[as_ids(come)].sum() - vocabulary.sizes[as_ids(gone)].sum()
        )
        vocabulary.unpin(changed[~is_held])
        self.by_id = self._arrays()
        self.revision += 1

    def _column_for(self, name: str, kind: Kind) -> Column:
        column = self._columns.get(name)
        if column and column.kind is kind:
            return column
        if name == CATEGORY:
            return self._categories
        column = TextColumn() if kind is Kind.TEXT else NumberColumn(kind)
        column.reserve(len(self._listed))
        return column

    def _adopt(self, columns: dict[str, Column]) -> None:
        """An attribute that no item has any more stays known, until its place is needed."""
        self._columns |= columns
        unused = (name for name, column in self._columns.items() if not column.filled)
        spare = [name for name in unused if name not in columns and name not in FIXED_KINDS]
        for name in spare[: max(0, len(self._columns) - MAX_ATTRIBUTES)]:
            del self._columns[name]

    def _reserve(self, size: int) -> None:
        if size > len(self._listed):
            room = 1 << (size - 1).bit_length()
            self._listed = resized(self._listed, room)
            for column in {self._categories, *self._columns.values()}:
                column.reserve(room)

    def _arrays(self) -> ById:
        tree = self._categories
        flags = self._listed, self._availability.unavailable
        return ById(*flags, tree.numbers, tree.parents)

    def _export(self, ids: Ints) -> Changes:
        names = list(map(self._store.vocabulary.names.__getitem__, ids.tolist()))
        rows = np.arange(len(ids))
        attributes = {
            name: Change(column.kind, rows, column.take(ids))
            for name, column in self._columns.items()
        }
        return Changes(names, self._listed[ids], attributes)
