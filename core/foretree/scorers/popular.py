"""The answer when there is no evidence: the most frequent items, scored by their share."""

import numpy as np

from foretree.kernels.jit import Floats, Ints, kernel
from foretree.limits import MAX_K
from foretree.scorers.filters import Filters, select
from foretree.scorers.queries import Queries, Ranking, empty_ranking, query_at
from foretree.store.store import NO_ITEMS, Store
from foretree.store.tree import Forest, count_of

SHORTLIST = 4 * MAX_K
"""Only this many of the most frequent items are ever offered, unless `only` names others."""
STALE_SHARE = 0.05
"""The shortlist is drawn up again when this share of the events has come or gone."""


class Popular:
    def __init__(self) -> None:
        self._shortlist = NO_ITEMS
        self._era = self._turnover = -1

    def rank(self, store: Store, queries: Queries, filters: Filters, k: int) -> Ranking:
        ranking = empty_ranking(queries, k)
        if filters.restricted:
            _rank(store.forest, filters.only, queries, filters, ranking)
            return ranking
        # The head of the shortlist is nearly always enough, and costs far less to count.
        shortlist = self.shortlist(store)
        _rank(store.forest, shortlist[: 2 * k + 32], queries, filters, ranking)
        if ranking.counts.min() < k:
            _rank(store.forest, shortlist, queries, filters, ranking)
        return ranking

    def shortlist(self, store: Store) -> Ints:
        """The most frequent item first. The caller holds `store.reading`."""
        voters = store.voters()
        events = sum(shard.meter.events for shard in voters)
        turnover = events + 2 * sum(shard.intake.tally[0].removed_events for shard in voters)
        if store.era != self._era or turnover - self._turnover > STALE_SHARE * events:
            counts = store.counts(voters)
            top = np.argpartition(-counts, min(SHORTLIST, len(counts)) - 1)[:SHORTLIST]
            self._shortlist = top[np.argsort(-counts[top])].astype(np.int32)
            self._era, self._turnover = store.era, turnover
        return self._shortlist


@kernel
def _rank(
    forest: Forest, items: Ints, queries: Queries, filters: Filters, ranking: Ranking
) -> None:
    items, shares = _shares(forest, items)
    for row in range(len(ranking.counts)):
        best = ranking.items[row], ranking.scores[row]
        ranking.counts[row] = select(forest, filters, query_at(queries, row), items, shares, *best)


@kernel
def _shares(forest: Forest, items: Ints) -> tuple[Ints, Floats]:
    """Those of the items that occur at all, and their shares of all events."""
    counts, events = np.zeros(len(items)), 0
    for tree in forest:
        events += tree.lookup.meter[0].events
        for place, item in enumerate(items):
            counts[place] += count_of(tree, item)
    present, kept = np.empty_like(items), 0
    for place, item in enumerate(items):
        if counts[place]:
            present[kept], counts[kept] = item, counts[place] / events
            kept += 1
    return present[:kept], counts[:kept]
