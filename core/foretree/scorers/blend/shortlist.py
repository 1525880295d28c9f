"""A rough score for every item that has votes, and the few that deserve a closer look."""

from typing import NamedTuple

import numpy as np

from foretree.kernels.jit import Floats, Ints, Longs, kernel, lean_kernel
from foretree.scorers.blend.table import KINDS, RELATED, UNIT, Votes
from foretree.scorers.blend.voting import TRAIL_LENGTH, trail_of

SHORTLIST = 64
FULL_ENOUGH = 0.85
WORTH = np.where(np.arange(KINDS) == RELATED, 3.0, 1.0)
"""Of a share of each vote. `RELATED` stands alone, where the other votes echo one another."""
HEAD_STARTS = 2 * 0.8 ** np.arange(TRAIL_LENGTH)
"""Added to the rough scores of the query's own items, which are likely even with no votes."""
LOWEST_BAR, HIGHEST_BAR = 1e-5, WORTH.sum() + HEAD_STARTS[0]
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
    totals, rough = rough_scores(votes.amounts)
    for row in range(count_own(query, votes.items)):
        rough[row] += HEAD_STARTS[row]
    bar = bar_for(rough, SHORTLIST)
    rows, items, size = np.empty(SHORTLIST + 1, np.int64), np.empty(SHORTLIST + 1, np.int32), 0
    for row in range(len(rough)):
        rows[size], items[size] = row, votes.items[row]
        size += rough[row] > bar
    return Shortlist(rows[:size], items[:size], totals, rough, bar)


@kernel
def rough_scores(amounts: Longs) -> tuple[Floats, Floats]:
    """The total of each kind of vote, and each row's summed shares of them."""
    totals, rough = np.empty(KINDS), np.zeros(len(amounts))
    for kind in range(KINDS):
        total = 0
        for row in range(len(amounts)):
            total += amounts[row, kind]
        totals[kind], worth = total / UNIT, WORTH[kind] / (total + UNIT)
        if total:
            for row in range(len(amounts)):
                rough[row] += amounts[row, kind] * worth
    return totals, rough


@lean_kernel
def count_own(query: Ints, items: Ints) -> int:
    """How many of the first rows are the query's own items."""
    own = 0
    for item in trail_of(query):
        own += own < len(items) and item == items[own]
    return own


@lean_kernel
def bar_for(scores: Floats, most: int) -> float:
    """A low bar that at most `most` scores clear. Unlike a sort, it has no ties to break."""
    low, high = LOWEST_BAR, HIGHEST_BAR
    for _ in range(BISECTIONS):
        middle, above = np.sqrt(low * high), 0
        for row in range(len(scores)):
            above += scores[row] > middle
        if min(len(scores), FULL_ENOUGH * most) <= above <= most:
            return middle
        low, high = (middle, high) if above > most else (low, middle)
    return high
