"""Every number that the network reads, by name. Weights are saved under these names.

To add a feature, name it here and set it in `describing`. Saved weights that lack it give it no
weight at first. `python -m scripts.fit_weights` refits the starting weights.
"""

from typing import NamedTuple

import numpy as np


class Votes(NamedTuple):
    """A candidate's share of each kind of vote. There are as many kinds as a vector has lanes."""

    next: int
    next_lately: int
    after_two: int
    after_three: int
    after_four: int
    later: int
    earlier: int
    together: int
    next_of_others: int
    later_than_others: int
    earlier_than_others: int
    together_with_others: int
    agreement: int
    related: int
    carted: int
    purchased: int


class Traits(NamedTuple):
    """A candidate's part in the store and in the catalogue."""

    events: int
    repeats: int
    trend: int
    surge: int
    is_none: int
    """Marks the row that stands for all items off the shortlist."""
    in_last_category: int
    category_in_query: int
    category_votes: int


class History(NamedTuple):
    """A candidate's part in the query, if it has one."""

    is_last: int
    is_previous: int
    is_first: int
    nearness: int
    distinct_nearness: int
    times: int
    fresh_times: int
    runs: int
    followed: int
    followed_two: int
    preceded: int
    followed_previous: int


class Query(NamedTuple):
    """The same for every candidate."""

    bias: int
    length: int
    revisits: int
    stays: int
    last_run: int
    last_count: int
    last_share: int
    last_repeats: int
    transitions: int
    matches_of_two: int
    matches_of_three: int
    matches_of_four: int
    last_windows: int
    other_windows: int
    seeds: int
    category_sessions: int


GROUPS = Votes, Traits, History, Query
NAMES = [name for group in GROUPS for name in group._fields]
"""In the order of the network's rows."""
KINDS, TRAITS, HISTORY_FEATURES, QUERY_FEATURES = (len(group._fields) for group in GROUPS)
CANDIDATE_FEATURES = KINDS + TRAITS

# Each feature's column in its part of an `EXAMPLE`:
VOTE = Votes(*range(KINDS))
TRAIT = Traits(*range(KINDS, CANDIDATE_FEATURES))
HISTORY = History(*range(HISTORY_FEATURES))
QUERY = Query(*range(QUERY_FEATURES))

SHORTLIST = 62

EXAMPLE = np.dtype(
    (
        np.record,
        [
            ("query", "f4", (QUERY_FEATURES,)),
            ("candidates", "f4", (SHORTLIST + 2, CANDIDATE_FEATURES)),
            ("history", "f4", (SHORTLIST + 4, HISTORY_FEATURES)),
            ("size", "i8"),
            ("own", "i8"),
        ],
    )
)
"""The features of one query. Row `size` is "none of these". The first `own` have a history."""
