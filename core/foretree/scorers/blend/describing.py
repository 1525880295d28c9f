"""Works out the `features` of a shortlist."""

from typing import Any

import numpy as np

from foretree.kernels.jit import Rows, Singles, inlined, lean_kernel
from foretree.scorers.blend.cache import counts_of
from foretree.scorers.blend.categories import NO_CATEGORY, Categories, category_of
from foretree.scorers.blend.features import (
    CANDIDATE_FEATURES,
    HISTORY,
    HISTORY_FEATURES,
    KINDS,
    QUERY,
    QUERY_FEATURES,
    SHORTLIST,
    TRAIT,
    TRAITS,
)
from foretree.scorers.blend.simd import add_scaled, load, logarithm, multiply, repeated, store
from foretree.scorers.blend.table import FIRST_ROW, LANES

FULL = np.float32(1023)
"""Stands for a share of 1. Through the logarithm, shares well under 1 / FULL all look alike."""
YES = np.float32(15)
FRESHNESS = np.float32(0.8)
SMOOTHING = np.float32(0.2)
MOST_EVENTS = 50_000
"""Counts stop here, so that a huge model stays within what the starting weights have seen."""
UNIT = 1 / 4
"""What a doubling adds to a feature."""
CENTRE = np.float32(1.25)
"""Taken off the features that are seldom near 0, which steadies learning."""
CENTRED_TRAITS = TRAIT.events, TRAIT.trend, TRAIT.surge
CENTRED_QUERY = QUERY.last_count, QUERY.transitions, QUERY.last_windows, QUERY.other_windows


@lean_kernel
def describe(work: Any, counts: Rows, categories: Categories) -> None:
    """Fill `work.example`. The shortlist's `counts` are current."""
    example = work.example
    _describe_votes(work)
    _describe_counts(work, counts)
    _describe_history(work)
    _describe_query(work, counts_of(counts, work.chosen[0]))
    if categories.changes:
        _describe_categories(work, categories)
    _take_logarithms(example.candidates, (example.size + 1) * CANDIDATE_FEATURES)
    _take_logarithms(example.history, example.own * HISTORY_FEATURES)
    _take_logarithms(example.query, QUERY_FEATURES)
    for place in range(example.size):
        for column in CENTRED_TRAITS:
            example.candidates[place, column] -= CENTRE
    for column in CENTRED_QUERY:
        example.query[column] -= CENTRE


@lean_kernel
def _describe_votes(work: Any) -> None:
    """The last row gets the share of each vote that the shortlist has in all."""
    rows, size = work.example.candidates, work.example.size
    scales = multiply(repeated(FULL, KINDS), load(work.scales, 0, KINDS))
    covered = repeated(0, KINDS)
    for place in range(size):
        shares = multiply(scales, load(work.table.votes, work.rows[place] * KINDS, KINDS))
        covered = add_scaled(covered, 1, shares)
        store(rows, place * CANDIDATE_FEATURES, shares)
        store(rows, place * CANDIDATE_FEATURES + KINDS, repeated(0, TRAITS))
    store(rows, size * CANDIDATE_FEATURES, covered)
    store(rows, size * CANDIDATE_FEATURES + KINDS, repeated(0, TRAITS))
    for kind in range(KINDS):
        rows[size, kind] = max(0, FULL - rows[size, kind]) if rows[size, kind] else 0
    rows[size, TRAIT.is_none] = YES


@lean_kernel
def _describe_counts(work: Any, counts: Rows) -> None:
    """A trend compares an item's newest sessions with what steady interest would have given."""
    everybody = max(1, work.sessions)
    recent, latest = np.float32(work.recent / everybody), np.float32(work.latest / everybody)
    for place in range(work.example.size):
        row, item = work.example.candidates[place], counts_of(counts, work.chosen[place])
        sessions = np.float32(item.sessions)
        row[TRAIT.events], row[TRAIT.repeats] = min(item.events, MOST_EVENTS), _repeats(item)
        row[TRAIT.trend] = _against(item.recent, sessions * recent)
        row[TRAIT.surge] = _against(item.latest, sessions * latest)


@inlined
def _repeats(item: Any) -> np.float32:
    return YES * np.float32(item.events - item.sessions) / np.float32(item.sessions + 1)


@inlined
def _against(found: int, expected: np.float32) -> np.float32:
    return YES * (np.float32(found) + SMOOTHING) / (expected + SMOOTHING)


