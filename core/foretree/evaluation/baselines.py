"""The simple predictors that a scorer must beat. All five count what followed a short context."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from numba import int64
from numba.typed import Dict

from foretree.evaluation.splits import collect
from foretree.kernels.arrays import resized, row_type, zeros
from foretree.kernels.jit import Floats, Ints, Rows, kernel
from foretree.learning.training import Sessions
from foretree.records import Item, item_name
from foretree.scorers.queries import Prediction
from foretree.store.appends import from_batch
from foretree.store.vocabulary import Vocabulary

NODE = row_type(item="i4", child="i4", sibling="i4", weight="f8")
ROOT = NOWHERE = 0
UNKNOWN = -1


class Counts(NamedTuple):
    """A trie of contexts. The children of a context's node are the items that followed it."""

    nodes: Rows
    links: dict[int, int]
    """From a node and an item to the child."""


class Baseline:
    """Ranks what followed the query's last `order` items, then fills up from shorter contexts.

    An item that came n steps after its context counts `gaps[n - 1]`. A score is the item's share
    of all that followed its context.
    """

    def __init__(self, order: int, gaps: Sequence[float] = (1,)) -> None:
        self._order, self._gaps = order, np.array(gaps, np.float64)
        self._vocabulary = Vocabulary()
        self._counts = Counts(zeros(1, NODE), _no_links())
        self._followers: dict[tuple[int, ...], dict[str, float]] = {}

    def fit(self, sessions: Sessions) -> Self:
        """Add whole sessions to what is there."""
        batch = collect(sessions)
        items = from_batch(self._vocabulary, batch).items
        nodes, links = self._counts
        most = _size(links) + len(items) * (1 + self._order * len(self._gaps))
        if most >= len(nodes):
            self._counts = Counts(resized(nodes, most + len(nodes)), links)
        _count(self._counts, items, batch.lengths, self._order, self._gaps)
        self._followers.clear()
        return self

    def predict_many(
        self, queries: Iterable[Sequence[Item]], k: int = 10
    ) -> list[list[Prediction]]:
        return [self.predict(query, k) for query in queries]

    def predict(self, items: Sequence[Item], k: int = 10) -> list[Prediction]:
        last = items[max(0, len(items) - self._order) :]
        context = [self._vocabulary.get(item_name(item), UNKNOWN) for item in last]
        shares: dict[str, float] = {}
        for start in range(len(context) if self._order else 1):
            for item, share in self._best_after(context[start:], k).items():
                shares.setdefault(item, share)
                if len(shares) == k:
                    return list(map(Prediction._make, shares.items()))
        return list(map(Prediction._make, shares.items()))

    def _best_after(self, context: list[int], k: int) -> dict[str, float]:
        if (key := (k, *context)) not in self._followers:
            items, shares = _best_children(*self._counts, np.array(context, np.int32), k)
            names = map(self._vocabulary.names.__getitem__, items.tolist())
            self._followers[key] = dict(zip(names, shares.tolist()))
        return self._followers[key]


BASELINES: dict[str, Callable[[], Baseline]] = {
    "popular": partial(Baseline, order=0),
    "markov": partial(Baseline, order=1),
    "all-kth-order": partial(Baseline, order=4),
    "dependency-graph": partial(Baseline, order=1, gaps=[1] * 4),
    "sequential-rules": partial(Baseline, order=1, gaps=[1 / gap for gap in range(1, 9)]),
}


@kernel
def _count(counts: Counts, items: Ints, lengths: Ints, order: int, gaps: Floats) -> None:
    end = 0
    for length in lengths:
        end += length
        for first in range(end - length, end):
            node = _add(counts, ROOT, items[first], 1.0)
            for position in range(first + 1, min(end, first + 1 + order)):
                context, node = node, _add(counts, node, items[position], gaps[0])
                for gap in range(1, min(len(gaps), end - position)):
                    _add(counts, context, items[position + gap], gaps[gap])


@kernel
def _add(counts: Counts, parent: int, item: int, weight: float) -> int:
    nodes, links = counts
    fresh = len(links) + 1
    node = links.setdefault(_link(parent, item), fresh)
    if node == fresh:
        nodes[node].item, nodes[node].sibling = item, nodes[parent].child
        nodes[parent].child = node
    nodes[node].weight += weight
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
    while child != NOWHERE:
        newest, place = nodes[child], count
        while place and newest.weight >= weights[place - 1]:
            items[place], weights[place] = items[place - 1], weights[place - 1]
            place -= 1
        items[place], weights[place] = newest.item, newest.weight
        child, count, total = newest.sibling, min(k, count + 1), total + newest.weight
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
