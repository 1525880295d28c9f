"""Item names and the small integers that stand for them, shared by all shards of a process."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np

from foretree.errors import InputError
from foretree.kernels.arrays import resized
from foretree.kernels.jit import Flags, Hashes, Ints
from foretree.records import Item, fingerprint, item_name
from foretree.store import spellings

FREE = ""
FIRST_ROOM = 1024


class Vocabulary(dict[Item, int]):
    """Maps a name to its id, and gives a new name the lowest id that is free."""

    def __init__(self) -> None:
        self.names: list[str] = []
        """By id."""
        self.fingerprints: Hashes = np.zeros(0, np.uint64)
        """By id. Ties break on these, since ids depend on the order in which names arrived."""
        self.unavailable: Flags = np.zeros(0, np.bool_)
        """By id."""
        self.unavailable_names: set[str] = set()
        self.pinned: Flags = np.zeros(0, np.bool_)
        """By id. A pinned name keeps its id even when no session holds it."""
        self._free: list[int] = []
        self._spellings: spellings.Spellings | None = None

    def __missing__(self, item: Item) -> int:
        name = item_name(item)
        if name in self:
            return self[name]
        hashed = fingerprint(name)
        self[name] = number = self._free.pop() if self._free else self._extend()
        self.names[number] = name
        self.fingerprints[number] = hashed
        self.unavailable[number] = name in self.unavailable_names
        return number

    def encode(self, lists: Sequence[Any], items: int) -> Ints:
        """The ids of the `items` items in those lists, end to end."""
        with suppress(TypeError, ValueError, OverflowError, RecursionError):
            return self.encode_packed(msgspec.msgpack.encode(lists), items)
        # Some item is of an unusual type, or is at fault. This way is slow, and tells which.
        return np.array([self[item_name(item)] for each in lists for item in each], np.int32)

    def encode_packed(self, packed: bytes, items: int) -> Ints:
        """The same for lists that msgspec has packed."""
        # The cache is put back only on success, as a failure leaves entries without their ids.
        cache, self._spellings = self._spellings, None
        if cache is None or not spellings.has_room(cache, items, len(packed)):
            known, words = cache.used.tolist() if cache else (0, 0)
            cache = spellings.empty_spellings(4 * known + 2 * items, 32 * words + 2 * len(packed))
        found = spellings.find(cache, packed, items)
        if found is None:
            raise InputError("an item is a string or an integer")
        if len(found.new):
            places, starts, ends = found.new.T.tolist()
            names = map(msgspec.msgpack.decode, map(packed.__getitem__, map(slice, starts, ends)))
            cache.entries[places] = list(map(self.__getitem__, names))
        self._spellings = cache
        spellings.replace_with_ids(cache, found.places)
        return found.places

    def pin(self, names: Sequence[str]) -> Ints:
        ids = self.encode([names], len(names))
        self.pinned[ids] = True
        return ids

    def unpin(self, ids: Ints) -> None:
        self.pinned[ids] = False

    def set_available(self, name: str, available: bool) -> None:
        if available:
            self.unavailable_names.discard(name)
        else:
            self.unavailable_names.add(name)
        if name in self:
            self.unavailable[self[name]] = not available

    def keep_only(self, held: Flags) -> None:
        """Forget every name but those whose ids are `held`."""
        self._free = np.flatnonzero(~(held | self.pinned[: len(held)]))[::-1].tolist()
        self._spellings = None
        self.fingerprints[self._free] = 0
        for number in self._free:
            self.pop(self.names[number], None)
            self.names[number] = FREE

    def _extend(self) -> int:
        number = len(self.names)
        self.names.append(FREE)
        if number == len(self.fingerprints):
            room = max(2 * number, FIRST_ROOM)
            self.fingerprints = resized(self.fingerprints, room)
            self.unavailable = resized(self.unavailable, room)
            self.pinned = resized(self.pinned, room)
        return number
