"""Copies of a shard's arrays: larger, compacted or sorted.

None of this changes the original, so predictions go on reading that until the copy is ready.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from foretree.kernels.arrays import zeros
from foretree.kernels.jit import Ints, Longs, lean_kernel
from foretree.store import index, late, loading, trie
from foretree.store.editing import Tables, tables_of
from foretree.store.lookup import SEGMENT_SESSIONS, Lookup, empty_lookup
from foretree.store.tree import Tree
from foretree.store.trie import Trie


def grown(tree: Tree, tables: Tables, is_late: bool) -> tuple[Tree, Tables]:
    """More room in the structure that has run out, for a new session that is late or not."""
    meter = tree.lookup.meter[0]
    if not trie.has_room(tree.trie):
        return tree._replace(trie=trie.grown(tree.trie)), tables
    if is_late and meter.oldest == 0:
        return _moved(tree, tables, -_segments_below(meter.sessions))
    if meter.end == len(tree.lookup.rows) or not late.has_room(tables.late):
        return _moved(tree, tables, 0)
    return tree._replace(inverted=index.packed(tree.inverted)), tables


def compacted(tree: Tree, tables: Tables) -> tuple[Tree, Tables]:
    """Every live session in a fresh trie, and no trace of those that were removed."""
    meter = tree.lookup.meter[0]
    copy, tables = _moved(tree, tables, meter.oldest // SEGMENT_SESSIONS)
    if copy.inverted is tree.inverted:
        copy = copy._replace(inverted=index.packed(tree.inverted))
    copy = copy._replace(trie=trie.empty_trie(meter.events, meter.sessions))
    _replant(tree.trie, copy.trie, copy.lookup)
    return copy, tables


def reordered(tree: Tree, tables: Tables, order: Longs, name_sizes: Ints) -> tuple[Tree, Tables]:
    """The live sessions numbered anew in that order, none of them late."""
    first = _segments_below(len(order)) * SEGMENT_SESSIONS
    lookup, end = _lookup_for(tree.lookup, first, first + len(order)), first + len(order)
    meter = lookup.meter[0]
    meter.oldest, meter.in_order, meter.end, meter.dropped = first, first, end, -first
    meter.changes += 1
    lookup.revisions[:] = meter.changes
    tables = _fill_rows(lookup, tree.lookup, tables, order)
    return loading.indexed(tree._replace(lookup=lookup), tables.visitors, name_sizes), tables


def _moved(tree: Tree, tables: Tables, segments: int) -> tuple[Tree, Tables]:
    """A lookup table with fresh room, whose rows lie lower by that many segments."""
    old, shift = tree.lookup.meter[0], segments * SEGMENT_SESSIONS
    lookup = _lookup_for(tree.lookup, old.oldest - shift, old.end - shift)
    meter = lookup.meter[0]
    meter.oldest, meter.in_order = old.oldest - shift, old.in_order - shift
    meter.end, meter.dropped = old.end - shift, old.dropped + shift
    revisions = tree.lookup.revisions[max(0, segments) :][: len(lookup.revisions)]
    target = lookup.revisions[max(0, -segments) :]
    target[: len(revisions)] = revisions[: len(target)]
    tables = _fill_rows(lookup, tree.lookup, tables, slice(old.oldest, old.end))
    inverted = index.packed(tree.inverted, shift) if shift else tree.inverted
    return Tree(tree.trie, lookup, inverted), tables


def _segments_below(sessions: int) -> int:
    """The room to leave for late sessions. Rows take no memory until they are written."""
    return sessions // 2 // SEGMENT_SESSIONS + 1


def _lookup_for(old: Lookup, first: int, end: int) -> Lookup:
    lookup = empty_lookup((end + (end - first) // 2) // SEGMENT_SESSIONS + 1)
    return lookup._replace(meter=old.meter.copy())


def _fill_rows(lookup: Lookup, old: Lookup, tables: Tables, taken: slice | Longs) -> Tables:
    """Copy the `taken` rows to where the meter of `lookup` says, and build their tables."""
    live = slice(lookup.meter[0].oldest, lookup.meter[0].end)
    _as_bytes(lookup.rows)[live] = _as_bytes(old.rows)[taken]
    accounts, imports = (zeros(len(lookup.rows), np.uint64) for _ in range(2))
    for column, keys in (accounts, tables.accounts.keys), (imports, tables.imports.keys):
        if keys.any():  # Even zeros take memory once they are written.
            column[live] = keys[taken]
    return tables_of(lookup, accounts, imports)


def _as_bytes(rows: NDArray[Any]) -> NDArray[np.void]:
    """numpy copies these whole and without the GIL, and rows field by field."""
    return rows.view(f"V{rows.itemsize}")


@lean_kernel
def _replant(old_trie: Trie, new_trie: Trie, table: Lookup) -> None:
    for row in table.rows[table.meter[0].oldest : table.meter[0].end]:
        row.start = trie.insert(new_trie, old_trie.items[row.start : row.start + row.length])
        row.room = 0
