"""What visitors did right after an item: which item they opened next, or whether they left.

Scores say only which item comes next if one does, so prefetching needs these counts as well.
"""

from math import ceil

import numpy as np

from foretree.kernels.jit import Ints, Longs, kernel, lean_kernel
from foretree.store.cells import item_of
from foretree.store.tree import Forest, items_of, sessions_with

SAMPLE = 512
"""Sessions read, evenly from all that hold the item, since the newest may only seem to end."""
LONGEST = 64
"""Only this many of a session's items are searched."""
MOST_VIEWS = 3
"""Only this many views count in one session, so that no visitor can outweigh the others."""
LANDING = -1
"""Stands for the item before a session's first."""

# The rows of the counts: all views of the item, those that like the query's were landings or
# were not, and those that came from the same item as the query's.
ALL_VIEWS, SAME_KIND, SAME_PREVIOUS = GROUPS = range(3)
# The columns: the session ended, or went to another item, or else to each of the candidates.
ENDED, ELSEWHERE, FIRST_CANDIDATE = range(3)

EVEN_CHANCE, PRIOR_VIEWS = 0.5, 4


@kernel
def count_steps(forest: Forest, previous: int, item: int, candidates: Ints, shards: int) -> Longs:
    """Some shards' part of the sample, of `shards` in all. A reload is no step."""
    counts = np.zeros((SAME_PREVIOUS + 1, FIRST_CANDIDATE + len(candidates)), np.int64)
    for tree in forest:
        sessions = sessions_with(tree, item)
        for session in sessions[:: 1 + len(sessions) // ceil(SAMPLE / shards)]:
            _count_session(items_of(tree, session), previous, item, candidates, counts)
    return counts


def chance_of_going_on(counts: Longs) -> float:
    """Visitors leave far more often from the page on which they landed, so landings count apart."""
    chance = EVEN_CHANCE
    for row in counts[: SAME_KIND + 1].tolist():
        chance = (sum(row) - row[ENDED] + PRIOR_VIEWS * chance) / (sum(row) + PRIOR_VIEWS)
    return chance


@lean_kernel
def _count_session(cells: Ints, previous: int, item: int, candidates: Ints, counts: Longs) -> None:
    before, views = LANDING, 0
    for place in range(min(len(cells), LONGEST)):
        current = item_of(cells[place])
        if current != item:
            before = current
            continue
        column = ENDED
        if place + 1 < len(cells):
            following = item_of(cells[place + 1])
            if following == item:
                continue
            column = _column_of(following, candidates)
        counts[ALL_VIEWS, column] += 1
        counts[SAME_KIND, column] += (before == LANDING) == (previous == LANDING)
        counts[SAME_PREVIOUS, column] += before == previous
        views += 1
        if views == MOST_VIEWS:
            return


@lean_kernel
def _column_of(item: int, candidates: Ints) -> int:
    for number, candidate in enumerate(candidates):
        if candidate == item:
            return FIRST_CANDIDATE + number
    return ELSEWHERE
