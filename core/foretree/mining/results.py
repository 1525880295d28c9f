"""Results stay in flat arrays, and become Python objects only as they are read."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from operator import eq
from typing import Any, NamedTuple, Self, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

CHUNK = 1 << 10
SHOWN = 10

Result = TypeVar("Result", bound=tuple[Any, ...])
Indexes = NDArray[np.int64]


class Pattern(NamedTuple):
    """Items that `support` sessions hold in this order."""

    items: tuple[str, ...]
    support: int


class Itemset(NamedTuple):
    """Items, sorted by name, that `support` sessions hold in any order."""

    items: tuple[str, ...]
    support: int


class Rule(NamedTuple):
    """Of the sessions with the antecedent, the share `confidence` hold the consequent too."""

    antecedent: tuple[str, ...]
    consequent: tuple[str, ...]
    support: int
    confidence: float
    lift: float


class Found(NamedTuple):
    """What a search found. A pattern is `items[start : start + length]`, as positions in names."""

    names: NDArray[np.object_]
    items: NDArray[np.int32]
    starts: Indexes
    lengths: NDArray[np.int32]
    supports: NDArray[np.int32]
    signatures: NDArray[np.uint64]
    """Equal for patterns that the same sessions hold. Set only by a search for closed ones."""

    def ranking(self) -> Indexes:
        """Most frequent first, then shortest first, then in the order of the search."""
        return np.lexsort((self.lengths, -self.supports))

    def spell(self, indexes: Indexes) -> list[tuple[str, ...]]:
        lengths = self.lengths[indexes]
        ends = lengths.cumsum()
        starts = ends - lengths
        cells = np.arange(lengths.sum()) + np.repeat(self.starts[indexes] - starts, lengths)
        names = tuple(self.names[self.items[cells]].tolist())
        return [names[start:end] for start, end in zip(starts.tolist(), ends.tolist())]

    def spell_sorted(self, indexes: Indexes) -> list[tuple[str, ...]]:
        return list(map(tuple, map(sorted, self.spell(indexes))))


class Results(Sequence[Result]):
    """A read-only list. `columns` gives the fields of the results with some indexes."""

    def __init__(
        self,
        kind: type[Result],
        columns: Callable[[Indexes], Iterable[Iterable[Any]]],
        order: Indexes,
    ) -> None:
        self._kind, self._columns, self._order = kind, columns, order

    def __len__(self) -> int:
        return len(self._order)

    def __iter__(self) -> Iterator[Result]:
        make: Any = partial(tuple.__new__, self._kind)  # Twice as fast as calling the class.
        for start in range(0, len(self), CHUNK):
            yield from map(make, zip(*self._columns(self._order[start : start + CHUNK])))

    @overload
    def __getitem__(self, index: int) -> Result: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | slice) -> Result | Self:
        part = type(self)(self._kind, self._columns, np.atleast_1d(self._order[index]))
        return part if isinstance(index, slice) else next(iter(part))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Results | list):
            return NotImplemented
        return len(self) == len(other) and all(map(eq, self, other))

    def __repr__(self) -> str:
        more = [f"... {len(self) - SHOWN:,} more"] if len(self) > SHOWN else []
        return f"[{', '.join([*map(repr, self[:SHOWN]), *more])}]"
