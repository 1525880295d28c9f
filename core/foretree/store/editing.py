"""Adds and removes sessions, and keeps the tree and its side tables in step."""

from typing import NamedTuple

from foretree.kernels.jit import Hashes, Ints, Longs, inlined, lean_kernel
from foretree.store import influence, late, trie
from foretree.store.cells import item_of
from foretree.store.groups import Groups, grouped, leave
from foretree.store.index import is_posted, post, reserve, unpost
from foretree.store.lookup import Lookup, set_length
from foretree.store.tree import Tree, items_of


class Tables(NamedTuple):
    """The other ways to find a tree's sessions. Scorers need none of them."""

    visitors: Groups
    accounts: Groups
    imports: Groups
    """Keyed by a record's `origin`, which recognises a session that is imported again."""
    late: Longs


def tables_of(lookup: Lookup, accounts: Hashes, imports: Hashes) -> Tables:
    """Both columns have a key, or 0, for each row of `lookup`."""
    meter, columns = lookup.meter[0], (lookup.rows["visitor"], accounts, imports)
    visitors, by_account, by_import = (grouped(keys, meter.oldest, meter.end) for keys in columns)
    return Tables(visitors, by_account, by_import, late.heap_of(lookup))


@inlined
def make_room(tree: Tree, session: int, cells: Ints) -> bool:
    """Prepare for `append`. False if the tree must grow first."""
    if not (trie.has_room(tree.trie) and 0 <= session < len(tree.lookup.rows)):
        return False
    is_late, fits = session < tree.lookup.meter[0].in_order, True
    for cell in cells:
        fits &= reserve(tree.inverted, item_of(cell), is_late)
    return fits


@inlined
def append(tree: Tree, visitors: Groups, name_sizes: Ints, session: int, cells: Ints) -> None:
    """Add cells to a live session, or to a new one that has joined its visitor's group."""
    row = tree.lookup.rows[session]
    is_limited = row.visitor != 0 and influence.has_many_sessions(visitors, session)
    for cell in cells:
        item = item_of(cell)
        entry = tree.inverted.entries[item]
        if entry.events == 0:
            tree.inverted.meter[0].name_bytes += name_sizes[item]
        if not is_limited or influence.admit(tree, visitors, session, item):
            post(tree.inverted, item, session)
            entry.events += 1
        entry.revision += 1
    if row.length == 0:
        row.start = trie.insert(tree.trie, cells)
    else:
        _extend(tree, session, cells)
    set_length(tree.lookup, session, row.length + len(cells))


@lean_kernel
def remove(tree: Tree, tables: Tables, name_sizes: Ints, session: int) -> None:
    """Take a session out of every answer. Its cells stay in the trie until compaction."""
    row, cells = tree.lookup.rows[session], items_of(tree, session)
    is_limited = row.visitor != 0 and influence.has_many_sessions(tables.visitors, session)
    for cell in cells:
        entry = tree.inverted.entries[item_of(cell)]
        entry.events -= not is_limited or is_posted(tree.inverted, item_of(cell), session)
        entry.revision += 1
    for cell in cells:
        item = item_of(cell)
        if unpost(tree.inverted, item, session):
            if is_limited:
                influence.hand_down(tree, tables.visitors, session, item)
            if tree.inverted.entries[item].events == 0:
                tree.inverted.meter[0].name_bytes -= name_sizes[item]
    if row.visitor:
        leave(tables.visitors, session)
    if tables.accounts.keys[session]:
        leave(tables.accounts, session)
    if tables.imports.keys[session]:
        leave(tables.imports, session)
    row.start = row.room = row.time = 0
    set_length(tree.lookup, session, 0)


@lean_kernel
def _extend(tree: Tree, session: int, cells: Ints) -> None:
    row = tree.lookup.rows[session]
    for cell in items_of(tree, session):
        tree.inverted.entries[item_of(cell)].revision += 1
    if row.room < len(cells):
        capacity = 2 * (row.length + len(cells))
        row.start = trie.add_run(tree.trie, items_of(tree, session), capacity)
        row.room = capacity - row.length
    trie.write(tree.trie, row.start + row.length, cells)
    row.room -= len(cells)
