"""Votes for what came right after the query's last items. They are cheap, so many sessions vote.

A `trail` is the end of the query, the latest item first.
"""

from math import ceil

import numpy as np

from foretree.jit import Ints, inlined, lean_kernel
from foretree.scorers.blend.table import (
    AFTER_MORE,
    AFTER_TWO,
    NEXT,
    Table,
    cast,
    note_voter,
    row_of,
)
from foretree.store.tree import Tree, items_of, sessions_with

VISITS = 400
"""How many occurrences of the last item vote, in the newest sessions that hold it."""
OLDER_VISITS = 200
"""How many more are looked at, in older sessions that also hold the item before it."""
READS_PER_VISIT = 16
"""Where sessions are long, the budget runs out at this many items for each visit allowed."""
MERGE_STEPS = 1_500
"""How far the two items' postings are searched for those older sessions."""
VISITS_PER_SESSION = 16
"""Keeps one crawler from outvoting everybody else."""

LONGEST_MATCH = 6
MATCH_VOTES = np.array([0, 0, 0, 1, 3, 9, 27, 81])
"""The vote "after more", by the length of the match."""


@lean_kernel
def vote_on_transitions(table: Table, tree: Tree, trail: Ints, share: float) -> None:
    """Cast one shard's votes, with its `share` of the budgets."""
    sessions = sessions_with(tree, trail[0])
    unread, budget = len(sessions), ceil(VISITS * share)
    while unread and budget > 0:
        unread -= 1
        budget -= _read(table, tree, sessions[unread], trail, 1)
    if len(trail) > 1:
        _vote_on_older(table, tree, sessions[:unread], trail, share)


@lean_kernel
def _vote_on_older(table: Table, tree: Tree, sessions: Ints, trail: Ints, share: float) -> None:
    """A match of two items is rarer than one of one, so it is sought further back."""
    others = sessions_with(tree, trail[1])
    here, there, budget = len(sessions) - 1, len(others) - 1, ceil(OLDER_VISITS * share)
    for _ in range(ceil(MERGE_STEPS * share)):
        if here < 0 or there < 0 or budget <= 0:
            break
        session, other = sessions[np.uint64(here)], others[np.uint64(there)]
        if session == other:
            budget -= _read(table, tree, session, trail, 2)
        here -= session >= other
        there -= other >= session


@inlined
def _read(table: Table, tree: Tree, session: int, trail: Ints, least_match: int) -> int:
    """Vote for what followed the trail in one session, and return what that cost in visits."""
    items, last, visits = items_of(tree, session), trail[0], 0
    note_voter(table, session)
    for position in range(len(items) - 2, -1, -1):
        if items[np.uint64(position)] != last:
            continue
        match = _match(items, position, trail)
        if match >= least_match:
            row = row_of(table, items[np.uint64(position + 1)])
            cast(table, row, NEXT, least_match == 1)
            cast(table, row, AFTER_TWO, match >= 2)
            cast(table, row, AFTER_MORE, MATCH_VOTES[match])
        visits += 1
        if visits == VISITS_PER_SESSION:
            break
    return max(1, visits, len(items) // READS_PER_VISIT)


@inlined
def _match(items: Ints, position: int, trail: Ints) -> int:
    """How many items agree, going back. If both then begin, that counts as one more."""
    limit, match = min(LONGEST_MATCH, len(trail), position + 1), 1
    while match < limit and items[np.uint64(position - match)] == trail[np.uint64(match)]:
        match += 1
    return match + (match == len(trail) == position + 1)
