"""A rough score for every item that has votes, and the few that deserve a closer look."""

from typing import NamedTuple

import numpy as np

from foretree.jit import Floats, Ints, Longs, kernel, lean_kernel
from foretree.scorers.blend.table import KINDS, UNIT, Votes
from foretree.scorers.blend.voting import TRAIL_LENGTH, trail_of

SHORTLIST = 64
SLACK = 8
"""A shortlist that is this much short of full will do."""
HEAD_STARTS = 2 * 0.8 ** np.arange(TRAIL_LENGTH)
"""Added to the rough scores of the query's own items, which are likely even with no votes."""
LOWEST_BAR, HIGHEST_BAR = 1e-5, KINDS + 2.0
BISECTIONS = 12


class Shortlist(NamedTuple):
    rows: Longs
    """Rows of the votes, in order, so the query's last item comes first."""
    items: Ints
    totals: Floats
    """Of each kind, how many whole votes were cast."""
    rough: Floats
    """For every row of the votes."""
    bar: float
    """The shortlist is the rows whose rough score is above this."""


@kernel
def shortlist(query: Ints, votes: Votes) -> Shortlist:
    """Draw it up for a query that is not empty."""
    totals, rough = np.empty(KINDS), np.zeros(len(votes.items))
    _add_shares(votes.amounts, totals, rough)
    distinct = 0
    for item in trail_of(query):
        if distinct < len(rough) and item == votes.items[distinct]:
            rough[distinct] += HEAD_STARTS[distinct]
            distinct += 1
    bar = _bar(rough)
    rows, items, size = np.empty(SHORTLIST + 1, np.int64), np.empty(SHORTLIST + 1, np.int32), 0
    for row in range(len(rough)):
        rows[size], items[size] = row, votes.items[row]
        size += rough[row] > bar
    return Shortlist(rows[:size], items[:size], totals, rough, bar)


@lean_kernel
def _add_shares(amounts: Longs, totals: Floats, rough: Floats) -> None:
    for kind in range(KINDS):
        total = 0
        for row in range(len(amounts)):
            total += amounts[row, kind]
        totals[kind], worth = total / UNIT, 1 / (total + UNIT)
        for row in range(len(amounts)):
            rough[row] += amounts[row, kind] * worth


@lean_kernel
def _bar(rough: Floats) -> float:
    """A low bar that at most `SHORTLIST` scores clear. Unlike a sort, it has no ties to break."""
    low, high = LOWEST_BAR, HIGHEST_BAR
    for _ in range(BISECTIONS):
        middle, above = np.sqrt(low * high), 0
        for row in range(len(rough)):
            above += rough[row] > middle
        if min(len(rough), SHORTLIST - SLACK) <= above <= SHORTLIST:
            return middle
        low, high = (middle, high) if above > SHORTLIST else (low, middle)
    return high
