"""Builds a tree from stored sessions. With all of them at hand, the index is laid out only once."""

import numpy as np

from foretree.kernels.arrays import zeros
from foretree.kernels.jit import Ints, Rows, lean_kernel
from foretree.store import index, trie
from foretree.store.index import ENTRY, Index
from foretree.store.lookup import SEGMENT_SESSIONS, SESSION, Lookup, empty_lookup, set_length
from foretree.store.tree import Tree, items_of


def tree_for(events: int, sessions: int, segments: int) -> Tree:
    """An empty tree that `plant` can put that much into."""
    rows, revisions = zeros(segments * SEGMENT_SESSIONS, SESSION), zeros(segments, np.int64)
    lookup = Lookup(rows, revisions, empty_lookup().meter)
    return Tree(trie.empty_trie(events, sessions), lookup, index.empty_index())


@lean_kernel
def plant(tree: Tree, items: Ints, records: Rows) -> None:
    """Add whole sessions to the trie and the lookup table. One of length 0 keeps its number."""
    start = 0
    for record in records:
        session = tree.lookup.meter[0].end
        row = tree.lookup.rows[session]
        row.start = trie.insert(tree.trie, items[start : start + record.length])
        row.visitor, row.time = record.visitor, record.time
        set_length(tree.lookup, session, record.length)
        start += record.length


def indexed(tree: Tree, vocabulary_size: int) -> Tree:
    """The tree with an index of all that was planted."""
    entries = zeros(vocabulary_size, ENTRY)
    _count(tree, entries)
    inverted = index.laid_out(entries)
    _fill(tree, inverted, zeros(vocabulary_size, np.int32))
    return tree._replace(inverted=inverted)


@lean_kernel
def _count(tree: Tree, entries: Rows) -> None:
    for session in range(tree.lookup.meter[0].end):
        for item in items_of(tree, session):
            # Until it is laid out, an entry's `start` is one past the last session that it counted.
            entry = entries[item]
            entry.events += 1
            entry.sessions += entry.start <= session
            entry.start = session + 1


@lean_kernel
def _fill(tree: Tree, inverted: Index, latest: Ints) -> None:
    for entry in inverted.entries:
        entry.sessions = 0
    for session in range(tree.lookup.meter[0].end):
        for item in items_of(tree, session):
            # No branch and no read of the pool, so that the cache misses overlap.
            entry = inverted.entries[item]
            inverted.pool[entry.start + entry.sessions] = session
            entry.sessions += latest[item] <= session
            latest[item] = session + 1