@lean_kernel
def _describe_history(work: Any) -> None:
    """Visitors go back to what they saw, and repeat the moves that they made."""
    example, trail, freshness = work.example, work.trail, YES
    # The query's items that missed the shortlist share a spare row.
    for row in range(FIRST_ROW + work.own):
        work.places[row] = example.own
    for place in range(example.own):
        work.places[np.uint32(work.rows[place])] = place
    for start in range(0, (example.own + 1) * HISTORY_FEATURES, LANES):
        store(example.history, start, repeated(0, LANES))
    newer = -1
    for step in range(work.length):
        own_row = np.uint32(work.trail_rows[step])
        row = example.history[np.uint32(work.places[own_row])]
        followed = trail[step + 1] == trail[0]
        row[HISTORY.nearness] = max(row[HISTORY.nearness], FULL / np.float32(step + 1))
        row[HISTORY.distinct_nearness] = YES / np.float32(own_row)
        row[HISTORY.runs] += YES * (trail[step] != newer)
        row[HISTORY.times] += YES
        row[HISTORY.fresh_times] += freshness
        row[HISTORY.followed] += YES * followed
        row[HISTORY.followed_two] += YES * (followed & (trail[step + 2] == trail[1]))
        row[HISTORY.preceded] += YES * (newer == trail[0])
        row[HISTORY.followed_previous] += YES * ((work.length > 1) & (trail[step + 2] == trail[1]))
        freshness, newer = freshness * FRESHNESS, trail[step]
    example.history[0, HISTORY.is_last] = YES
    example.history[work.places[work.trail_rows[work.length - 1]], HISTORY.is_first] = YES
    if work.length > 1:
        example.history[work.places[work.trail_rows[1]], HISTORY.is_previous] = YES


@lean_kernel
def _describe_query(work: Any, last: Any) -> None:
    query, trail, length = work.example.query, work.trail, work.length
    stays = last_run = 0
    for step in range(1, length):
        stays += trail[step] == trail[step - 1]
        last_run += stays == step
    query[QUERY.bias], query[QUERY.length], query[QUERY.last_run] = YES, length - 1, YES * last_run
    query[QUERY.revisits] = YES * (length - work.own) / length
    query[QUERY.stays] = YES * stays / length
    query[QUERY.last_count] = min(last.events, MOST_EVENTS)
    query[QUERY.last_share] = FULL * last.sessions / max(1, work.sessions)
    query[QUERY.last_repeats] = _repeats(last)


@lean_kernel
def _describe_categories(work: Any, categories: Categories) -> None:
    """How much of the query, and of the other candidates' votes, a candidate's category has."""
    example, of_place, of_anchor, amounts = work.example, work.categories, work.stale, work.order
    weights, rough = np.float32(0), 0
    for anchor in range(work.anchors):
        of_anchor[anchor] = category_of(categories, work.table.items[FIRST_ROW + anchor])
        weights += work.anchor_weights[anchor]
    for place in range(example.size):
        of_place[place] = category_of(categories, work.chosen[place])
        # The compiler sums whole numbers many at a time.
        amounts[place] = work.table.rough[work.rows[place]] * FULL * (place >= example.own)
        rough += amounts[place]
    for place in range(example.size, SHORTLIST):
        amounts[place] = 0
    for place in range(example.size):
        category = of_place[place]
        if category == NO_CATEGORY:
            continue
        in_query, votes = np.float32(0), np.int32(0)
        for anchor in range(work.anchors):
            in_query += work.anchor_weights[anchor] * (of_anchor[anchor] == category)
        for other in range(SHORTLIST):
            votes = np.int32(votes + amounts[other] * (of_place[other] == category))
        row = example.candidates[place]
        row[TRAIT.in_last_category] = YES * (category == of_anchor[0])
        row[TRAIT.category_in_query] = YES * in_query / weights
        row[TRAIT.category_votes] = YES * votes / rough if rough else 0


@inlined
def _take_logarithms(features: Singles, count: int) -> None:
    """Replace x with about log2(1 + x), scaled down."""
    for start in range(0, count, LANES):
        doublings = logarithm(add_scaled(repeated(1, LANES), 1, load(features, start, LANES)))
        store(features, start, multiply(doublings, repeated(UNIT, LANES)))
