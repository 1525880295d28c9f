"""Votes for what came right after the query's last items. They are cheap, so many sessions vote.

A visit is one occurrence of the query's last item. The sessions are first copied end to end onto
a tape, so that finding and matching the visits takes no branch that a processor could guess wrong.
"""

from math import ceil
from typing import NamedTuple

import numpy as np

from foretree.kernels.jit import Ints, inlined, kernel, lean_kernel
from foretree.limits import MAX_SESSION_LENGTH
from foretree.scorers.blend.table import (
    AFTER_MORE,
    AFTER_TWO,
    NEXT,
    UNIT,
    Table,
    cast,
    next_voter,
    row_of,
)
from foretree.scorers.blend.windows import prefetch_newest
from foretree.store.cells import item_of
from foretree.store.index import bisect
from foretree.store.tree import Tree, items_of, sessions_with

NEWEST = 350
"""How many of the newest sessions that hold the last item vote."""
OLDER = 220
"""How many more vote: older ones that also hold the item before it."""
TYPICAL_VISITS, TYPICAL_LENGTH = 6, 32
"""A session that has several times as many visits or items counts as several."""
MERGE_STEPS = 1_250
"""How far the two items' postings are searched for those older sessions."""
MOST_VISITS = 16
"""In one session. It keeps a crawler from outvoting everybody else."""

LONGEST_MATCH = 6
MATCH_VOTES = UNIT * np.array([0, 0, 0, 1, 3, 9, 27])
"""The vote "after more", by the length of the match."""

START, NOTHING = -1, -2
"""`START` stands before each session and before the query, so two beginnings match."""
TAPE_LENGTH = LONGEST_MATCH + 2 * NEWEST * TYPICAL_LENGTH + MAX_SESSION_LENGTH


class Scratch(NamedTuple):
    pattern: Ints
    """The query's last items, the latest first."""
    tape: Ints
    visits: Ints
    """Positions on the tape."""
    older: Ints


@kernel
def empty_scratch(trail: Ints) -> Scratch:
    pattern = np.empty(LONGEST_MATCH, np.int32)
    for step in range(LONGEST_MATCH):
        past_the_end = START if step == len(trail) else NOTHING
        pattern[step] = trail[step] if step < len(trail) else past_the_end
    tape, visits = np.empty(TAPE_LENGTH, np.int32), np.empty(TAPE_LENGTH, np.int32)
    return Scratch(pattern, tape, visits, np.empty(OLDER, np.int32))


@lean_kernel
def vote_on_transitions(
    table: Table, tree: Tree, share: float, waiting: int, scratch: Scratch
) -> bool:
    """Cast one shard's votes, with its `share` of the budgets. True if those ran out."""
    sessions = sessions_with(tree, scratch.pattern[0])
    sessions = sessions[: len(sessions) - waiting]
    unread = _read(table, tree, sessions, ceil(NEWEST * share), UNIT, scratch)
    if unread and scratch.pattern[1] != START:
        # A match of two items is rarer than a match of one, so it is sought further back.
        # Those sessions are no fair sample of what follows the last item, so cast no "next".
        others, budget = sessions_with(tree, scratch.pattern[1]), ceil(OLDER * share)
        steps = ceil(MERGE_STEPS * share)
        older = _common(sessions[:unread], others, steps, scratch.older[:budget])
        _read(table, tree, older, budget, 0, scratch)
    return unread + waiting > 0


@inlined
def _common(ours: Ints, theirs: Ints, steps: int, room: Ints) -> Ints:
    """The newest sessions that both lists hold, oldest first, as far as `steps` and `room` go."""
    theirs = theirs[: bisect(theirs, ours[-1] + 1)]
    here, there, free = len(ours), len(theirs), len(room)
    while here and there and free and steps:
        session, other = ours[np.uint64(here - 1)], theirs[np.uint64(there - 1)]
        room[np.uint64(free - 1)] = session
        free -= session == other
        here -= session >= other
        there -= other >= session
        steps -= 1
    return room[free:]


@lean_kernel
def _read(
    table: Table, tree: Tree, sessions: Ints, budget: int, next_vote: int, scratch: Scratch
) -> int:
    """Let the newest sessions vote until the budget is spent, and return how many are unread."""
    pattern, tape, visits, _ = scratch
    prefetch_newest(tree, sessions, budget)
    for place in range(LONGEST_MATCH):
        tape[place] = START
    unread, end, found, last = len(sessions), LONGEST_MATCH, 0, pattern[0]
    while unread and budget > 0:
        unread -= 1
        items, before = items_of(tree, sessions[unread]), found
        table.voters[next_voter(table)] = sessions[unread]
        for place in range(len(items)):
            item = item_of(items[place])
            tape[np.uint64(end)], visits[np.uint64(found)] = item, end
            found += item == last
            end += 1
        found = min(found - (item_of(items[-1]) == last), before + MOST_VISITS)
        tape[np.uint64(end)] = START
        end += 1
        budget -= max(1, (found - before - 1) // TYPICAL_VISITS + 1, len(items) // TYPICAL_LENGTH)
    for visit in visits[:found]:
        match = _match(tape, visit, pattern)
        row = row_of(table, tape[np.uint64(visit + 1)])
        cast(table, row, NEXT, next_vote)
        cast(table, row, AFTER_TWO, UNIT * (match >= 2))
        cast(table, row, AFTER_MORE, MATCH_VOTES[np.uint64(match)])
    return unread


@inlined
def _match(tape: Ints, visit: int, pattern: Ints) -> int:
    """How many items agree with the query's, going back from a visit."""
    match, agrees = 1, True
    for step in range(1, LONGEST_MATCH):
        agrees &= tape[np.uint64(visit - step)] == pattern[step]
        match += agrees
    return match
