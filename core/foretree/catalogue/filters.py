"""From conditions to the set of items that meet them, through a cache.

The first use of a test reads its whole column. After that, only the items whose value changed
are tested again, so a new price costs microseconds in a catalogue of any size.
"""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass

import numpy as np
from pyroaring import BitMap

from foretree.catalogue.columns import Column, Test
from foretree.catalogue.sets import as_ids, as_set, size_of
from foretree.catalogue.where import Condition, Conditions
from foretree.kernels.jit import Flags

CACHE_BYTES = 64 << 20
ENTRY_BYTES = 500


@dataclass(slots=True)
class Cached:
    items: BitMap
    version: int
    flags: Flags | None = None
    """The same items, by id."""
    nbytes: int = 0


class Filters:
    """Not thread-safe: the catalogue calls it under a lock. Any change must raise `revision`."""

    def __init__(self, offered: BitMap, find: Callable[[str], Column | None]) -> None:
        self.nbytes = 0
        self._offered, self._find = offered, find
        self._cache: OrderedDict[Hashable, Cached] = OrderedDict()

    def select(self, conditions: Conditions, revision: int) -> BitMap:
        """The offered items that meet every condition."""
        cached = self._cache.get(conditions)
        if cached and cached.version == revision:
            self._cache.move_to_end(conditions)
            return cached.items
        required = [self._passing(each) for each in conditions if not each.negated]
        items = BitMap.intersection(*sorted([*required, self._offered], key=len))
        for each in conditions:
            if each.negated:
                items -= self._passing(each)
        self._keep(conditions, Cached(items, revision), [each.test for each in conditions])
        return items

    def flags(self, conditions: Conditions, revision: int, size: int) -> Flags:
        """The same as flags for the ids below `size`."""
        key = "flags", conditions
        cached = self._cache.get(key)
        if cached and cached.flags is not None and cached.version == revision:
            self._cache.move_to_end(key)
            return cached.flags
        items = self.select(conditions, revision)
        if cached and cached.flags is not None and len(cached.flags) == size:
            flags = cached.flags
            flags[as_ids(cached.items ^ items)] ^= True
        else:
            flags = np.zeros(size, np.bool_)
            flags[as_ids(items)] = True
        self._keep(key, Cached(items, revision, flags), [each.test for each in conditions])
        return flags

    def _passing(self, condition: Condition) -> BitMap:
        column, test = self._find(condition.attribute), condition.test
        # It may have been parsed before a change, or by a process that is ahead of this one.
        if column is None or column.kind is not condition.kind:
            return BitMap()
        cached = self._cache.get((column, test))
        if cached and cached.version == column.changes:
            self._cache.move_to_end((column, test))
            return cached.items
        if cached and (changed := column.changed_since(cached.version)) is not None:
            items = cached.items
            items -= as_set(changed)
            items |= as_set(column.passing(test, changed))
        else:
            items = as_set(column.passing(test))
        self._keep((column, test), Cached(items, column.changes), [test])
        return items

    def _keep(self, key: Hashable, cached: Cached, tests: list[Test]) -> None:
        cached.nbytes = ENTRY_BYTES + size_of(cached.items)
        cached.nbytes += 0 if cached.flags is None else cached.flags.nbytes
        cached.nbytes += bytes_of(tests)
        if replaced := self._cache.pop(key, None):
            self.nbytes -= replaced.nbytes
        self._cache[key] = cached
        self.nbytes += cached.nbytes
        while self.nbytes > CACHE_BYTES:
            self.nbytes -= self._cache.popitem(last=False)[1].nbytes


def bytes_of(tests: Iterable[Test]) -> int:
    return sum(value.__sizeof__() for test in tests for value in test.values)
