"""The votes of some shards. They add up, over shards and over processes."""

from math import ceil

import numpy as np

from foretree.kernels.jit import Floats, Ints, inlined, kernel, lean_kernel
from foretree.scorers.blend.census import count_sessions
from foretree.scorers.blend.neighbours import READS, vote_on_neighbours
from foretree.scorers.blend.table import ROWS, VOTERS, Table, Votes, empty_table, row_of
from foretree.scorers.blend.transitions import (
    MOST_VISITS,
    NEWEST,
    OLDER,
    TYPICAL_VISITS,
    empty_scratch,
    vote_on_transitions,
)
from foretree.scorers.blend.windows import WINDOW, count_waiting
from foretree.store.tree import Forest

TRAIL_LENGTH = 50
"""Only this many of a query's last items count."""
FADING = 0.3
"""The item `n` steps before the last weighs 1 / (1 + FADING * n)."""

RARE_BONUS = 2
"""A rare last item has few transitions, so this many times the neighbours are read."""

BUDGET = TRAIL_LENGTH + TYPICAL_VISITS * (NEWEST + OLDER) + RARE_BONUS * sum(READS)
OVERDRAFT = 2 * (TYPICAL_VISITS + MOST_VISITS) + len(READS) * WINDOW
"""A shard reads whole sessions, so it may add this many rows beyond its share of the budget."""


@kernel
def vote(forest: Forest, query: Ints, sessions: int) -> Votes:
    """The votes of some shards on a query that is not empty. The whole model has `sessions`."""
    table, trail = empty_table(BUDGET + OVERDRAFT * len(forest)), trail_of(query)
    weights, scratch = np.empty(len(READS)), empty_scratch(trail)
    weights = weights[: _enter(table, trail, weights)]
    # However stale `sessions` is, the shares must not add up to more than the table holds.
    sessions = max(1, sessions, count_sessions(forest))
    for tree in forest:
        share = tree.lookup.meter[0].sessions / sessions
        waiting = count_waiting(tree, trail[0], ceil(NEWEST * share))
        if not vote_on_transitions(table, tree, share, waiting, scratch):
            share *= RARE_BONUS
        vote_on_neighbours(table, tree, weights, share, waiting, scratch.tape)
    rows, voters = table.filled[ROWS], table.filled[VOTERS]
    return Votes(table.items[:rows], table.amounts[:rows], table.voters[:voters])


@inlined
def trail_of(query: Ints) -> Ints:
    """The end of a query, the latest item first."""
    return query[: -TRAIL_LENGTH - 1 : -1]


@lean_kernel
def _enter(table: Table, trail: Ints, weights: Floats) -> int:
    """Give the trail's distinct items the first rows, weigh the anchors, and count those."""
    anchors = 0
    for step, item in enumerate(trail):
        if row_of(table, item) == anchors and anchors < len(weights):
            weights[anchors] = 1 / (1 + FADING * step)
            anchors += 1
    return anchors
