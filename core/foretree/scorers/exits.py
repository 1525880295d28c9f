"""Whether a session goes on at all. Scores say only which item comes next if one does."""

from math import ceil

import numpy as np

from foretree.kernels.jit import Longs, kernel, lean_kernel
from foretree.store.cells import item_of
from foretree.store.tree import Forest, Tree, items_of, sessions_with

SAMPLE = 128
"""Sessions read, evenly from all that hold the item, since the newest may only seem to end."""
LONGEST = 64
"""Only this many of a session's items are searched."""
EVEN_CHANCE, PRIOR_VISITS = 0.5, 4


@kernel
def sample_visits(forest: Forest, item: int, shards: int) -> Longs:
    """Some shards' part of the sample, of `shards` in all.

    Visits are counted by whether they were landings, and whether their sessions went on.
    """
    visits = np.zeros((2, 2), np.int64)
    for tree in forest:
        _count_visits(tree, item, ceil(SAMPLE / shards), visits)
    return visits


@kernel
def chance_from(visits: Longs, clicks: int) -> float:
    """Visitors leave far more often from the page on which they landed, so landings count apart."""
    overall = _smoothed(visits[0, 1] + visits[1, 1], visits.sum(), EVEN_CHANCE)
    alike = visits[int(clicks == 1)]
    return _smoothed(alike[1], alike.sum(), overall)


@lean_kernel
def _count_visits(tree: Tree, item: int, sample: int, visits: Longs) -> None:
    sessions = sessions_with(tree, item)
    for session in sessions[:: 1 + len(sessions) // sample]:
        items = items_of(tree, session)
        for place, each in enumerate(items[:LONGEST]):
            if item_of(each) == item:
                visits[int(place == 0), int(place + 1 < len(items))] += 1


@lean_kernel
def _smoothed(went_on: float, visits: float, prior: float) -> float:
    return (went_on + PRIOR_VISITS * prior) / (visits + PRIOR_VISITS)
