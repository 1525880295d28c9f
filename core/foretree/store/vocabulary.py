"""Item names and the small integers that stand for them, shared by all shards of a process."""

from collections.abc import Iterable

import numpy as np

from foretree.errors import InputError
from foretree.jit import Flags, Hashes, Ints
from foretree.records import Item, fingerprint, item_name
from foretree.store.arrays import resized, zeros

FREE = ""


class Vocabulary(dict[Item, int]):
    """Maps a name to its id, and gives a new name the lowest id that is free."""

    def __init__(self) -> None:
        self.names: list[str] = []
        """By id."""
        self.fingerprints: Hashes = zeros(1024, np.uint64)
        """By id. Ties break on these, since ids depend on the order in which names arrived."""
        self.unavailable: Flags = zeros(1024, np.bool_)
        """By id."""
        self.unavailable_names: set[str] = set()
        self._free: list[int] = []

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

    def encode(self, items: Iterable[Item], count: int) -> Ints:
        try:
            return np.fromiter(map(self.__getitem__, items), np.int32, count)
        except TypeError as error:
            raise InputError(f"an item is a string or an integer: {error}") from None

    def set_available(self, name: str, available: bool) -> None:
        if available:
            self.unavailable_names.discard(name)
        else:
            self.unavailable_names.add(name)
        if name in self:
            self.unavailable[self[name]] = not available

    def keep_only(self, held: Flags) -> None:
        """Forget every name but those whose ids are `held`."""
        self._free = np.flatnonzero(~held)[::-1].tolist()
        self.fingerprints[self._free] = 0
        for number in self._free:
            self.pop(self.names[number], None)
            self.names[number] = FREE

    def _extend(self) -> int:
        number = len(self.names)
        self.names.append(FREE)
        if number == len(self.fingerprints):
            self.fingerprints = resized(self.fingerprints, 2 * number)
            self.unavailable = resized(self.unavailable, 2 * number)
        return number
