"""The total support tree (Coenen, Leng and Ahmed, 2004): frequent itemsets and their supports.

An itemset's path starts at its rarest item. The original gives each node a slot for every more
frequent item, which takes gigabytes in a large catalogue. Here only the filled slots are kept,
in one sorted array, and many paths are followed at once.
"""

from collections.abc import Iterator
from typing import Self

import numpy as np

from foretree.kernels.jit import Ints, Longs
from foretree.mining.bitmaps import DEEPEST, itemset_search
from foretree.mining.database import frequent_items, item_supports
from foretree.mining.queries import ItemsetQuery, support_count
from foretree.mining.results import Found, Itemset, Results, rows
from foretree.mining.search import Effort, Run
from foretree.records import Batch

ROOT = -1


class TotalSupportTree:
    """Its nodes are the itemsets of `found`, which are in depth-first order."""

    def __init__(self, found: Found) -> None:
        self.found, self.spans, self.supports = found, found.spans, found.supports
        _, items, starts, lengths = found.spans
        sizes = range(1, lengths.max(initial=0) + 1)
        self.levels = [np.flatnonzero(lengths == size) for size in sizes]
        parents = np.full(len(lengths), ROOT)
        for upper, lower in zip(self.levels, self.levels[1:]):
            parents[lower] = upper[upper.searchsorted(lower) - 1]
        slots = self._slots(parents, items[starts + lengths - 1])
        self._nodes = slots.argsort()
        self._filled = slots[self._nodes]
        self._spelled: dict[int, tuple[str, ...]] = {}

    @classmethod
    def grow(cls, batch: Batch, query: ItemsetQuery, effort: Effort) -> Self:
        support = support_count(query.min_support, len(batch.lengths))
        supports = item_supports(batch, query.excludes)
        ranked = sorted(frequent_items(batch, supports, support), key=supports.item, reverse=True)
        search = itemset_search(batch, ranked, supports, support, query.max_length or DEEPEST)
        return cls(Run(search, query.limit, effort).finish())

    def itemsets(self) -> Results[Itemset]:
        def make(at: Longs) -> Iterator[Itemset]:
            return rows(Itemset, self.spans.spell_sorted(at), self.supports[at].tolist())

        return Results(Itemset, make, self.found.ranking())

    def spell(self, nodes: Longs) -> Iterator[tuple[str, ...]]:
        """The nodes' items. Many rules share a side, so each is made only once."""
        wanted = nodes.tolist()
        if new := list(set(wanted).difference(self._spelled)):
            self._spelled.update(zip(new, self.spans.spell_sorted(np.array(new))))
        return map(self._spelled.__getitem__, wanted)

    def subsets(self, nodes: Longs, places: Longs, size: int) -> Longs:
        """For itemsets of one size, the nodes of their items at the bits set in `places`."""
        reached, starts = np.full(len(nodes), ROOT), self.spans.starts[nodes]
        for place in range(size):
            moving = np.flatnonzero(places >> place & 1)
            slots = self._slots(reached[moving], self.spans.items[starts[moving] + place])
            reached[moving] = self._nodes[self._filled.searchsorted(slots)]
        return reached

    def _slots(self, parents: Longs, items: Ints) -> Longs:
        return parents * len(self.spans.names) + items
