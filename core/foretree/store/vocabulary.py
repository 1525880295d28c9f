"""Item names and the small integers that stand for them, shared by all shards of a process."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from itertools import chain, compress, count, repeat
from operator import eq, iconcat, itemgetter
from struct import Struct
from typing import Any

import numpy as np

from foretree.errors import InputError
from foretree.kernels.arrays import resized
from foretree.kernels.jit import Flags, Hashes, Ints
from foretree.records import fingerprints, item_name
from foretree.store.cells import ITEM_MASK
from foretree.store.locks import ReadWriteLock

FREE, UNKNOWN = "", -1
LOOKUPS_PER_TURN, CHANGES_PER_TURN = 16_384, 4_096
"""Loops in C keep the GIL, and changes keep the lock, so both are cut into short turns."""

OBJECT_BYTES = 88
"""What Python needs for a string and an integer, besides the characters."""
NAME_BYTES = OBJECT_BYTES + 100
"""That, and a name's usual share of the dictionary, the arrays and a shard's index."""


class Vocabulary(dict[Any, int]):
    """Maps a name to its id. Only one thread may change it, and it takes `changing` to do so."""

    def __init__(self, changing: ReadWriteLock | None = None) -> None:
        self.names: list[str] = []
        """By id, like the arrays, which may be longer."""
        self.fingerprints: Hashes = np.zeros(0, np.uint64)
        """Ties break on these, since ids depend on the order in which names arrived."""
        self.sizes: Ints = np.zeros(0, np.int32)
        """What `max_bytes` charges for each name. An id that is free has 0."""
        self.pinned: Flags = np.zeros(0, np.bool_)
        """A pinned name keeps its id even when no session holds it."""
        self._free: list[int] = []
        self._characters = 0
        self._changing = changing or ReadWriteLock()

    @property
    def nbytes(self) -> int:
        containers = sys.getsizeof(self) + sys.getsizeof(self.names) + 40 * len(self._free)
        by_id = self.fingerprints.itemsize + self.sizes.itemsize + self.pinned.itemsize
        return containers + by_id * len(self.names) + OBJECT_BYTES * len(self) + self._characters

    def encode(self, lists: Sequence[Sequence[Any]], events: int) -> Ints:
        """`ids_of` the `events` items in those lists, end to end. Each name is looked up once."""
        try:
            distinct, codes = _dictionary_encoded(lists, events)
        except TypeError:  # What cannot be hashed is no item, and `item_name` will say so.
            return self.ids_of(list(chain(*lists)))
        # True and 1.0 are equal to 1, so they may hide behind it.
        if set(map(type, distinct)) - {str}:
            for item in dict(zip(map(type, chain(*lists)), chain(*lists))).values():
                item_name(item)
        return self.ids_of(distinct).take(codes)

    def ids_of(self, items: Sequence[Any]) -> Ints:
        """New names are added. An integer stands for its digits."""
        ids = np.empty(len(items), np.int32)
        for start in range(0, len(items), LOOKUPS_PER_TURN):
            turn = slice(start, start + LOOKUPS_PER_TURN)
            ids[turn] = self._find_or_add(items[turn])
        return ids

    def pin(self, names: Sequence[str]) -> Ints:
        ids = self.ids_of(names)
        self.pinned[ids] = True
        return ids

    def unpin(self, ids: Ints) -> None:
        self.pinned[ids] = False

    def restore(self, names: list[str], saved_ids: Ints) -> Ints:
        """`encode` distinct names, and give the new ones the ids that they were saved with if free.

        A snapshot whose names all get their ids back needs no translation, and no rewriting.
        """
        self._extend(int(saved_ids.max(initial=-1)) + 1)
        # Shards share most names, and reading the list is far quicker than searching the table.
        present = map(self.names.__getitem__, saved_ids.tolist())
        differs = ~np.fromiter(map(eq, names, present), np.bool_, len(names))
        ids = saved_ids.copy()
        ids[differs] = self._look_up(list(compress(names, differs.tolist())))
        fits = (ids == UNKNOWN) & (self.sizes[saved_ids] == 0)
        if fits.any():
            self._add(list(compress(names, fits.tolist())), saved_ids[fits])
            ids[fits] = saved_ids[fits]
        self._free = np.flatnonzero(self.sizes[: len(self.names)] == 0)[::-1].tolist()
        if (unknown := ids == UNKNOWN).any():
            ids[unknown] = self.ids_of(list(compress(names, unknown.tolist())))
        return ids

    def release(self, ids: Ints) -> None:
        """Forget those names, unless they are pinned. The caller holds `changing`."""
        ids = ids[(self.sizes[ids] > 0) & ~self.pinned[ids]]
        for number in ids.tolist():
            if self.get(self.names[number]) == number:
                del self[self.names[number]]
            self.names[number] = FREE
        self._characters -= int(self.sizes[ids].sum()) - NAME_BYTES * len(ids)
        self.fingerprints[ids] = self.sizes[ids] = 0
        self._free += ids[::-1].tolist()

    def _find_or_add(self, items: Sequence[Any]) -> Ints:
        names = items if set(map(type, items)) == {str} else list(map(item_name, items))
        ids = self._look_up(names)
        if (unknown := ids == UNKNOWN).any():
            missing = list(compress(names, unknown.tolist()))
            added = self._add(list(dict.fromkeys(missing)))
            ids[unknown] = added if len(added) == len(missing) else self._look_up(missing)
        return ids

    def _look_up(self, names: Sequence[str]) -> Ints:
        return np.fromiter(map(self.get, names, repeat(UNKNOWN)), np.int32, len(names))

    def _allot(self, wanted: int) -> Ints:
        ids, self._free[-wanted:] = self._free[: -wanted - 1 : -1], []
        first = len(self.names)
        self._extend(first + wanted - len(ids))
        return np.append(np.array(ids, np.int32), np.arange(first, len(self.names), dtype=np.int32))

    def _extend(self, length: int) -> None:
        if length <= len(self.names):
            return
        if length > ITEM_MASK:
            raise InputError(f"a model has at most {ITEM_MASK:,} distinct items")
        arrays = self.fingerprints, self.sizes, self.pinned
        if length > len(self.sizes):
            room = max(2 * length, 1024)
            arrays = resized(arrays[0], room), resized(arrays[1], room), resized(arrays[2], room)
        with self._changing:
            self.fingerprints, self.sizes, self.pinned = arrays
            self.names += repeat(FREE, length - len(self.names))

    def _add(self, names: list[str], ids: Ints | None = None) -> Ints:
        lengths = np.fromiter(map(len, names), np.int32, len(names))
        for name in names[lengths.argmin()], names[lengths.argmax()]:
            item_name(name)  # Raises if it is too short or too long.
        hashes = fingerprints(names)
        if not all(map(str.isascii, names)):
            lengths = np.fromiter(map(_bytes_of, names), np.int32, len(names))
        ids = self._allot(len(names)) if ids is None else ids
        self._characters += int(lengths.sum())
        self.fingerprints[ids], self.sizes[ids] = hashes, lengths + NAME_BYTES
        for start in range(0, len(names), CHANGES_PER_TURN):
            turn = slice(start, start + CHANGES_PER_TURN)
            numbers = ids[turn].tolist()
            with self._changing:
                # The dictionary comes last, so that Ctrl-C leaves no name with half an entry.
                any(map(self.names.__setitem__, numbers, names[turn]))
                self.update(zip(names[turn], numbers, strict=True))
        return ids


def _dictionary_encoded(lists: Sequence[Sequence[Any]], events: int) -> tuple[list[Any], Ints]:
    """The distinct items, and each event's position among them, with no Python frame for either."""
    positions, packed = defaultdict[Any, int](count().__next__), []
    step = 1 + len(lists) * LOOKUPS_PER_TURN // (4 * events + 1)
    for start in range(0, len(lists), step):
        if items := reduce(iconcat, lists[start : start + step], list[Any]()):
            found = itemgetter(*items)(positions)  # It gives a tuple only for several keys.
            packed.append(Struct(f"{len(items)}i").pack(*(found if len(items) > 1 else [found])))
    return list(positions), np.frombuffer(b"".join(packed), np.int32)


def _bytes_of(name: str) -> int:
    """Python keeps any other text than ASCII at its widest character's width, and as UTF-8 too."""
    if name.isascii():
        return len(name)
    width = 1 + (max(name) > "\xff") + 2 * (max(name) > "\uffff")
    return width * len(name) + len(name.encode()) + 32
