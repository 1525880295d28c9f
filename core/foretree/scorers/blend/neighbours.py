"""Votes for what was seen around the query's items, weighed by how like the query it was there.

Each of the query's latest distinct items is an anchor. It is known by its row in the table.
"""

from math import ceil, sqrt

import numpy as np

from foretree.jit import Floats, Ints, inlined, lean_kernel
from foretree.scorers.blend.table import (
    EARLIER,
    IN_CONTEXT,
    LATER,
    NEARBY,
    TOGETHER,
    Table,
    cast,
    note_voter,
    row_of,
)
from foretree.store.tree import Tree, items_of, sessions_with

READS = (500, 200, 150, 100, 100, 50, 50, 50)
"""How many items are read around each anchor, in the newest sessions that hold it."""
REACH = 6
"""How many items on either side of an anchor are in its window."""
WINDOW = 2 * REACH + 1
SKIPS_PER_READ = 16
"""Passing over this many items on the way to an anchor costs as much as reading one."""

CLOSENESS = 1 / np.maximum(1, np.abs(np.arange(-REACH, REACH + 1)))
CONTEXT_GAIN = 2.8


@lean_kernel
def vote_on_neighbours(
    table: Table, tree: Tree, weights: Floats, share: float, scratch: Ints
) -> None:
    """Cast one shard's votes. `weights` are those of the query's distinct items, by row."""
    context = weights[1 : REACH + 1].sum()
    for anchor in range(min(len(weights), len(READS))):
        item, budget = table.items[anchor], ceil(READS[anchor] * share)
        for session in sessions_with(tree, item)[::-1]:
            items = items_of(tree, session)
            position = _last_position(items, item)
            first = max(0, position - REACH)
            rows = scratch[: min(len(items), position + REACH + 1) - first]
            for place in range(len(rows)):
                rows[place] = row_of(table, items[np.uint64(first + place)])
            _vote_on_window(table, rows, position - first, weights, context)
            note_voter(table, session)
            budget -= len(rows) + (len(items) - position) // SKIPS_PER_READ
            if budget <= 0:
                break


@inlined
def _vote_on_window(table: Table, rows: Ints, centre: int, weights: Floats, context: float) -> None:
    anchor = rows[centre]
    before, overall = _likeness(rows, centre, weights)
    together = overall * overall / sqrt(len(rows))
    fit = min(1.0, before / context) if context else 0.5 * (centre == 0)
    in_context = (1 + CONTEXT_GAIN * fit) ** 3
    for place, row in enumerate(rows):
        gap = place - centre
        closeness = CLOSENESS[np.uint64(gap + REACH)]
        cast(table, row, TOGETHER, together * (gap != 0))
        if anchor:
            cast(table, row, NEARBY, weights[anchor] * closeness * (gap != 0))
        else:
            cast(table, row, IN_CONTEXT, in_context * (gap == 1))
            cast(table, row, LATER, in_context * closeness * (gap > 1))
            cast(table, row, EARLIER, closeness * (gap < 0))


@inlined
def _likeness(rows: Ints, centre: int, weights: Floats) -> tuple[float, float]:
    """The weight of the query's items in a window: before its centre, and in all of it."""
    before, overall, counted = 0.0, 0.0, 0
    for place, row in enumerate(rows):
        if row < len(weights) and not counted >> row & 1:
            counted |= 1 << row
            overall += weights[row]
            before += weights[row] * (place < centre and row > 0)
    return before, overall


@inlined
def _last_position(items: Ints, item: int) -> int:
    position = len(items) - 1
    while items[np.uint64(position)] != item:
        position -= 1
    return position
