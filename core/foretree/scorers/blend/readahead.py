"""Asking for sessions before they are read, so that the waits for memory overlap."""

import numpy as np

from foretree.jit import Ints, lean_kernel
from foretree.scorers.prefetch import prefetch
from foretree.store.tree import Tree, items_of


@lean_kernel
def prefetch_newest(tree: Tree, sessions: Ints, count: int) -> None:
    for place in range(len(sessions) - 1, max(0, len(sessions) - count) - 1, -1):
        items = items_of(tree, sessions[np.uint64(place)])
        prefetch(items)
        prefetch(items[-1:])
