"""The baselines for shelves: best sellers, buy again and co-purchase."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from foretree.evaluation.batches import session_numbers, visitor_ids
from foretree.kernels.jit import Floats, Ints, Longs, lean_kernel
from foretree.records import Batch

AGE_DECAY = 6
SIZE_POWER = 0.7
"""An order weighs exp(-`AGE_DECAY` x its age as a share of all orders) / size ** `SIZE_POWER`."""


class Orders:
    """Counts over a batch in which each session is one order of distinct items, oldest first.

    `top` turns the scores of `times_bought` and `co_purchase` into a shelf.
    """

    def __init__(self, orders: Batch) -> None:
        self._names, self._items = orders.names, orders.codes
        self._ids = {name: number for number, name in enumerate(orders.names)}
        numbers, count = session_numbers(orders), len(orders.lengths)
        self._order_starts = np.append(0, orders.lengths.cumsum())
        self._sales = np.bincount(orders.codes, minlength=len(orders.names))
        self._item_starts = np.append(0, self._sales.cumsum())
        self._orders_by_item = numbers[orders.codes.argsort(kind="stable")]
        ages = 1 - np.arange(1, count + 1) / count
        self._weights = np.exp(-AGE_DECAY * ages) / orders.lengths**SIZE_POWER
        item_weights = np.bincount(orders.codes, self._weights[numbers], len(orders.names))
        self._damped_weights = item_weights + np.median(item_weights)
        self._by_sales = (-self._sales).argsort(kind="stable")
        self._bought: defaultdict[int | None, Counter[int]] = defaultdict(Counter)
        contents = np.split(self._items, self._order_starts[1:])
        for visitor, items in zip(visitor_ids(orders), contents):
            if visitor:
                self._bought[visitor].update(items.tolist())

    def best_sellers(self, k: int, exclude: Collection[str] = ()) -> list[str]:
        return self.top(np.zeros(0), k, exclude)

    def times_bought(self, visitor: int | None) -> Floats:
        scores, bought = np.zeros(len(self._names)), self._bought.get(visitor, Counter())
        scores[list(bought)] = list(bought.values())
        return scores

    def co_purchase(self, cart: Sequence[str]) -> Floats:
        """For each cart item, the damped share of its orders that hold the other, squared."""
        scores = np.zeros(len(self._names))
        for item in self._known(cart):
            orders = self._orders_by_item[self._item_starts[item] : self._item_starts[item + 1]]
            shared = np.zeros(len(self._names))
            _add_weights(self._items, self._order_starts, self._weights, orders, shared)
            scores += (shared / self._damped_weights[item]) ** 2
        return scores

    def top(self, scores: Floats, k: int, exclude: Collection[str] = ()) -> list[str]:
        """Best sellers break ties and fill the shelf."""
        enough = k + len(exclude)
        scored = np.flatnonzero(scores)
        if len(scored) > enough:
            scored = scored[scores[scored] >= np.partition(scores[scored], -enough)[-enough]]
        best = scored[np.lexsort((-self._sales[scored], -scores[scored]))]
        ranking = dict.fromkeys([*best[:enough].tolist(), *self._by_sales[:enough].tolist()])
        return [name for item in ranking if (name := self._names[item]) not in exclude][:k]

    def _known(self, items: Sequence[str]) -> list[int]:
        return [self._ids[item] for item in items if item in self._ids]


@lean_kernel
def _add_weights(items: Ints, starts: Longs, weights: Floats, orders: Longs, sums: Floats) -> None:
    for order in orders:
        for event in range(starts[order], starts[order + 1]):
            sums[items[event]] += weights[order]
