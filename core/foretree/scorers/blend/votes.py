"""A query's votes: the summaries of its latest items, merged into one table."""

from typing import Any

import numpy as np

from foretree.kernels.jit import Ints, Rows, inlined, lean_kernel
from foretree.scorers.blend.cache import Cache, find_summaries, shares_at, visits_at
from foretree.scorers.blend.features import KINDS, QUERY, QUERY_FEATURES, VOTE
from foretree.scorers.blend.summaries import (
    CARTED,
    EARLIER,
    LATELY,
    LATER,
    NEIGHBOURS,
    NEXT,
    PURCHASED,
    TOGETHER,
    TRANSITIONS,
    WHOLE,
    bucket_of,
)
from foretree.scorers.blend.table import FIRST_ROW, clear, row_of
from foretree.scorers.blend.windows import CONTEXT, OUTSIDE
from foretree.scorers.blend.workspace import TRAIL_LENGTH

ANCHORS = 12
"""How many of the query's latest distinct items bring votes."""
FADING = 0.3
"""The anchor `n` steps before the last item weighs 1 / (1 + FADING * n)."""
OTHERS_READ, SEEDS_READ = 48, 40
"""How many of the best items are read in the summary of an earlier anchor, and of a seed."""
MOST_MATCHES = 512
"""How many of the newest visits vote that came after the query's last item but one."""


@lean_kernel
def enter_trail(work: Any, query: Ints) -> None:
    """Start on a query that is not empty."""
    table, work.length, work.anchors = work.table, min(len(query), TRAIL_LENGTH), 0
    clear(table)
    for step in range(work.length):
        work.trail[step] = item = query[np.uint64(len(query) - 1 - step)]
        work.trail_rows[step] = row = row_of(table, item)
        if work.anchors < ANCHORS:
            work.anchor_weights[work.anchors] = 1 / (1 + FADING * step)
            work.anchors += row == FIRST_ROW + work.anchors
    for step in range(CONTEXT):
        work.trail[work.length + step] = OUTSIDE
    work.own = table.end - FIRST_ROW
    for kind in range(KINDS):
        work.scales[kind] = 1 / WHOLE
    for feature in range(QUERY_FEATURES):
        work.example.query[feature] = 0


@inlined
def anchors_of(work: Any) -> Ints:
    return work.table.items[FIRST_ROW : FIRST_ROW + work.anchors]


@lean_kernel
def add_transitions(cache: Cache, work: Any, cursors: Rows) -> None:
    """Votes for what came right after the last item, and after the last few."""
    find_summaries(cache, work, cursors, work.trail[:1], TRANSITIONS)
    table, start = work.table, work.starts[0]
    for share in shares_at(cache, start):
        votes = table.votes[row_of(table, share.item)]
        votes[VOTE.next], votes[VOTE.next_lately] = share.votes[NEXT], share.votes[LATELY]
    work.example.query[QUERY.transitions] = cache.headers[start].windows
    _add_matches(work, visits_at(cache, start))


@lean_kernel
def add_neighbours(cache: Cache, work: Any, cursors: Rows) -> None:
    """Votes for what was seen around the anchors."""
    find_summaries(cache, work, cursors, anchors_of(work), NEIGHBOURS)
    table, query = work.table, work.example.query
    query[QUERY.last_windows] = cache.headers[work.starts[0]].windows
    for share in shares_at(cache, work.starts[0]):
        votes = table.votes[row_of(table, share.item)]
        votes[VOTE.later], votes[VOTE.earlier] = share.votes[LATER], share.votes[EARLIER]
        votes[VOTE.together] = together = np.float32(share.votes[TOGETHER])
        votes[VOTE.agreement] = np.sqrt(together)
        votes[VOTE.carted], votes[VOTE.purchased] = share.votes[CARTED], share.votes[PURCHASED]
    weights = np.float32(0)
    for anchor in range(1, work.anchors):
        weight, nearness = work.anchor_weights[anchor], np.float32(0.5) ** anchor
        weights += weight
        query[QUERY.other_windows] += weight * cache.headers[work.starts[anchor]].windows
        for share in shares_at(cache, work.starts[anchor])[:OTHERS_READ]:
            votes = table.votes[row_of(table, share.item)]
            together = np.float32(share.votes[TOGETHER])
            votes[VOTE.next_of_others] += nearness * share.votes[NEXT]
            votes[VOTE.later_than_others] += weight * share.votes[LATER]
            votes[VOTE.earlier_than_others] += weight * share.votes[EARLIER]
            votes[VOTE.together_with_others] += weight * together
            votes[VOTE.agreement] += weight * np.sqrt(together)
            votes[VOTE.carted] += weight * share.votes[CARTED]
            votes[VOTE.purchased] += weight * share.votes[PURCHASED]
    for kind in VOTE.later_than_others, VOTE.earlier_than_others, VOTE.together_with_others:
        work.scales[kind] /= max(weights, 1)
    for kind in VOTE.carted, VOTE.purchased, VOTE.agreement:
        work.scales[kind] /= 1 + weights
    work.scales[VOTE.agreement] *= np.sqrt(WHOLE) / 4


@lean_kernel
def add_related(cache: Cache, work: Any, cursors: Rows) -> None:
    """The second hop: the neighbours of the seeds vote too. A better seed weighs more."""
    table, seeds = work.table, work.seeds[: work.seed_count]
    find_summaries(cache, work, cursors, seeds, NEIGHBOURS)
    weights = np.float32(0)
    for place, seed in enumerate(seeds):
        weight = work.seed_weights[place]
        weights += weight
        for share in shares_at(cache, work.starts[place])[:SEEDS_READ]:
            amount = weight * np.float32(share.votes[TOGETHER] * (share.item != seed))
            table.votes[row_of(table, share.item), VOTE.related] += amount
    work.scales[VOTE.related] /= weights
    work.example.query[QUERY.seeds] = len(seeds)


@lean_kernel
def _add_matches(work: Any, visits: Rows) -> None:
    table, previous, second, third = work.table, work.trail[1], work.trail[2], work.trail[3]
    first, span = 0, len(visits)
    while span:
        half = (span + 1) >> 1
        before = visits[np.uint64(first + half - 1)].before[0]
        first += half * (bucket_of(before) < bucket_of(previous))
        span -= half
    twos = threes = fours = 0
    for visit in visits[np.uint64(first) :]:
        if visit.before[0] == previous:
            is_three = visit.before[1] == second
            is_four = is_three & (visit.before[2] == third)
            votes = table.votes[row_of(table, visit.follower)]
            votes[VOTE.after_two] += np.float32(1)
            votes[VOTE.after_three] += np.float32(is_three)
            votes[VOTE.after_four] += np.float32(is_four)
            twos, threes, fours = twos + 1, threes + is_three, fours + is_four
            if twos == MOST_MATCHES:
                break
        elif bucket_of(visit.before[0]) != bucket_of(previous):
            break
    query, scales = work.example.query, work.scales
    query[QUERY.matches_of_two], scales[VOTE.after_two] = twos, 1 / (twos + 1)
    query[QUERY.matches_of_three], scales[VOTE.after_three] = threes, 1 / (threes + 1)
    query[QUERY.matches_of_four], scales[VOTE.after_four] = fours, 1 / (fours + 1)
