"""The baselines that count what followed a short context."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numba import int64
from numba.typed import Dict

from foretree.evaluation.baselines.base import NO_CLICK, Baseline, keep_best, with_room
from foretree.kernels.arrays import row_type, zeros
from foretree.kernels.jit import Floats, Ints, Rows, kernel
from foretree.records import Prediction

NODE = row_type(item="i4", child="i4", sibling="i4", weight="f8")
ROOT = NO_NODE = 0


class Counts(NamedTuple):
    """A trie of contexts. The children of a context's node are the items that followed it."""

    nodes: Rows
    links: dict[int, int]
    """From a node and an item to the child."""


class Markov(Baseline):
    """Ranks what followed the query's last `order` items, then fills up from shorter contexts.

    An item that came n steps after its context counts `gaps[n - 1]`. With `windows`, contexts of
    each length in it count only the clicks of that many last seconds. A score is the item's share
    of all that followed its context.
    """

    has_probabilities = True

    def __init__(
        self, order: int, gaps: Sequence[float] = (1,), windows: Mapping[int, float] | None = None
    ) -> None:
        super().__init__()
        self._gaps, self._windows = np.array(gaps, np.float64), windows or {}
        self._lengths = sorted({order, *range(1, order), *self._windows})
        self._oldest_counted = dict.fromkeys(self._windows, 1)
        self._counts = Counts(zeros(1, NODE), _no_links())
        self._rankings: dict[tuple[object, ...], list[Prediction]] = {}

    def _learn(self, first: int, end: int) -> None:
        nodes, links = self._counts
        most = 1 + _size(links) + (end - first) * (1 + self._lengths[-1] * len(self._gaps))
        self._counts = Counts(with_room(nodes, most), links)
        for length in self._lengths:
            _count(self._counts, self._clicks, first, end, length, self._gaps)
        for length, seconds in self._windows.items():
            oldest = self._oldest_counted[length]
            kept = self._oldest_counted[length] = _window_start(self._clicks, oldest, end, seconds)
            _count(self._counts, self._clicks, oldest, kept, length, -self._gaps)
        self._rankings.clear()

    def _rank(self, query: list[str], k: int, exclude_seen: bool) -> list[Prediction]:
        skipped = set(query) if exclude_seen else set()
        # Rounded up to a power of two, so that queries of like length share a cached ranking.
        depth = 1 << (k + len(skipped) - 1).bit_length()
        ranking = []
        for length in reversed(self._lengths):
            if length > len(query):
                continue
            for prediction in self._best_after(query[len(query) - length :], depth):
                if prediction.item not in skipped:
                    skipped.add(prediction.item)
                    ranking.append(prediction)
                    if len(ranking) == k:
                        return ranking
        return ranking

    def _best_after(self, context: list[str], k: int) -> list[Prediction]:
        if (key := (k, *context)) not in self._rankings:
            found = _best_children(*self._counts, self._encode(context), k)
            self._rankings[key] = self._predictions(*found)
        return self._rankings[key]


@kernel
def _count(counts: Counts, clicks: Rows, first: int, end: int, length: int, gaps: Floats) -> None:
    """Count each click under the contexts of `length` items that came before it."""
    context = np.empty(length, np.int32)
    for row in range(first, end):
        context_end = clicks[row].previous
        for weight in gaps:
            missing, earlier = length, context_end
            while missing and earlier != NO_CLICK:
                missing -= 1
                context[missing], earlier = clicks[earlier].item, clicks[earlier].previous
            if missing:
                break
            node = ROOT
            for place in range(length):
                node = _child(counts, node, context[place])
            counts.nodes[_child(counts, node, clicks[row].item)].weight += weight
            context_end = clicks[context_end].previous


@kernel
def _window_start(clicks: Rows, first: int, end: int, seconds: float) -> int:
    while first < end and clicks[first].time < clicks[end - 1].time - seconds:
        first += 1
    return first


@kernel
def _child(counts: Counts, parent: int, item: int) -> int:
    """The node for `item` under `parent`, which is made if it is not there."""
    nodes, links = counts
    fresh = len(links) + 1
    node = links.setdefault(_link(parent, item), fresh)
    if node == fresh:
        nodes[node].item, nodes[node].sibling = item, nodes[parent].child
        nodes[parent].child = node
    return node


@kernel
def _best_children(
    nodes: Rows, links: dict[int, int], context: Ints, k: int
) -> tuple[Ints, Floats]:
    """What most often followed the context, with its shares. A tie goes to the first seen."""
    items, weights, node = np.empty(k + 1, np.int32), np.empty(k + 1), ROOT
    for item in context:
        if _link(node, item) not in links:
            return items[:0], weights[:0]
        node = links[_link(node, item)]
    child, count, total = nodes[node].child, 0, 0.0
    while child != NO_NODE:
        if nodes[child].weight > 0:
            count = keep_best(items, weights, count, nodes[child].item, nodes[child].weight)
            total += nodes[child].weight
        child = nodes[child].sibling
    for place in range(count):
        weights[place] /= total
    return items[:count], weights[:count]


@kernel
def _link(parent: int, item: int) -> int:
    # An integer is its own hash, so its low bits must differ between parents too.
    return (parent << 32) | ((item + parent * 0x9E3779B1) & 0xFFFFFFFF)


# Called from Python, a typed dictionary's methods would be compiled anew in each process.
@kernel
def _no_links() -> dict[int, int]:
    return Dict.empty(int64, int64)


@kernel
def _size(links: dict[int, int]) -> int:
    return len(links)
