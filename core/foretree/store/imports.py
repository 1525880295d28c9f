"""Recognises an imported session that a shard holds already."""

from typing import Any

from foretree.kernels.jit import Flags, Ints, Rows, lean_kernel
from foretree.limits import LATE_SECONDS
from foretree.store.editing import Tables
from foretree.store.groups import join, newest, older
from foretree.store.lookup import ABSENT, SEGMENT_SESSIONS
from foretree.store.tree import Tree, items_of

SESSIONS_COMPARED = 256
"""How many of a visitor's sessions an imported one is compared with, if its key is new."""
LINKED = 1 << 40
"""Added to a segment's revision for a new link, which no scorer needs to hear of."""


@lean_kernel
def is_repeat(tree: Tree, tables: Tables, record: Any, cells: Ints) -> bool:
    """Whether the session is stored. If the record names an account that it lacks, it gets that."""
    session = newest(tables.imports, record.origin)
    if session == ABSENT and record.time > 0:
        session = _learned_live(tree, tables, record, cells)
    if session != ABSENT and record.user and not tables.accounts.keys[session]:
        join(tables.accounts, session, record.user)
        tree.lookup.revisions[session // SEGMENT_SESSIONS] += LINKED
    return session != ABSENT


@lean_kernel
def mark_repeats(tree: Tree, tables: Tables, cells: Ints, records: Rows, repeats: Flags) -> None:
    start = 0
    for number, record in enumerate(records):
        if record.origin and is_repeat(tree, tables, record, cells[start : start + record.length]):
            repeats[number] = True
        start += record.length


@lean_kernel
def _learned_live(tree: Tree, tables: Tables, record: Any, cells: Ints) -> int:
    """The visitor's session with that start and those cells, among those with no import key."""
    session = newest(tables.visitors, record.visitor)
    for _ in range(SESSIONS_COMPARED):
        if session == ABSENT:
            break
        row = tree.lookup.rows[session]
        if row.time + LATE_SECONDS < record.time and session >= tree.lookup.meter[0].in_order:
            break
        is_candidate = row.time == int(record.time) and not tables.imports.keys[session]
        if is_candidate and _are_equal(items_of(tree, session), cells):
            return session
        session = older(tables.visitors, session)
    return ABSENT


@lean_kernel
def _are_equal(cells: Ints, others: Ints) -> bool:
    if len(cells) != len(others):
        return False
    for place, cell in enumerate(cells):  # noqa: SIM110
        if cell != others[place]:
            return False
    return True
