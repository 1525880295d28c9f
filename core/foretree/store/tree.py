"""One Compact Prediction Tree: the trie, the lookup table and the inverted index, kept in step."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba.typed import List

from foretree.kernels.jit import Ints, inlined, kernel, lean_kernel
from foretree.store import index, lookup, trie
from foretree.store.index import Index, post, postings, unpost
from foretree.store.lookup import Lookup, set_length
from foretree.store.trie import Trie


class Tree(NamedTuple):
    trie: Trie
    lookup: Lookup
    inverted: Index


Forest = Sequence[Tree]
"""The trees of several shards, as a kernel takes them."""


def empty_tree() -> Tree:
    return Tree(trie.empty_trie(), lookup.empty_lookup(), index.empty_index())


def forest_of(trees: Sequence[Tree]) -> Forest:
    # Called from Python, a typed list's methods would be compiled anew in each process.
    first, *others = trees or [empty_tree()]
    forest = _listed(first)
    for tree in others:
        _enlist(forest, tree)
    return forest


def grown(tree: Tree) -> Tree:
    """The tree with more room in the structure that made `append` fail."""
    if not trie.has_room(tree.trie):
        return tree._replace(trie=trie.grown(tree.trie))
    if not lookup.has_room(tree.lookup):
        return tree._replace(lookup=lookup.grown(tree.lookup))
    return tree._replace(inverted=index.packed(tree.inverted))


def compacted(tree: Tree) -> Tree:
    """A copy with every live session in its trie, and no trace of those that were removed."""
    meter = tree.lookup.meter[0]
    new_trie, new_lookup = (
        trie.empty_trie(meter.events, meter.sessions),
        lookup.trimmed(tree.lookup),
    )
    _replant(tree.trie, new_trie, new_lookup)
    shift = new_lookup.meter[0].dropped - meter.dropped
    return Tree(new_trie, new_lookup, index.packed(tree.inverted, shift))


@inlined
def items_of(tree: Tree, session: int) -> Ints:
    row = tree.lookup.rows[session]
    return tree.trie.items[row.start : row.start + row.length]


@inlined
def sessions_with(tree: Tree, item: int) -> Ints:
    """The live sessions that hold `item`, oldest first. Any id that is not negative will do."""
    return postings(tree.inverted, item)


@inlined
def count_of(tree: Tree, item: int) -> int:
    """How often `item` occurs."""
    return tree.inverted.entries[item].events if item < len(tree.inverted.entries) else 0


@lean_kernel
def append(tree: Tree, session: int, items: Ints) -> bool:
    """Add items to a live session, or to the next new one. False if the tree must grow first."""
    if not (trie.has_room(tree.trie) and lookup.has_room(tree.lookup)):
        return False
    # Posting comes first because it can fail halfway, and posting again does no harm.
    for item in items:
        if not post(tree.inverted, item, session):
            return False
    for item in items:
        tree.inverted.entries[item].events += 1
    row = tree.lookup.rows[session]
    length = row.length + len(items)
    if row.length == 0:
        row.start = trie.insert(tree.trie, items)
    else:
        if row.room < len(items):
            row.start = trie.add_run(tree.trie, items_of(tree, session), 2 * length)
            row.room = 2 * length - row.length
        trie.write(tree.trie, row.start + row.length, items)
        row.room -= len(items)
    set_length(tree.lookup, session, length)
    for item in items_of(tree, session):
        tree.inverted.entries[item].revision += 1
    return True


@lean_kernel
def remove(tree: Tree, session: int) -> None:
    """Take a session out of every answer. Its cells stay in the trie until compaction."""
    for item in items_of(tree, session):
        tree.inverted.entries[item].events -= 1
        tree.inverted.entries[item].revision += 1
        unpost(tree.inverted, item, session)
    row = tree.lookup.rows[session]
    row.start = row.room = row.visitor = row.time = 0
    set_length(tree.lookup, session, 0)


@kernel
def gather(tree: Tree, first: int, end: int) -> Ints:
    """The items of sessions `first` to `end`, end to end."""
    events = 0
    for session in range(first, end):
        events += tree.lookup.rows[session].length
    items, filled = np.empty(events, np.int32), 0
    for session in range(first, end):
        for item in items_of(tree, session):
            items[filled] = item
            filled += 1
    return items


@lean_kernel
def _replant(old_trie: Trie, new_trie: Trie, table: Lookup) -> None:
    for row in table.rows[: table.meter[0].end]:
        row.start = trie.insert(new_trie, old_trie.items[row.start : row.start + row.length])
        row.room = 0


@kernel
def _listed(tree: Tree) -> list[Tree]:
    forest = List()
    forest.append(tree)
    return forest


@kernel
def _enlist(forest: list[Tree], tree: Tree) -> None:
    forest.append(tree)
