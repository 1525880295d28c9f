"""Reading stored sessions around one of their items, and asking for them ahead of time."""

import numpy as np

from foretree.kernels.cache_hints import prefetch
from foretree.kernels.jit import Ints, inlined, lean_kernel
from foretree.store.cells import item_of
from foretree.store.tree import Tree, items_of, sessions_with

REACH = 6
"""How many items on either side of its centre a window has, where the session allows."""
WINDOW = 2 * REACH + 1
SKIPS_PER_READ = 16
"""Passing over this many items on the way to the centre costs as much as reading one."""
PROBE, QUORUM, LEAP = 16, 4, 4


@lean_kernel
def count_waiting(tree: Tree, item: int, budget: int) -> int:
    """How many of the newest sessions that hold `item` to pass over, for a reader's `budget`.

    On a busy page they are all visitors who are still reading it. So the reader leaps further back
    until `QUORUM` of a `PROBE` of sessions went on. If that never happens, it is where visits end.
    """
    sessions, waiting = sessions_with(tree, item), 0
    while waiting + max(budget, PROBE) <= len(sessions):
        end, went_on = len(sessions) - waiting - max(0, budget - PROBE) // 2, 0
        for session in sessions[end - PROBE : end]:
            went_on += item_of(items_of(tree, session)[-1]) != item
        if went_on >= QUORUM:
            return waiting
        waiting = max(budget, PROBE, LEAP * waiting)
    return 0


@inlined
def window_in(tree: Tree, session: int, item: int) -> tuple[Ints, int, int]:
    """The window around an item's last occurrence, its place in that, and the cost in reads."""
    items = items_of(tree, session)
    position = len(items) - 1
    while item_of(items[np.uint64(position)]) != item:
        position -= 1
    first = max(0, position - REACH)
    window = items[first : position + REACH + 1]
    return window, position - first, len(window) + (len(items) - position) // SKIPS_PER_READ


@lean_kernel
def prefetch_newest(tree: Tree, sessions: Ints, count: int) -> None:
    """Start loading sessions that are about to be read, so that the waits for memory overlap."""
    for place in range(len(sessions) - 1, max(0, len(sessions) - count) - 1, -1):
        items = items_of(tree, sessions[np.uint64(place)])
        prefetch(items)
        prefetch(items[-1:])
