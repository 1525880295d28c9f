"""`Blend`: the scorer's interface in front of its kernels, and the owner of its weights."""

from typing import Any

import numpy as np

from foretree.catalogue.catalogue import Catalogue
from foretree.kernels.jit import Ints, Longs
from foretree.scorers.blend import ranking
from foretree.scorers.blend.explanation import explain
from foretree.scorers.blend.learning import network_of
from foretree.scorers.blend.runner import Runner
from foretree.scorers.blend.weights import by_name, from_names, starting_weights
from foretree.scorers.filters import Filters
from foretree.scorers.queries import Queries, Ranking, empty_ranking, one_query
from foretree.scorers.scorer import TOP, Evidence, Scorer
from foretree.store.store import Store

LEARNING_RATE = 4e-4
"""It never decays, so the weights follow the traffic for as long as the model lives."""
MOST_PREPARED = 50_000
"""Items whose summaries are summed ahead of any query."""


class Blend(Scorer):
    adapts = True

    def __init__(self) -> None:
        self.network, self.runner = network_of(starting_weights()), Runner()

    @property
    def nbytes(self) -> int:
        return self.runner.nbytes

    def use(self, catalogue: Catalogue) -> None:
        self.runner = Runner(catalogue)

    def rank(self, store: Store, queries: Queries, filters: Filters, k: int) -> Ranking:
        best = empty_ranking(queries, k)
        arguments = self.network.weights, _packed(queries), filters, best
        self.runner.run(store, ranking.rank, len(best.counts), *arguments)
        return best

    def rank_one(
        self, store: Store, query: list[int], filters: Filters, k: int
    ) -> tuple[list[int], list[float]]:
        return self.runner.rank_one(store, self.network.weights, query, filters, k)

    def explain(self, store: Store, query: Ints, filters: Filters, items: Ints) -> list[Evidence]:
        if not len(items):
            return []
        scores = self.rank(store, one_query(query), filters, len(items)).scores[0]
        return explain(self.runner, store, self.network.weights, query, items, scores)

    def train(self, store: Store, queries: Queries, targets: Ints, pace: float) -> Longs:
        places, rate = np.zeros(len(targets), np.int64), LEARNING_RATE * pace
        arguments = (
            self.network,
            _packed(queries),
            np.ascontiguousarray(targets, np.int32),
            rate,
            places,
        )
        self.runner.run(store, ranking.train, len(targets), *arguments)
        return np.where(places <= TOP, places, 0)

    def prepare(self, store: Store) -> None:
        self.runner.drop_cache()  # Training has left it full of stale summaries.
        counts = store.counts(store.active_shards())
        items = np.argsort(-counts)[:MOST_PREPARED].astype(np.int32)
        self.runner.run(store, ranking.prepare, len(items), items)

    def learned(self) -> dict[str, Any]:
        return {"weights": by_name(self.network.weights)}

    def restore(self, learned: dict[str, Any]) -> None:
        if (weights := from_names(learned.get("weights"))) is not None:
            self.network = network_of(weights)


def _packed(queries: Queries) -> Queries:
    """With exactly the types that the kernels were compiled for, which nothing checks again."""
    items, bounds = queries
    return Queries(np.ascontiguousarray(items, np.int32), np.ascontiguousarray(bounds, np.int64))
