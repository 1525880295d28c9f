"""How often items were seen, and by how many visitors, added up over all shards."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from foretree.answering.questions import Question
from foretree.answering.shards import Shards
from foretree.kernels.jit import Flags, Hashes, Ints, Longs, kernel
from foretree.scorers.filters import NOBODY, add_witnesses, seen_by_enough
from foretree.scorers.queries import Codec
from foretree.store.store import Store
from foretree.store.tree import Forest, count_of


class ItemStats(NamedTuple):
    names: list[str]
    events: Longs
    is_public: Flags
    """Whether `min_visitors` visitors have seen it."""
    all_events: int


class Counts(Struct, array_like=True):
    """One process's part of the `ItemStats`."""

    events: np.ndarray
    witnesses: np.ndarray
    """For each item, a row of distinct visitors who saw it, padded with `NOBODY`."""
    all_events: int


class AskCounts(Question[Counts]):
    names: list[str]
    min_visitors: int

    def answer(self, store: Store) -> Counts:
        items = Codec(store.vocabulary).ids(self.names)
        return Counts(*count_items(store.forest, items, self.min_visitors))

    def accepts(self, reply: Counts) -> bool:
        shapes = (len(self.names),), (len(self.names), self.min_visitors)
        types = reply.events.dtype, reply.witnesses.dtype
        return (reply.events.shape, reply.witnesses.shape, *types) == (*shapes, np.int64, np.uint64)


def item_stats(shards: Shards, names: Iterable[str]) -> ItemStats:
    distinct = list(dict.fromkeys(names))
    replies = shards.gather(AskCounts(distinct, shards.min_visitors))
    events = sum((reply.events for reply in replies[1:]), replies[0].events)
    is_public = seen_by_enough(np.array([reply.witnesses for reply in replies]))
    return ItemStats(distinct, events, is_public, sum(reply.all_events for reply in replies))


@kernel
def count_items(forest: Forest, items: Ints, min_visitors: int) -> tuple[Longs, Hashes, int]:
    events, all_events = np.zeros(len(items), np.int64), 0
    witnesses, found = np.full((len(items), min_visitors), NOBODY), np.zeros(len(items), np.int64)
    for tree in forest:
        all_events += tree.lookup.meter[0].events
        for place, item in enumerate(items):
            events[place] += count_of(tree, item)
            found[place] = add_witnesses(tree, item, witnesses[place], found[place])
    return events, witnesses, all_events
