"""`Blend`: the scorer's interface in front of its kernels, and the owner of its weights."""

from pathlib import Path
from typing import Any

import numpy as np

from foretree.kernels.jit import Ints, Longs
from foretree.scorers.blend import ranking
from foretree.scorers.blend.explanation import explain
from foretree.scorers.blend.learning import network_of
from foretree.scorers.blend.network import SHAPE
from foretree.scorers.filters import Filters
from foretree.scorers.queries import Queries, Ranking, empty_ranking
from foretree.scorers.scorer import TOP, Evidence, Scorer
from foretree.store.store import Store

STARTING_WEIGHTS = Path(__file__).with_name("weights.txt")


class Blend(Scorer):
    adapts = True

    def __init__(self) -> None:
        self.network = network_of(np.loadtxt(STARTING_WEIGHTS, np.float32))

    def rank(self, store: Store, queries: Queries, filters: Filters, k: int) -> Ranking:
        best = empty_ranking(queries, k)
        ranking.rank(store.forest, self.network.weights, queries, filters, best)
        return best

    def explain(self, store: Store, query: Ints, filters: Filters, items: Ints) -> list[Evidence]:
        return explain(store, self.network.weights, query, items)

    def study(self, store: Store, queries: Queries, targets: Ints, adapt: bool) -> Longs:
        rate = ranking.LEARNING_RATE if adapt else 0.0
        places = ranking.study(store.forest, self.network, queries, targets, rate)
        return np.where(places <= TOP, places, 0)

    def learned(self) -> dict[str, Any]:
        return {"weights": self.network.weights.tolist()}

    def restore(self, learned: dict[str, Any]) -> None:
        if np.shape(learned.get("weights", [])) == SHAPE:
            self.network = network_of(learned["weights"])
