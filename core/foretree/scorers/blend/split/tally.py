"""Adds up the ballots and censuses of all processes, and ranks the sum."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, chain
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from foretree.kernels.jit import Flags, Floats, Ints, Longs, Singles, kernel
from foretree.records import Item
from foretree.scorers.blend.census import COLUMNS
from foretree.scorers.blend.features import describe
from foretree.scorers.blend.ranking import score
from foretree.scorers.blend.shortlist import shortlist
from foretree.scorers.blend.split.ballots import ITEM, QUERY, WIDTH, Ballot, Census, Hops
from foretree.scorers.blend.split.sums import sum_votes
from foretree.scorers.blend.table import RELATED, Votes
from foretree.scorers.filters import seen_by_enough
from foretree.scorers.queries import Queries


class Tally:
    """For one batch of queries: `add` the ballots, `count` their names, and then rank."""

    # Set by `add`: the summed votes of all queries end to end, and where each query's start.
    _items: Ints
    _amounts: Longs
    _bounds: Ints
    # Set by `count`, by item.
    _counts: Longs
    _is_public: Flags
    _names: list[str]

    def __init__(self, queries: Sequence[Sequence[Item]]) -> None:
        self._ids: dict[str, int] = {}
        items = self.enter(map(str, chain.from_iterable(queries)))
        self._queries = Queries(items, np.array([0, *accumulate(map(len, queries))], np.int64))
        self.hops = Hops()

    @property
    def names(self) -> list[str]:
        return list(self._ids)

    def enter(self, names: Iterable[str]) -> Ints:
        ids = self._ids
        return np.array([ids.setdefault(name, len(ids)) for name in names], np.int32)

    def add(self, ballots: Sequence[Ballot]) -> None:
        """Sum all the ballots, and set where the census is to take each query's second hop."""
        tables = [np.frombuffer(ballot.rows, np.int64).reshape(-1, WIDTH) for ballot in ballots]
        for ballot, rows in zip(ballots, tables):
            rows[:, ITEM] = self.enter(ballot.names)[rows[:, ITEM]]
        rows = np.concatenate(tables)
        order = rows[:, QUERY].argsort(kind="stable")
        summed = sum_votes(self._queries, rows, order, len(self._ids))
        self._items, self._amounts, self._bounds, seeds = summed
        self.hops = Hops(bytearray(self._items), bytearray(self._bounds), bytearray(seeds))

    def count(self, censuses: Sequence[Census]) -> None:
        """Take in at least one census of `names`, of which there is at least one too."""
        self._names, names = self.names, len(self._ids)
        self._counts = _stacked([c.counts for c in censuses], np.int64, names, COLUMNS).sum(0)
        witnesses = _stacked([c.witnesses for c in censuses], np.uint64, names, -1)
        self._is_public = seen_by_enough(witnesses)
        if self.hops.candidates:
            self._amounts[:, RELATED] = _stacked([c.related for c in censuses], np.int64, -1).sum(0)

    def scored(
        self, number: int, weights: Singles, sessions: int
    ) -> tuple[list[str], Floats, Flags]:
        """A query's candidates, their scores, and whether enough visitors have seen each."""
        queries, rows = self._queries, slice(self._bounds[number], self._bounds[number + 1])
        query = queries.items[queries.bounds[number] : queries.bounds[number + 1]]
        items, amounts = self._items[rows], self._amounts[rows]
        scores = _score(weights, query, items, amounts, self._counts, sessions)
        return list(map(self._names.__getitem__, items.tolist())), scores, self._is_public[items]


def _stacked(parts: list[bytearray], dtype: DTypeLike, *shape: int) -> NDArray[Any]:
    return np.frombuffer(bytearray().join(parts), dtype).reshape(len(parts), *shape)


@kernel
def _score(
    weights: Singles, query: Ints, items: Ints, amounts: Longs, counts: Longs, sessions: int
) -> Floats:
    votes = Votes(items, amounts, items[:0])
    chosen = shortlist(query, votes)
    return score(weights, chosen, describe(query, votes, chosen, counts[chosen.items], sessions))
