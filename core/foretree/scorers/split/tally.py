"""Adds up the ballots and censuses of all processes, and ranks the sum."""

from collections.abc import Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

import numpy as np

from foretree.jit import Floats, Ints, Longs, Singles, kernel
from foretree.records import Item, fingerprints
from foretree.scorers.blend.census import EVENTS
from foretree.scorers.blend.features import describe
from foretree.scorers.blend.ranking import score
from foretree.scorers.blend.related import seeds_of
from foretree.scorers.blend.shortlist import shortlist
from foretree.scorers.blend.table import RELATED, Votes
from foretree.scorers.filters import make_filters, select
from foretree.scorers.queries import Codec, Prediction
from foretree.scorers.split.ballots import NOBODY, Ballot, Census, Hop
from foretree.store.tree import Forest, forest_of
from foretree.store.vocabulary import Vocabulary

if TYPE_CHECKING:
    from foretree.answering import Wish


class Tally:
    """For one batch of queries: `enter` the candidates, `count` their `names`, and then rank."""

    def __init__(self, queries: Sequence[Sequence[Item]], unavailable: set[str]) -> None:
        self._ids: dict[str, int] = {}
        self._unavailable = unavailable
        self._queries = [self.enter(list(map(str, query))) for query in queries]
        self._tables: list[list[Votes]] = [[] for _ in queries]
        self._votes: list[Votes] = []

    @property
    def names(self) -> list[str]:
        return list(self._ids)

    def enter(self, names: Sequence[str]) -> Ints:
        ids = self._ids
        return np.array([ids.setdefault(name, len(ids)) for name in names], np.int32)

    def add(self, ballot: Ballot) -> None:
        items = self.enter(ballot.names)[np.frombuffer(ballot.rows, "<i4")]
        amounts = np.frombuffer(ballot.amounts, "<i8").reshape(len(items), -1)
        for tables, (start, end) in zip(self._tables, pairwise([0, *accumulate(ballot.sizes)])):
            tables.append(Votes(items[start:end], amounts[start:end]))

    def hops(self) -> list[Hop]:
        """Sum the ballots, and say where the census is to take each query's second hop."""
        for tables in filter(None, self._tables):
            items, amounts, _ = map(np.concatenate, zip(*tables))
            self._votes.append(Votes(*_summed(items, amounts, len(self._ids))))
        return [
            Hop(*(ids.astype("<i4").tobytes() for ids in (votes.items, seeds_of(query, votes))))
            for query, votes in zip(self._queries, self._votes)
        ]

    def count(self, censuses: Sequence[Census]) -> None:
        """Take in at least one census of `names`, of which there is at least one too."""
        self._vocabulary, shape = self._as_vocabulary(), (len(self._ids), -1)
        self._counts = np.sum([np.frombuffer(c.counts, "<i8").reshape(shape) for c in censuses], 0)
        self._events = sum(census.events for census in censuses)
        for census in censuses:
            for votes, related in zip(self._votes, census.related, strict=True):
                votes.amounts[:, RELATED] += np.frombuffer(related, "<i8")
        witnesses = [np.frombuffer(c.witnesses, "<u8").reshape(shape) for c in censuses]
        visitors = np.sort(np.hstack(witnesses))
        is_another = visitors != NOBODY
        # A session with no visitor has a 0, and counts as a visitor of its own.
        is_another[:, 1:] &= (visitors[:, 1:] != visitors[:, :-1]) | (visitors[:, 1:] == 0)
        self._is_public = is_another.sum(1) >= witnesses[0].shape[1]

    def stored(self) -> set[str]:
        """Those of the queries' items that some shard holds."""
        ids = np.concatenate(self._queries)
        return set(
            map(self._vocabulary.names.__getitem__, ids[self._counts[ids, EVENTS] > 0].tolist())
        )

    def predict(
        self, number: int, wish: "Wish", weights: Singles, sessions: int
    ) -> list[Prediction]:
        query, votes = self._queries[number], self._votes[number]
        chosen = shortlist(query, votes)
        features = describe(query, votes, chosen, self._counts[chosen.items], sessions)
        return self._best(query, wish, votes.items, score(weights, chosen, features))

    def popular(self, number: int, wish: "Wish") -> list[Prediction]:
        """The most frequent of all that was entered, each scored by its share of the events."""
        items = np.flatnonzero(self._counts[:, EVENTS]).astype(np.int32)
        shares = self._counts[items, EVENTS] / max(self._events, 1)
        return self._best(self._queries[number], wish, items, shares)

    def _as_vocabulary(self) -> Vocabulary:
        """What the filters need to know of the names. Entering them one by one is far slower."""
        vocabulary = Vocabulary()
        vocabulary.update(self._ids.items())
        vocabulary.names = names = self.names
        vocabulary.fingerprints = fingerprints(names)
        vocabulary.unavailable = np.array([name in self._unavailable for name in names], np.bool_)
        return vocabulary

    def _best(self, query: Ints, wish: "Wish", items: Ints, scores: Floats) -> list[Prediction]:
        may_show = self._is_public.copy()
        may_show[query] = True
        shown = may_show[items]
        codec, best, best_scores = (
            Codec(self._vocabulary),
            np.empty(wish.k, np.int32),
            np.empty(wish.k),
        )
        filters = make_filters(codec, 1, wish.exclude, wish.only, wish.exclude_seen)
        found = select(_no_shards(), filters, query, items[shown], scores[shown], best, best_scores)
        return list(map(Prediction, codec.names(best[:found].tolist()), best_scores.tolist()))


@cache
def _no_shards() -> Forest:
    return forest_of([])


@kernel
def _summed(items: Ints, amounts: Longs, known: int) -> tuple[Ints, Longs]:
    """One row for each item, in the order of their first rows."""
    row_of, rows = np.full(known, -1, np.int32), 0
    distinct, sums = np.empty_like(items), np.zeros_like(amounts)
    for place, item in enumerate(items):
        if row_of[item] < 0:
            row_of[item], distinct[rows] = rows, item
            rows += 1
        for column in range(amounts.shape[1]):
            sums[row_of[item], column] += amounts[place, column]
    return distinct[:rows], sums[:rows]
