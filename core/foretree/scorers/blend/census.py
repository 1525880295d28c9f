"""How common some items are, and have been lately. Like votes, these counts add up over shards."""

import numpy as np

from foretree.kernels.cache_hints import prefetch
from foretree.kernels.jit import Ints, Longs, kernel, lean_kernel
from foretree.store.index import bisect
from foretree.store.tree import Forest, Tree, count_of, sessions_with

COLUMNS = 4
EVENTS, SESSIONS, RECENT, LATEST = range(COLUMNS)
RECENT_PART, LATEST_PART = 8, 128
"""An item's `RECENT` sessions are those among the newest eighth of their shard's, and so on."""


@kernel
def census(forest: Forest, items: Ints) -> Longs:
    counts = np.zeros((len(items), COLUMNS), np.int64)
    for tree in forest:
        _count(tree, items, counts)
    return counts


@kernel
def count_sessions(forest: Forest) -> int:
    sessions = 0
    for tree in forest:
        sessions += tree.lookup.meter[0].sessions
    return sessions


@lean_kernel
def _count(tree: Tree, items: Ints, counts: Longs) -> None:
    end, sessions = tree.lookup.meter[0].end, tree.lookup.meter[0].sessions
    for item in items:
        prefetch(sessions_with(tree, item)[-1:])
    for place, item in enumerate(items):
        holders = sessions_with(tree, item)
        recent = holders[bisect(holders, end - sessions // RECENT_PART) :]
        counts[place, EVENTS] += count_of(tree, item)
        counts[place, SESSIONS] += len(holders)
        counts[place, RECENT] += len(recent)
        counts[place, LATEST] += len(recent) - bisect(recent, end - sessions // LATEST_PART)
