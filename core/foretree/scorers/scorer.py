"""What every scorer does. Its answers depend on the stored sessions and its weights alone."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np

from foretree.catalogue.catalogue import Catalogue
from foretree.kernels.jit import Ints, Longs
from foretree.scorers.filters import Filters, make_filters
from foretree.scorers.queries import Codec, Queries, Ranking, one_query
from foretree.store.store import Store

TOP = 10
"""Predict-then-learn accuracy looks at this many predictions."""


class Evidence(NamedTuple):
    amounts: dict[str, float]
    """How much each kind of evidence added."""
    sessions: list[Ints]
    """A few of the stored sessions behind it, the weightiest first."""


class Scorer(ABC):
    """The constructor takes the scorer's options as keywords, and raises `InputError` on bad ones.

    The caller holds `store.reading`. Several threads may be in `rank` at once.
    """

    adapts: ClassVar[bool] = False
    """Whether it has weights to learn."""

    @property
    def nbytes(self) -> int:
        """Of what it has worked out from the sessions, and keeps to answer faster."""
        return 0

    def use(self, catalogue: Catalogue) -> None:  # noqa: B027
        """Take the items' categories as evidence from now on."""

    def prepare(self, store: Store) -> None:  # noqa: B027
        """Do ahead of time what the first queries would have to. No answer changes."""

    @abstractmethod
    def rank(self, store: Store, queries: Queries, filters: Filters, k: int) -> Ranking:
        """Score each query's candidates, and cut them to `k` with `filters.select`."""

    def rank_one(
        self, store: Store, query: list[int], filters: Filters, k: int
    ) -> tuple[list[int], list[float]]:
        """`rank` for one query, where arrays would cost more than they save."""
        best = self.rank(store, one_query(np.array(query, np.int32)), filters, k)
        return best.items[0, : best.counts[0]].tolist(), best.scores[0, : best.counts[0]].tolist()

    @abstractmethod
    def explain(self, store: Store, query: Ints, filters: Filters, items: Ints) -> list[Evidence]:
        """What lies behind each of `items`, which `rank` gave for this query."""

    def train(self, store: Store, queries: Queries, targets: Ints, pace: float) -> Longs:
        """Each target's place among the `TOP` predictions, from 1, or 0.

        A scorer that `adapts` learns from them too, with steps of `pace` times its usual size.
        """
        ranking = self.rank(store, queries, make_filters(Codec(store.vocabulary)), TOP)
        hits = (ranking.items == targets[:, None]) & (np.arange(TOP) < ranking.counts[:, None])
        return hits @ np.arange(1, TOP + 1)

    def learned(self) -> dict[str, Any]:
        """The weights, as values that msgpack can hold."""
        return {}

    def restore(self, learned: dict[str, Any]) -> None:  # noqa: B027
        """Take over what `learned` gave. Another network's weights are passed over."""
