"""Adds up the ballots and censuses of all processes, and ranks the sum."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import accumulate, chain
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from foretree.kernels.jit import Flags, Floats, Ints, Longs, Singles, kernel
from foretree.records import Item, fingerprints
from foretree.scorers.blend.census import COLUMNS, EVENTS
from foretree.scorers.blend.features import describe
from foretree.scorers.blend.ranking import score
from foretree.scorers.blend.shortlist import shortlist
from foretree.scorers.blend.split.ballots import ITEM, QUERY, WIDTH, Ballot, Census, Exits, Hops
from foretree.scorers.blend.split.sums import seen_by_enough, sum_votes
from foretree.scorers.blend.table import RELATED, Votes
from foretree.scorers.exits import chance_from
from foretree.scorers.filters import make_filters, select
from foretree.scorers.queries import Codec, Prediction, Queries
from foretree.store.tree import Forest, forest_of
from foretree.store.vocabulary import Vocabulary

if TYPE_CHECKING:
    from foretree.answering import Wish


class Tally:
    """For one batch of queries: `add` ballots or `enter` names, `count` those, and then rank."""

    # Set by `add`: the summed votes of all queries end to end, and where each query's start.
    _items: Ints
    _amounts: Longs
    _bounds: Ints
    # Set by `count`, by item.
    _counts: Longs
    _is_public: Flags
    _vocabulary: Vocabulary

    def __init__(self, queries: Sequence[Sequence[Item]], unavailable: set[str]) -> None:
        self._ids: dict[str, int] = {}
        self._unavailable = unavailable
        items = self.enter(map(str, chain.from_iterable(queries)))
        self._queries = Queries(items, np.array([0, *accumulate(map(len, queries))], np.int64))
        self._events, self.hops = 0, Hops()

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
        self._vocabulary, names = self._as_vocabulary(), len(self._ids)
        self._counts = _stacked([c.counts for c in censuses], np.int64, names, COLUMNS).sum(0)
        self._events = sum(census.events for census in censuses)
        witnesses = _stacked([c.witnesses for c in censuses], np.uint64, names, -1)
        self._is_public = seen_by_enough(witnesses)
        if self.hops.candidates:
            self._amounts[:, RELATED] = _stacked([c.related for c in censuses], np.int64, -1).sum(0)

    def is_stored(self, name: str) -> bool:
        """Whether some shard holds an item that was counted."""
        return name in self._ids and bool(self._counts[self._ids[name], EVENTS])

    def predict(
        self, number: int, wish: "Wish", weights: Singles, sessions: int
    ) -> list[Prediction]:
        query, rows = self._query(number), slice(self._bounds[number], self._bounds[number + 1])
        items, amounts = self._items[rows], self._amounts[rows]
        scores = _score(weights, query, items, amounts, self._counts, sessions)
        return self._best(query, wish, items, scores)

    def popular(self, number: int, wish: "Wish") -> list[Prediction]:
        """The most frequent of all that was entered, each scored by its share of the events."""
        items = np.flatnonzero(self._counts[:, EVENTS]).astype(np.int32)
        shares = self.share_of(self._counts[items, EVENTS])
        return self._best(self._query(number), wish, items, shares)

    def share_of(self, events: Any) -> Any:
        return events / max(self._events, 1)

    def onward(self, exits: Sequence[Exits]) -> list[float]:
        """Each query's chance of going on, from at least one process's `exits` for `names`."""
        self.count([each.census for each in exits])
        visits = _stacked([each.visits for each in exits], np.int64, -1, 2, 2).sum(0)
        visits[~self._is_public] = 0
        queries = map(self._query, range(len(self._queries.bounds) - 1))
        return [chance_from(visits[each[-1]], len(each)) if len(each) else 1.0 for each in queries]

    def _query(self, number: int) -> Ints:
        items, bounds = self._queries
        return items[bounds[number] : bounds[number + 1]]

    def _as_vocabulary(self) -> Vocabulary:
        """What the filters need to know of the names. Entering them one by one is far slower."""
        vocabulary = Vocabulary()
        vocabulary.update(self._ids)
        vocabulary.names = names = self.names
        vocabulary.fingerprints = fingerprints(names)
        vocabulary.unavailable = np.fromiter(map(self._unavailable.__contains__, names), np.bool_)
        return vocabulary

    def _best(self, query: Ints, wish: "Wish", items: Ints, scores: Floats) -> list[Prediction]:
        may_show = self._is_public.copy()
        may_show[query] = True
        shown = may_show[items]
        codec = Codec(self._vocabulary)
        best, best_scores = np.empty(wish.k, np.int32), np.empty(wish.k)
        filters = make_filters(codec, 1, wish.exclude, wish.only, wish.exclude_seen)
        found = select(_no_shards(), filters, query, items[shown], scores[shown], best, best_scores)
        return list(map(Prediction, codec.names(best[:found].tolist()), best_scores.tolist()))


def _stacked(parts: list[bytearray], dtype: DTypeLike, *shape: int) -> NDArray[Any]:
    return np.frombuffer(bytearray().join(parts), dtype).reshape(len(parts), *shape)


@cache
def _no_shards() -> Forest:
    return forest_of([])


@kernel
def _score(
    weights: Singles, query: Ints, items: Ints, amounts: Longs, counts: Longs, sessions: int
) -> Floats:
    votes = Votes(items, amounts, items[:0])
    chosen = shortlist(query, votes)
    return score(weights, chosen, describe(query, votes, chosen, counts[chosen.items], sessions))
