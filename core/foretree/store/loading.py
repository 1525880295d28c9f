"""Builds the index of sessions that are all at hand, so that it is laid out only once."""

import numpy as np

from foretree.kernels.arrays import row_type, zeros
from foretree.kernels.jit import Flags, Ints, Rows, lean_kernel
from foretree.store import index, influence
from foretree.store.cells import item_of
from foretree.store.groups import Groups
from foretree.store.index import ENTRY
from foretree.store.tree import Tree, items_of

CURSOR = row_type(sessions="i4", next_session="i4", events="i4")
"""Half the size of an index entry, so that twice as many stay in the processor's cache."""


def indexed(tree: Tree, visitors: Groups, name_sizes: Ints) -> Tree:
    """The tree with a new index of all its sessions. `name_sizes` covers every item id."""
    unposted = influence.unposted_events(tree, visitors, len(name_sizes))
    cursors, entries = zeros(len(name_sizes), CURSOR), zeros(len(name_sizes), ENTRY)
    _count(tree, unposted, cursors)
    entries["sessions"], entries["events"] = cursors["sessions"], cursors["events"]
    inverted = index.laid_out(entries, name_sizes[cursors["events"] > 0].sum(), False)
    cursors["sessions"], cursors["next_session"] = inverted.entries["start"], 0
    _fill(tree, unposted, cursors, inverted.pool)
    return tree._replace(inverted=inverted)


@lean_kernel
def _count(tree: Tree, unposted: Flags, cursors: Rows) -> None:
    event = np.uint64(0)
    for session in range(tree.lookup.meter[0].oldest, tree.lookup.meter[0].end):
        for cell in items_of(tree, session):
            if not unposted[event]:
                cursor = cursors[item_of(cell)]
                cursor.events += 1
                cursor.sessions += cursor.next_session <= session
                cursor.next_session = session + 1
            event += np.uint64(1)


@lean_kernel
def _fill(tree: Tree, unposted: Flags, cursors: Rows, pool: Ints) -> None:
    """Each cursor's `sessions` begins as the start of the item's slice."""
    event = np.uint64(0)
    for session in range(tree.lookup.meter[0].oldest, tree.lookup.meter[0].end):
        for cell in items_of(tree, session):
            if not unposted[event]:
                # No branch and no read of the pool, so that the cache misses overlap. An item that
                # is repeated writes to the next place, which is spare or is written again.
                cursor = cursors[item_of(cell)]
                pool[np.uint32(cursor.sessions)] = session
                cursor.sessions += cursor.next_session <= session
                cursor.next_session = session + 1
            event += np.uint64(1)
