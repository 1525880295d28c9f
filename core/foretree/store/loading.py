"""Builds a tree from sessions that are all at hand, so that the index is laid out only once."""

from foretree.kernels.arrays import zeros
from foretree.kernels.jit import Flags, Ints, Rows, lean_kernel
from foretree.store import index, influence, trie
from foretree.store.cells import item_of
from foretree.store.groups import Groups
from foretree.store.index import ENTRY, Index
from foretree.store.tree import Tree, items_of
from foretree.store.trie import Trie


@lean_kernel
def plant(into: Trie, rows: Rows, cells: Ints) -> None:
    """Put sessions into the trie, and note their places in their rows, which have their lengths."""
    start = 0
    for row in rows:
        row.start = trie.insert(into, cells[start : start + row.length])
        start += row.length


def indexed(tree: Tree, visitors: Groups, name_sizes: Ints) -> Tree:
    """The tree with a new index of all its sessions. `name_sizes` covers every item id."""
    unposted = influence.unposted_events(tree, visitors, len(name_sizes))
    entries = zeros(len(name_sizes), ENTRY)
    _count(tree, unposted, entries)
    inverted = index.laid_out(entries, name_sizes[entries["events"] > 0].sum(), False)
    _fill(tree, unposted, inverted)
    return tree._replace(inverted=inverted)


@lean_kernel
def _count(tree: Tree, unposted: Flags, entries: Rows) -> None:
    event = 0
    for session in range(tree.lookup.meter[0].oldest, tree.lookup.meter[0].end):
        for cell in items_of(tree, session):
            if not unposted[event]:
                # For now, `start` is one past the last session that the entry has counted.
                entry = entries[item_of(cell)]
                entry.events += 1
                entry.sessions += entry.start <= session
                entry.start = session + 1
            event += 1


@lean_kernel
def _fill(tree: Tree, unposted: Flags, inverted: Index) -> None:
    for entry in inverted.entries:
        if entry.sessions:
            entry.sessions = 0
    event = 0
    for session in range(tree.lookup.meter[0].oldest, tree.lookup.meter[0].end):
        for cell in items_of(tree, session):
            if not unposted[event]:
                # `revision` tells the last session posted, so that the pool is never read and
                # its cache misses overlap.
                entry = inverted.entries[item_of(cell)]
                inverted.pool[entry.start + entry.sessions] = session
                entry.sessions += entry.revision <= session
                entry.revision = session + 1
            event += 1
