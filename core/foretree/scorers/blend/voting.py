"""The two steps that read shards. What they give adds up, over shards and over processes."""

import numpy as np

from foretree.jit import Floats, Ints, Longs, kernel
from foretree.scorers.blend.neighbours import READS, WINDOW, vote_on_neighbours
from foretree.scorers.blend.table import ROWS, Table, Votes, empty_table, row_of
from foretree.scorers.blend.transitions import (
    OLDER_VISITS,
    VISITS,
    VISITS_PER_SESSION,
    vote_on_transitions,
)
from foretree.store.tree import Forest, count_of, sessions_with

TRAIL_LENGTH = 50
"""Only this many of a query's last items count. Sets of their rows must fit in 63 bits."""
FADING = 0.3
"""The item `n` steps before the last weighs 1 / (1 + FADING * n)."""

BUDGET = TRAIL_LENGTH + VISITS + OLDER_VISITS + sum(READS)
OVERDRAFT = 2 * VISITS_PER_SESSION + len(READS) * WINDOW
"""A shard reads whole sessions, so it may add this many rows beyond its share of the budget."""

EVENTS, SESSIONS = range(2)
"""The columns of a census."""


@kernel
def vote(forest: Forest, query: Ints, sessions: int) -> Votes:
    """The votes of some shards of a model that has this many `sessions` in all of its shards."""
    table = poll(forest, query, sessions)
    return Votes(table.items[: table.filled[ROWS]], table.amounts[: table.filled[ROWS]])


@kernel
def poll(forest: Forest, query: Ints, sessions: int) -> Table:
    table, trail = empty_table(BUDGET + OVERDRAFT * len(forest)), trail_of(query)
    weights, scratch = _enter(table, trail), np.empty(WINDOW, np.int32)
    # However stale `sessions` is, the shares must not add up to more than the table holds.
    sessions = max(sessions, count_sessions(forest))
    for tree in forest:
        held = tree.lookup.meter[0].sessions
        if held and len(trail):
            vote_on_transitions(table, tree, trail, held / sessions)
            vote_on_neighbours(table, tree, weights, held / sessions, scratch)
    return table


@kernel
def census(forest: Forest, items: Ints) -> Longs:
    """How many `EVENTS` and `SESSIONS` each item has."""
    counts = np.zeros((len(items), 2), np.int64)
    for tree in forest:
        for place, item in enumerate(items):
            counts[place, EVENTS] += count_of(tree, item)
            counts[place, SESSIONS] += len(sessions_with(tree, item))
    return counts


@kernel
def count_sessions(forest: Forest) -> int:
    sessions = 0
    for tree in forest:
        sessions += tree.lookup.meter[0].sessions
    return sessions


@kernel
def trail_of(query: Ints) -> Ints:
    """The end of a query, the latest item first."""
    trail = np.empty(min(len(query), TRAIL_LENGTH), np.int32)
    for step in range(len(trail)):
        trail[step] = query[-1 - step]
    return trail


@kernel
def _enter(table: Table, trail: Ints) -> Floats:
    """Give the trail's distinct items the first rows, and return their weights."""
    weights, distinct = np.empty(len(trail)), 0
    for step, item in enumerate(trail):
        if row_of(table, item) == distinct:
            weights[distinct] = 1 / (1 + FADING * step)
            distinct += 1
    return weights[:distinct]
