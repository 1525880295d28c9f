"""What the network is told: a row for each shortlisted item, and a last one for "none of these"."""

import numpy as np

from foretree.kernels.jit import Ints, Longs, Singles, kernel, lean_kernel
from foretree.scorers.blend.census import EVENTS, LATEST, LATEST_PART, RECENT, RECENT_PART, SESSIONS
from foretree.scorers.blend.shortlist import Shortlist
from foretree.scorers.blend.table import KINDS, UNIT, Votes
from foretree.scorers.blend.voting import trail_of

# The first `KINDS` columns are the item's share of each vote. Then comes its part in the store,
# and the mark of the last row:
COUNT, REPEATS, TREND, BUZZ, IS_NONE = range(9, 14)
# Its part in the query, if it has one:
IS_LAST, IS_PREVIOUS, IS_FIRST, NEARNESS, DISTINCT_NEARNESS = range(14, 19)
TIMES, FRESH_TIMES, RUNS, FOLLOWED, FOLLOWED_TWO, PRECEDED = range(19, 25)
# The rest is the same in every row. The totals of the votes take the last `KINDS` columns.
BIAS, LENGTH, REVISITS, STAYS, LAST_RUN, LAST_COUNT, LAST_SHARE, TOTALS = range(25, 33)
FEATURES = TOTALS + KINDS

FULL = 255
"""Stands for a share of 1. Through the logarithm, shares well under 1 / FULL all look alike."""
YES = 15
FRESHNESS = 0.8
SMOOTHING = 0.2
MOST_EVENTS = 50_000
"""Counts stop here, so that a huge model stays within what the starting weights have seen."""

ONE_AS_BITS = np.float32(1).view(np.int32)
BITS_PER_DOUBLING = 1 << 23
DOUBLINGS_PER_UNIT = 4
CENTRES = np.zeros(FEATURES, np.float32)
"""Taken off the columns that are seldom near 0, which steadies learning."""
CENTRES[[COUNT, TREND, BUZZ, LAST_COUNT, *range(TOTALS, FEATURES)]] = 1.25


@kernel
def describe(query: Ints, votes: Votes, chosen: Shortlist, counts: Longs, sessions: int) -> Singles:
    """`counts` is the shortlist's census, in a model of this many `sessions`."""
    features = np.zeros((len(chosen.rows) + 1, FEATURES), np.float32)
    trail = trail_of(query)
    _describe_votes(features, votes, chosen)
    _describe_history(features, trail, chosen.items)
    _describe_counts(features, counts)
    none = features[-1]
    none[IS_NONE] = none[BIAS] = YES
    _describe_query(none, trail)
    none[LAST_COUNT] = min(counts[0, EVENTS], MOST_EVENTS)
    none[LAST_SHARE] = FULL * counts[0, SESSIONS] / max(1, sessions)
    for kind in range(KINDS):
        none[TOTALS + kind] = chosen.totals[kind]
    for place in range(len(counts)):
        for column in range(BIAS, FEATURES):
            features[place, column] = features[-1, column]
    _take_logarithms(features)
    return features


@lean_kernel
def _describe_votes(features: Singles, votes: Votes, chosen: Shortlist) -> None:
    for kind in range(KINDS):
        worth, covered = FULL / (chosen.totals[kind] + 1), 0
        for place, row in enumerate(chosen.rows):
            features[place, kind] = votes.amounts[row, kind] * (worth / UNIT)
            covered += votes.amounts[row, kind]
        features[-1, kind] = (chosen.totals[kind] - covered / UNIT) * worth


@lean_kernel
def _describe_counts(features: Singles, counts: Longs) -> None:
    """A trend compares an item's newest sessions with what steady interest would have given."""
    for place in range(len(counts)):
        events, holders = counts[place, EVENTS], counts[place, SESSIONS]
        features[place, COUNT] = min(events, MOST_EVENTS)
        features[place, REPEATS] = YES * (events - holders) / (holders + 1)
        for column, found, part in (TREND, RECENT, RECENT_PART), (BUZZ, LATEST, LATEST_PART):
            expected = holders / part + SMOOTHING
            features[place, column] = YES * (counts[place, found] + SMOOTHING) / expected


@lean_kernel
def _describe_history(features: Singles, trail: Ints, items: Ints) -> None:
    """Visitors go back to what they saw, and repeat the moves that they made."""
    freshness = 1.0
    for step, item in enumerate(trail):
        for place in range(min(step + 1, len(items))):
            if items[place] == item:
                row = features[place]
                followed = step + 1 < len(trail) and trail[step + 1] == trail[0]
                followed_two = followed and step + 2 < len(trail) and trail[step + 2] == trail[1]
                row[IS_LAST] += YES * (step == 0)
                row[IS_PREVIOUS] += YES * (step == 1)
                row[IS_FIRST] += YES * (step == len(trail) - 1)
                row[NEARNESS] = max(row[NEARNESS], FULL / (step + 1))
                row[DISTINCT_NEARNESS] = YES / (place + 1)
                row[RUNS] += YES * (step == 0 or trail[step - 1] != item)
                row[TIMES] += YES
                row[FRESH_TIMES] += YES * freshness
                row[FOLLOWED] += YES * followed
                row[FOLLOWED_TWO] += YES * followed_two
                row[PRECEDED] += YES * (step > 0 and trail[step - 1] == trail[0])
                break
        freshness *= FRESHNESS


@lean_kernel
def _describe_query(row: Singles, trail: Ints) -> None:
    revisits = stays = last_run = 0
    for step in range(1, len(trail)):
        is_revisit = False
        for other in range(step):
            is_revisit |= trail[other] == trail[step]
        revisits += is_revisit
        stays += trail[step] == trail[step - 1]
        last_run += stays == step
    row[LENGTH], row[LAST_RUN] = len(trail) - 1, YES * last_run
    row[REVISITS], row[STAYS] = YES * revisits / len(trail), YES * stays / len(trail)


@lean_kernel
def _take_logarithms(features: Singles) -> None:
    """Replace x with about log2(1 + x), scaled down.

    Read as an integer, a float is its own logarithm, exact at the powers of two and straight
    between them. That is close enough for a network, and it compiles to vector instructions.
    """
    scale = np.float32(1 / (BITS_PER_DOUBLING * DOUBLINGS_PER_UNIT))
    for row in range(len(features)):
        for column in range(features.shape[1]):
            bits = np.float32(features[row, column] + np.float32(1)).view(np.int32)
            logarithm = np.float32(np.int32(bits - ONE_AS_BITS)) * scale
            features[row, column] = logarithm - CENTRES[column]
