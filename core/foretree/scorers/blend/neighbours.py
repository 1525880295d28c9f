"""Votes for what was seen around the query's items, weighed by how like the query it was there.

Each of the query's latest distinct items is an anchor. It is known by its row in the table.
"""

from math import ceil, sqrt

import numpy as np

from foretree.kernels.jit import Floats, Ints, inlined, lean_kernel
from foretree.scorers.blend.table import (
    EARLIER,
    IN_CONTEXT,
    LATER,
    NEARBY,
    TOGETHER,
    UNIT,
    Table,
    cast,
    is_first,
    next_voter,
    row_of,
)
from foretree.scorers.blend.windows import REACH, prefetch_newest, window_in
from foretree.store.cells import item_of
from foretree.store.tree import Tree, sessions_with

READS = (400, 150, 100, 100, 50, 50, 50, 50)
"""How many items are read around each anchor, in the newest sessions that hold it."""

# By position in a window, with the anchor in the middle:
GAPS = np.arange(-REACH, REACH + 1)
CLOSENESS = UNIT * (GAPS != 0) / np.maximum(1, np.abs(GAPS))
KIND_AROUND_LAST = np.select([GAPS < 1, GAPS == 1], [EARLIER, IN_CONTEXT], LATER)

CONTEXT_GAIN = 2.8


@lean_kernel
def vote_on_neighbours(
    table: Table, tree: Tree, weights: Floats, share: float, waiting: int, rows: Ints
) -> None:
    """Cast one shard's votes. `weights` are the anchors', and `rows` is room for a window."""
    for anchor in range(1, len(weights)):
        likely = ceil(READS[anchor] * share / REACH)
        prefetch_newest(tree, sessions_with(tree, table.items[anchor]), likely)
    for anchor in range(len(weights)):
        item, budget = table.items[anchor], ceil(READS[anchor] * share)
        sessions = sessions_with(tree, item)
        unread = len(sessions) - (0 if anchor else waiting)
        while unread and budget > 0:
            unread -= 1
            window, centre, cost = window_in(tree, sessions[unread], item)
            for place in range(len(window)):
                rows[place] = row_of(table, item_of(window[place]))
            voter = next_voter(table)
            table.voters[voter] = sessions[unread]
            _vote_on_window(table, rows[: len(window)], centre, weights, voter)
            budget -= cost


@inlined
def _vote_on_window(table: Table, rows: Ints, centre: int, weights: Floats, voter: int) -> None:
    anchor = rows[centre]
    likeness, fit = _compare(rows, centre, weights)
    together = int(UNIT * likeness * likeness / sqrt(len(rows)))
    if anchor:
        before = after = weights[anchor]
    else:
        before, after = 1.0, (1 + CONTEXT_GAIN * fit) ** 3
    for place, row in enumerate(rows):
        position = np.uint64(place - centre + REACH)
        kind = NEARBY if anchor else KIND_AROUND_LAST[position]
        cast(table, row, kind, int(CLOSENESS[position] * (after if place > centre else before)))
        if place != centre:
            cast(table, row, TOGETHER, together * is_first(table, row, voter))


@inlined
def _compare(rows: Ints, centre: int, weights: Floats) -> tuple[float, float]:
    """The weight of the anchors in a window, and the share of the older ones before its centre."""
    within = before = 0  # Sets of rows, as bits.
    for place, row in enumerate(rows):
        within |= 1 << min(row, len(weights))
        before = within if place < centre else before
    likeness, fit, context = weights[0] * (within & 1), 0.0, 0.0
    for anchor in range(1, len(weights)):
        likeness += weights[anchor] * (within >> anchor & 1)
        fit += weights[anchor] * (before >> anchor & 1)
        context += weights[anchor]
    # All that is known of a query of one item is that its session began there.
    return likeness, fit / context if context else 0.5 * (centre == 0)
