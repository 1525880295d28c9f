"""What the three classic scorers share. They differ only in how similar sessions vote."""

from abc import abstractmethod
from collections import deque
from collections.abc import Iterator
from itertools import pairwise
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from foretree.kernels.jit import Floats, Ints, Rows
from foretree.limits import MAX_SESSION_LENGTH
from foretree.records import checked
from foretree.scorers.classic.bounds import MAX_WINDOW
from foretree.scorers.classic.matches import consequents
from foretree.scorers.classic.search import Query, Search
from foretree.scorers.classic.sets import SessionSets
from foretree.scorers.classic.table import CountTable, cut, empty_table
from foretree.scorers.filters import Filters, filters_at
from foretree.scorers.queries import Queries, Ranking, empty_ranking
from foretree.scorers.scorer import Evidence, Scorer
from foretree.store.store import Store
from foretree.store.tree import gather

SESSIONS_SHOWN = 3


class Settings(Struct):
    """Every classic scorer's options. Each scorer takes those that its algorithm has."""

    split_length: Annotated[int, Meta(ge=0, le=MAX_SESSION_LENGTH)]
    window: Annotated[int, Meta(ge=1, le=MAX_WINDOW)]
    noise_ratio: Annotated[float, Meta(ge=0, le=1)] = 0
    min_matches: Annotated[int, Meta(ge=0)] = 0
    min_prediction_ratio: Annotated[float, Meta(ge=0, le=MAX_WINDOW)] = 0


class Classic(Scorer):
    def __init__(self, **options: float) -> None:
        self.settings = checked(Settings, **options)
        self._sets: SessionSets | None = None

    @abstractmethod
    def vote(self, search: Search, query: Query, table: CountTable) -> Iterator[Rows]:
        """Fill the table. Yield who voted: for the whole query, then for each sub-query."""

    def simplified(self, query: Query) -> Query:
        """The query without whatever makes no difference to this scorer."""
        return query

    def scores(self, votes: Floats) -> Floats:
        """The scores that sums of votes stand for."""
        return votes

    def rank(self, store: Store, queries: Queries, filters: Filters, k: int) -> Ranking:
        ranking, sets = empty_ranking(queries, k), self._sets_of(store)
        ids = len(store.vocabulary.names)
        table, bits = empty_table(ids), np.zeros(ids, np.uint64)
        filters = filters._replace(fingerprints=np.zeros(ids, np.uint64))
        ranking.scores.fill(0)
        first_rows: dict[object, int] = {}
        for row, (start, end) in enumerate(pairwise(queries.bounds.tolist())):
            query = queries.items[start:end]
            known = self._known(sets, query)
            own = filters_at.py_func(filters, row)  # type: ignore[attr-defined]
            # The queries that cost most, of a few frequent items, are also those that recur.
            twin = first_rows.setdefault((known, frozenset(query.tolist()), own.rules.item(0)), row)
            if twin < row:
                for column in ranking:
                    column[row] = column[twin]
            elif known:
                deque(self.vote(Search(sets, bits), known, table), maxlen=0)
                best = ranking.items[row], ranking.scores[row]
                count = cut(store.forest, own, query, table, sets.split_length, *best)
                ranking.counts[row] = count
        return ranking._replace(scores=self.scores(ranking.scores))

    def explain(self, store: Store, query: Ints, filters: Filters, items: Ints) -> list[Evidence]:
        if not len(items):
            return []
        sets, ids = self._sets_of(store), len(store.vocabulary.names)
        table, search = empty_table(ids), Search(sets, np.zeros(ids, np.uint64))
        rounds = self.vote(search, self._known(sets, query), table)
        first = next(rounds)
        whole = self.scores(table.scores[items])
        voters = np.concatenate([first, *rounds]).view(first.dtype)
        rest = self.scores(table.scores[items]) - whole
        return [
            Evidence({"whole query": exact, "shortened queries": shortened}, sessions)
            for exact, shortened, sessions in zip(
                whole.tolist(), rest.tolist(), _sessions_behind(store, voters, items)
            )
        ]

    def _known(self, sets: SessionSets, query: Ints) -> Query:
        return self.simplified(tuple(filter(sets.support, query[-self.settings.window :].tolist())))

    def _sets_of(self, store: Store) -> SessionSets:
        sets = self._sets
        if sets is None or sets.store is not store:
            sets = self._sets = SessionSets(store, self.settings.split_length)
        sets.refresh()
        return sets


def _sessions_behind(store: Store, voters: Rows, items: Ints) -> Iterator[list[Ints]]:
    """For each item, the sessions that voted for it most often."""
    voted_for = consequents(store.forest, voters)
    by_item = np.argsort(voted_for)
    sessions = voters["shard"].astype(np.int64) << 32 | voters["session"]
    sessions = sessions.repeat(voters["end"] - voters["start"])[by_item]
    trees = [shard.tree for shard in store.active_shards()]
    for start, end in voted_for[by_item].searchsorted(np.add.outer(items, [0, 1])):
        keys, votes = np.unique(sessions[start:end], return_counts=True)
        chosen = keys[np.argsort(votes, kind="stable")[::-1][:SESSIONS_SHOWN]]
        places = (divmod(key, 1 << 32) for key in chosen.tolist())
        yield [gather(trees[shard], session, session + 1) for shard, session in places]
