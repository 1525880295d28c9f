"""Results stay in flat arrays, and become Python objects only as they are read."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, repeat
from operator import eq
from typing import Any, NamedTuple, Self, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

CHUNK = 1 << 10
SHOWN = 10

Result = TypeVar("Result")
Row = TypeVar("Row", bound=tuple[Any, ...])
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


class Spans(NamedTuple):
    """Item lists, each of them `items[start : start + length]`, as positions in `names`."""

    names: NDArray[np.object_]
    items: NDArray[np.int32]
    starts: Indexes
    lengths: NDArray[np.int32]

    @classmethod
    def end_to_end(cls, names: Sequence[str], items: NDArray[Any], lengths: NDArray[Any]) -> Self:
        return cls(np.array(names, object), items, lengths.cumsum() - lengths, lengths)

    def spell(self, indexes: Indexes) -> list[tuple[str, ...]]:
        lengths = self.lengths[indexes]
        ends = lengths.cumsum()
        starts = ends - lengths
        cells = np.arange(lengths.sum()) + np.repeat(self.starts[indexes] - starts, lengths)
        names = tuple(self.names[self.items[cells]].tolist())
        return [names[start:end] for start, end in zip(starts.tolist(), ends.tolist())]

    def spell_sorted(self, indexes: Indexes) -> list[tuple[str, ...]]:
        return list(map(tuple, map(sorted, self.spell(indexes))))


class Found(NamedTuple):
    """What a search found."""

    spans: Spans
    supports: NDArray[np.int32]
    signatures: NDArray[np.uint64]
    """Equal for patterns that the same sessions hold. Set only by a search for closed ones."""

    def ranking(self) -> Indexes:
        """Most frequent first, then shortest first, then in the order of the search."""
        return np.lexsort((self.spans.lengths, -self.supports))


def rows(kind: type[Row], *columns: Iterable[Any]) -> Iterator[Row]:
    """Named tuples, in half the time that calling their class takes."""
    return map(tuple.__new__, repeat(kind), zip(*columns))


class Results(Sequence[Result]):
    """A read-only list. `make` builds the results that have some of the indexes in `order`."""

    def __init__(self, make: Callable[[Indexes], Iterable[Result]], order: Indexes) -> None:
        self._make, self._order = make, order

    def __len__(self) -> int:
        return len(self._order)

    def __iter__(self) -> Iterator[Result]:
        chunks = (self._order[start : start + CHUNK] for start in range(0, len(self), CHUNK))
        return chain.from_iterable(map(self._make, chunks))

    @overload
    def __getitem__(self, index: int) -> Result: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | slice) -> Result | Self:
        part = type(self)(self._make, np.atleast_1d(self._order[index]))
        return part if isinstance(index, slice) else next(iter(part))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Results | list):
            return NotImplemented
        return len(self) == len(other) and all(map(eq, self, other))

    def __repr__(self) -> str:
        more = [f"... {len(self) - SHOWN:,} more"] if len(self) > SHOWN else []
        return f"[{', '.join([*map(repr, self[:SHOWN]), *more])}]"
