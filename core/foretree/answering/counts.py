"""Two measures of an item that add up over shards: its events, and the recent interest in it.

Interest is a rate: the sessions that hold the item among a shard's newest, divided by the time
since those began. So a shard that stopped learning long ago counts for little, however large it is.
Taking several numbers of newest sessions makes it suit a busy news site and a quiet shop alike.
"""

import numpy as np

from foretree.kernels.jit import Ints, Longs, kernel, lean_kernel
from foretree.store.index import bisect
from foretree.store.tree import Forest, Tree, count_of, sessions_with

ALL_TIME = -1
"""In place of `now`, it asks for plain counts of events."""
MAX_REPEATS = 10
"""An item counts this often at most for each of its sessions, so reloading makes none popular."""
WINDOWS = np.array([1, 8, 64, 512])
"""All of a shard's sessions, its newest eighth, and so on."""
WINDOW_WEIGHTS = np.array([1, 4, 4, 4]) << 42
"""Rates are scaled up to integers, so that their sum is the same in any order."""
LEAST_SECONDS = 3_600
"""Added to a window's span, so that the first few sessions of a new shard are no trend."""
PRIOR_SESSIONS = 200
"""A window with this many sessions has half its weight, since a small one shows mostly chance."""


@kernel
def count_items(forest: Forest, items: Ints, now: int) -> tuple[Longs, int]:
    """Each item's events or, as of `now`, its interest. Then the total that they are shares of."""
    counts, total = np.zeros(len(items), np.int64), 0
    for tree in forest:
        total += tree.lookup.meter[0].events
        _add_events(tree, items, counts)
        if now != ALL_TIME:
            total += _add_interest(tree, items, now, counts)
    return counts, total


@lean_kernel
def _add_events(tree: Tree, items: Ints, counts: Longs) -> None:
    for place, item in enumerate(items):
        counts[place] += min(count_of(tree, item), MAX_REPEATS * len(sessions_with(tree, item)))


@kernel
def _add_interest(tree: Tree, items: Ints, now: int, counts: Longs) -> int:
    meter, total = tree.lookup.meter[0], 0
    firsts, weights = np.zeros(len(WINDOWS), np.int64), np.zeros(len(WINDOWS), np.int64)
    for window, part in enumerate(WINDOWS):
        first = meter.end - (meter.end - meter.oldest) // part
        while first < meter.end and tree.lookup.rows[first].length == 0:
            first += 1
        if first == meter.end:
            break
        # Each session counts as a second too, which is all that there is to go by with no times.
        seconds = max(0, now - tree.lookup.rows[first].time) + LEAST_SECONDS if now else 0
        size = meter.end - first
        weight = int(WINDOW_WEIGHTS[window] / (seconds + size) * size / (size + PRIOR_SESSIONS))
        total += weight * size
        firsts[window], weights[window] = first, weight
    _add_windows(tree, items, firsts, weights, counts)
    return total


@lean_kernel
def _add_windows(tree: Tree, items: Ints, firsts: Longs, weights: Longs, counts: Longs) -> None:
    """Each window lies within the one before, and the first has every session."""
    for place, item in enumerate(items):
        sessions = sessions_with(tree, item)
        for window, weight in enumerate(weights):
            if not len(sessions) or sessions[-1] < firsts[window]:
                break
            if window:
                sessions = sessions[bisect(sessions, firsts[window]) :]
            counts[place] += weight * len(sessions)
