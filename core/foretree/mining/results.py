"""Results stay in flat arrays, and become Python objects only as they are read."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, repeat
from operator import eq
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pyarrow as pa

CHUNK = 1 << 10
SHOWN, SHOWN_CHARACTERS = 10, 600
"""A `repr` has at most so many results, and stops at about so many characters."""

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

    def __init__(
        self, kind: type[Result], make: Callable[[Indexes], Iterable[Result]], order: Indexes
    ) -> None:
        self._kind, self._make, self._order = kind, make, order

    def table(self) -> "pa.Table":
        """A column for each field, with items as lists. `to_pandas()` makes it a data frame."""
        import pyarrow as pa

        types = {"support": pa.int64(), "confidence": pa.float64(), "lift": pa.float64()}
        fields = getattr(self._kind, "_fields", ["items"])
        schema = pa.schema((name, types.get(name, pa.list_(pa.string()))) for name in fields)
        chunks = (zip(*chunk) if len(fields) > 1 else [list(chunk)] for chunk in self._chunks())
        return pa.Table.from_batches((pa.record_batch([*each], schema) for each in chunks), schema)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.table().__arrow_c_stream__(requested_schema)

    def __len__(self) -> int:
        return len(self._order)

    def __iter__(self) -> Iterator[Result]:
        return chain.from_iterable(self._chunks())

    @overload
    def __getitem__(self, index: int) -> Result: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | slice) -> Result | Self:
        part = type(self)(self._kind, self._make, np.atleast_1d(self._order[index]))
        return part if isinstance(index, slice) else next(iter(part))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Results | list):
            return NotImplemented
        return len(self) == len(other) and all(map(eq, self, other))

    def __repr__(self) -> str:
        shown, room = list[str](), SHOWN_CHARACTERS
        for text in map(repr, self[:SHOWN]):
            if shown and len(text) > room:
                break
            shown.append(text if len(text) <= room else f"{text[:room]}...")
            room -= len(text)
        more = [f"... {len(self) - len(shown):,} more"] if len(self) > len(shown) else []
        return f"[{', '.join([*shown, *more])}]"

    def _chunks(self) -> Iterator[Iterable[Any]]:
        return (self._make(self._order[at : at + CHUNK]) for at in range(0, len(self), CHUNK))
