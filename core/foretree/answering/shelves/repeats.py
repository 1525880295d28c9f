"""How apt visitors are to come back to an item: people buy coffee again, and not a kettle."""

from typing import Any

import numpy as np

from foretree.answering.questions import OwnShards, Question
from foretree.answering.shards import Shards
from foretree.answering.shelves.positions import ABSENT, hash_table, slot_of
from foretree.kernels.jit import Floats, Ints, Longs, kernel
from foretree.scorers.queries import Codec
from foretree.store.tree import Forest, sessions_with

SESSIONS = 200
"""How many of an item's newest sessions are read, in all shards."""
PRIOR_SESSIONS = 10
NAMED, REPEATED = ROWS = tuple(range(2))
"""The sessions that have a visitor, and those whose visitor has a later one."""


class AskRepeats(Question[np.ndarray]):
    names: list[str]
    shards: int

    def answer(self, own: OwnShards) -> Longs:
        items = Codec(own.store.vocabulary).ids(self.names)
        return _count(own.store.forest, items, -(-SESSIONS // max(self.shards, 1)))

    def accepts(self, reply: np.ndarray) -> bool:
        return (reply.shape, reply.dtype) == ((len(ROWS), len(self.names)), np.int64)


def repeat_rates(shards: Shards, names: list[str]) -> Floats:
    """For each item, the share of its sessions whose visitor came back to it."""
    counts = np.sum(shards.gather(AskRepeats(names, shards.count)), axis=0)
    return counts[REPEATED] / (counts[NAMED] + PRIOR_SESSIONS)


@kernel
def _count(forest: Forest, items: Ints, most: int) -> Longs:
    counts, visitors = np.zeros((len(ROWS), len(items)), np.int64), np.empty(most, np.int32)
    for tree in forest:
        for place, item in enumerate(items):
            slots, distinct = hash_table(visitors[:0], most), 0
            for session in sessions_with(tree, item)[-most:]:
                # Half of a visitor's hash is enough to tell a few of them apart.
                visitor: Any = np.int64(tree.lookup.rows[session].visitor >> np.uint64(33))
                if visitor:
                    slot = slot_of(slots, visitors, visitor)
                    counts[NAMED, place] += 1
                    if slots[slot] == ABSENT:
                        slots[slot], visitors[distinct] = distinct, visitor
                        distinct += 1
                    else:
                        counts[REPEATED, place] += 1
    return counts
