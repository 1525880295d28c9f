"""Reading stored sessions around one of their items, and asking for them ahead of time."""

import numpy as np

from foretree.jit import Ints, inlined, lean_kernel
from foretree.scorers.prefetch import prefetch
from foretree.store.tree import Tree, items_of

REACH = 6
"""How many items on either side of its centre a window has, where the session allows."""
WINDOW = 2 * REACH + 1
SKIPS_PER_READ = 16
"""Passing over this many items on the way to the centre costs as much as reading one."""


@inlined
def window_in(tree: Tree, session: int, item: int) -> tuple[Ints, int, int]:
    """The window around an item's last occurrence, its place in that, and the cost in reads."""
    items = items_of(tree, session)
    position = len(items) - 1
    while items[np.uint64(position)] != item:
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
