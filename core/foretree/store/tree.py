"""One Compact Prediction Tree, as scorers read it: the trie, the lookup table and the index."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba.typed import List

from foretree.kernels.jit import Ints, Longs, inlined, kernel
from foretree.store import index, lookup, trie
from foretree.store.cells import ITEM_MASK
from foretree.store.index import Index, postings
from foretree.store.lookup import Lookup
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


@inlined
def items_of(tree: Tree, session: int) -> Ints:
    """The session's cells. `cells.item_of` and `cells.action_of` take one apart."""
    row = tree.lookup.rows[session]
    return tree.trie.items[row.start : row.start + row.length]


@inlined
def sessions_with(tree: Tree, item: int) -> Ints:
    """The live sessions that hold `item`, oldest first. Any id that is not negative will do.

    Of one visitor's sessions, only the newest few are listed: see `influence`.
    """
    return postings(tree.inverted, item)


@inlined
def count_of(tree: Tree, item: int) -> int:
    """How often `item` occurs in the sessions that `sessions_with` lists."""
    return tree.inverted.entries[item].events if item < len(tree.inverted.entries) else 0


def gather(tree: Tree, first: int, end: int) -> Ints:
    """The item ids of sessions `first` to `end`, end to end."""
    return cells_of(tree, np.arange(first, end)) & ITEM_MASK


@kernel
def cells_of(tree: Tree, sessions: Longs) -> Ints:
    """The cells of some sessions, end to end."""
    events = 0
    for session in sessions:
        events += tree.lookup.rows[session].length
    cells, filled = np.empty(events, np.int32), 0
    for session in sessions:
        for cell in items_of(tree, session):
            cells[filled] = cell
            filled += 1
    return cells


@kernel
def _listed(tree: Tree) -> list[Tree]:
    forest = List()
    forest.append(tree)
    return forest


@kernel
def _enlist(forest: list[Tree], tree: Tree) -> None:
    forest.append(tree)
