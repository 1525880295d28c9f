"""A column holds one attribute for all items, in arrays by item id."""

import operator
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from pyroaring import BitMap

from foretree.catalogue.changes import Values, values_of
from foretree.catalogue.entries import Kind, Value
from foretree.catalogue.sets import set_members
from foretree.kernels.arrays import resized
from foretree.kernels.jit import Flags, Floats, Hashes, Ints, Longs

RECENT_CHANGES = 1 << 14
ONE_OF = "one of"
COMPARISONS = {"lt": operator.lt, "le": operator.le, "gt": operator.gt, "ge": operator.ge}


class Test(NamedTuple):
    operator: str
    """`ONE_OF`, or a comparison with the one value."""
    values: tuple[Any, ...]


class Column(ABC):
    """Every id that a method is given must be below the size that was reserved."""

    def __init__(self, kind: Kind) -> None:
        self.kind = kind
        self.filled = BitMap()
        """The items that have a value."""
        self.changes = 0
        """How many values were ever set."""
        self.text_bytes = 0
        """What the cap charges for its strings."""
        self._recent = np.empty(RECENT_CHANGES, np.int32)

    def put(self, ids: Ints, values: Values) -> None:
        """Of two values for one id, the later wins."""
        self._write(ids, values)
        set_members(self.filled, ids, self._has(ids))
        self.changes += len(ids)
        newest = ids[-RECENT_CHANGES:]
        self._recent[self._ring(self.changes - len(newest))] = newest

    def clear(self, ids: Ints) -> None:
        self.put(ids, values_of(self.kind, [None] * len(ids)))

    def changed_since(self, changes: int) -> Ints | None:
        """The items that were set after that many `changes`. None if they are too many to know."""
        is_known = self.changes - changes <= RECENT_CHANGES
        return self._recent[self._ring(changes)] if is_known else None

    def prepare(self, values: Values) -> None:  # noqa: B027
        """Do what is slow about putting these values. Readers may be at work meanwhile."""

    @abstractmethod
    def reserve(self, size: int) -> None:
        """Make room for the ids below `size`."""

    @abstractmethod
    def take(self, ids: Ints) -> Values: ...

    @abstractmethod
    def value(self, item: int) -> Value: ...

    @abstractmethod
    def keys(self, ids: Ints) -> Hashes:
        """Equal numbers for equal values, and 0 for no value."""

    @abstractmethod
    def passing(self, test: Test, among: Ints | None = None) -> Ints | Longs:
        """The items that pass the test."""

    @abstractmethod
    def nbytes(self, size: int) -> int:
        """The memory taken, if the ids below `size` are in use."""

    @abstractmethod
    def _write(self, ids: Ints, values: Any) -> None: ...

    @abstractmethod
    def _has(self, ids: Ints) -> Flags: ...

    def _ring(self, start: int) -> Longs:
        return np.arange(start, self.changes) & (RECENT_CHANGES - 1)


class NumberColumn(Column):
    """Numbers, or booleans as 0 and 1."""

    def __init__(self, kind: Kind) -> None:
        super().__init__(kind)
        self._numbers: Floats = np.zeros(0)
        self._present: Flags = np.zeros(0, np.bool_)

    def reserve(self, size: int) -> None:
        self._numbers, self._present = resized(self._numbers, size), resized(self._present, size)

    def take(self, ids: Ints) -> Floats:
        return np.where(self._present[ids], self._numbers[ids], np.nan)

    def value(self, item: int) -> Value:
        if not self._present[item]:
            return None
        number = self._numbers.item(item)
        if self.kind is Kind.BOOLEAN:
            return bool(number)
        return int(number) if number.is_integer() else number

    def keys(self, ids: Ints) -> Hashes:
        # Only a NaN has every bit set, so no number's key is 0. Adding 0 makes -0 into 0.
        return ~(self._numbers[ids] + 0.0).view(np.uint64) * self._present[ids]

    def passing(self, test: Test, among: Ints | None = None) -> Ints | Longs:
        where = slice(None) if among is None else among
        passes = passing_numbers(self._numbers[where], test) & self._present[where]
        return np.flatnonzero(passes) if among is None else among[passes]

    def nbytes(self, size: int) -> int:
        return size * (self._numbers.itemsize + self._present.itemsize)

    def _write(self, ids: Ints, values: Floats) -> None:
        self._numbers[ids], self._present[ids] = values, ~np.isnan(values)

    def _has(self, ids: Ints) -> Flags:
        return self._present[ids]


class AvailabilityColumn(Column):
    """An item is available until something says that it is not."""

    def __init__(self) -> None:
        super().__init__(Kind.BOOLEAN)
        self.unavailable: Flags = np.zeros(0, np.bool_)

    def reserve(self, size: int) -> None:
        self.unavailable = resized(self.unavailable, size)
        self.changes += RECENT_CHANGES + 1  # Every new id has a value, which no cache has seen.

    def take(self, ids: Ints) -> Floats:
        return np.where(self.unavailable[ids], 0.0, 1.0)

    def value(self, item: int) -> Value:
        return not self.unavailable[item]

    def keys(self, ids: Ints) -> Hashes:
        return self.unavailable[ids] + np.uint64(1)

    def passing(self, test: Test, among: Ints | None = None) -> Ints | Longs:
        if among is None:
            return np.flatnonzero(passing_numbers(~self.unavailable, test))
        return among[passing_numbers(~self.unavailable[among], test)]

    def nbytes(self, size: int) -> int:
        return size

    def _write(self, ids: Ints, values: Floats) -> None:
        self.unavailable[ids] = values == 0

    def _has(self, ids: Ints) -> Flags:
        return self.unavailable[ids]


def passing_numbers(numbers: Floats | Flags, test: Test) -> Flags:
    if test.operator == ONE_OF:
        return np.isin(numbers, test.values)
    return COMPARISONS[test.operator](numbers, *test.values)
