"""`blend` in plain Python, over shards that are lists of sessions of names."""

from collections import defaultdict
from itertools import groupby, product
from math import ceil, sqrt

import numpy as np

from foretree.scorers.blend import features as f
from foretree.scorers.blend import neighbours as n
from foretree.scorers.blend import table as t
from foretree.scorers.blend import transitions as tr
from foretree.scorers.blend.census import LATEST_PART, RECENT_PART
from foretree.scorers.blend.related import READS_PER_SEED
from foretree.scorers.blend.voting import FADING, RARE_BONUS, TRAIL_LENGTH
from foretree.scorers.blend.windows import LEAP, PROBE, QUORUM, REACH, SKIPS_PER_READ

START = object()


def votes(shards, query):
    """Each item's whole votes of each kind."""
    trail = query[::-1][:TRAIL_LENGTH]
    tally = defaultdict(lambda: np.zeros(t.KINDS), {item: np.zeros(t.KINDS) for item in trail})
    for shard in filter(None, shards):
        share = len(shard) / sum(map(len, shards))
        waiting = still_reading(shard, trail[0], ceil(tr.NEWEST * share))
        unread = transitions(tally, shard, trail, share, waiting)
        neighbours(tally, shard, trail, share if unread or waiting else RARE_BONUS * share, waiting)
    return dict(tally)


def still_reading(shard, item, budget):
    newest, leap = holding(shard, item)[::-1], max(budget, PROBE)
    for skip in [0, *(leap * LEAP**power for power in range(12))]:
        probe = newest[skip + (leap - PROBE) // 2 :][:PROBE]
        if skip + leap <= len(newest) and sum(shard[at][-1] != item for at in probe) >= QUORUM:
            return set(newest[:skip])
    return set()


def holding(shard, item, but=()):
    return [at for at, session in enumerate(shard) if item in session and at not in but]


def transitions(tally, shard, trail, share, waiting):
    def read(numbers, budget, is_sample):
        while numbers and budget > 0:
            session = shard[numbers.pop()]
            visits = [at for at, item in enumerate(session[:-1]) if item == trail[0]]
            visits = visits[: tr.MOST_VISITS]
            budget -= max(
                1, ceil(len(visits) / tr.TYPICAL_VISITS), len(session) // tr.TYPICAL_LENGTH
            )
            for at in visits:
                pairs = zip([*session[at::-1], START], [*trail, START], strict=False)
                match = min(tr.LONGEST_MATCH, [*(a == b for a, b in pairs), False].index(False))
                amounts = tally[session[at + 1]]
                amounts[t.NEXT] += is_sample
                amounts[t.AFTER_TWO] += match >= 2
                amounts[t.AFTER_MORE] += 3 ** (match - 3) * (match >= 3)

    unread = holding(shard, trail[0], waiting)
    read(unread, ceil(tr.NEWEST * share), is_sample=True)
    if unread and len(trail) > 1:
        others = {number for number in holding(shard, trail[1]) if number <= unread[-1]}
        searched = sorted({*unread, *others})[-ceil(tr.MERGE_STEPS * share) :]
        both = sorted(others.intersection(unread, searched))
        read(both, ceil(tr.OLDER * share), is_sample=False)
    return unread


def neighbours(tally, shard, trail, share, waiting):
    anchors = list(dict.fromkeys(trail))[: len(n.READS)]
    weights = {item: 1 / (1 + FADING * trail.index(item)) for item in anchors}
    for anchor, reads in zip(anchors, n.READS, strict=False):
        skipped = waiting if anchor == trail[0] else ()
        for before, after in windows(shard, anchor, ceil(reads * share), skipped):
            window(tally, weights, before, anchor, after)


def windows(shard, anchor, budget, skipped=()):
    numbers = holding(shard, anchor, skipped)
    while numbers and budget > 0:
        session = shard[numbers.pop()]
        at = len(session) - 1 - session[::-1].index(anchor)
        before, after = session[max(0, at - REACH) : at], session[at + 1 : at + 1 + REACH]
        yield before, after
        budget -= len(before) + 1 + len(after) + (len(session) - at) // SKIPS_PER_READ


def add_related(tally, shards, seeds):
    for shard, seed in product(shards, seeds):
        budget = ceil(READS_PER_SEED * (len(shard) / sum(map(len, shards))))
        for before, after in windows(shard, seed, budget):
            for item in tally.keys() & {*before, *after} - {seed}:
                tally[item][t.RELATED] += 1 / sqrt(len(before) + 1 + len(after))


def window(tally, weights, before, anchor, after):
    last, *older = weights
    likeness = sum(weights.get(item, 0) for item in {*before, anchor, *after})
    fit = 0.5 * (not before)
    if older:
        fit = sum(weights[item] for item in older if item in before) / sum(map(weights.get, older))
    in_context = (1 + n.CONTEXT_GAIN * fit) ** 3
    for item in {*before, *after}:
        tally[item][t.TOGETHER] += likeness**2 / sqrt(len(before) + 1 + len(after))
    for gap, item in [*enumerate(before, -len(before)), *enumerate(after, 1)]:
        if anchor != last:
            tally[item][t.NEARBY] += weights[anchor] / abs(gap)
        elif gap < 0:
            tally[item][t.EARLIER] += 1 / -gap
        else:
            tally[item][t.IN_CONTEXT if gap == 1 else t.LATER] += in_context / gap


def features(sessions, query, tally, shortlist):
    """A row for each item of the shortlist and one for none of them, with exact logarithms."""
    trail = query[::-1][:TRAIL_LENGTH]
    totals, everything = sum(tally.values()), [item for each in sessions for item in each]
    runs = [item for item, _ in groupby(trail)]
    rows = np.zeros((len(shortlist) + 1, f.FEATURES))
    for row, item in zip(rows, shortlist, strict=False):
        steps = [step for step, each in enumerate(trail) if each == item]
        events, holders = everything.count(item), len(holding(sessions, item))
        row[: t.KINDS] = f.FULL * tally[item] / (totals + 1)
        row[f.IS_LAST], row[f.IS_PREVIOUS] = f.YES * (0 in steps), f.YES * (1 in steps)
        row[f.NEARNESS] = f.FULL / (steps[0] + 1) if steps else 0
        row[f.DISTINCT_NEARNESS] = f.YES / (shortlist.index(item) + 1) if steps else 0
        row[f.IS_FIRST], row[f.RUNS] = f.YES * (item == trail[-1]), f.YES * runs.count(item)
        for step in steps:
            row[f.TIMES] += f.YES
            row[f.FRESH_TIMES] += f.YES * f.FRESHNESS**step
            row[f.FOLLOWED] += f.YES * (trail[step + 1 : step + 2] == trail[:1])
            row[f.FOLLOWED_TWO] += f.YES * (trail[step + 1 : step + 3] == trail[:2])
            row[f.PRECEDED] += f.YES * (step > 0 and trail[step - 1] == trail[0])
        row[f.COUNT], row[f.REPEATS] = events, f.YES * (events - holders) / (holders + 1)
        for column, part in (f.TREND, RECENT_PART), (f.BUZZ, LATEST_PART):
            newest = len(holding(sessions[len(sessions) - len(sessions) // part :], item))
            row[column] = f.YES * (newest + f.SMOOTHING) / (holders / part + f.SMOOTHING)
    left_out = sum((tally[item] for item in tally if item not in shortlist), np.zeros(t.KINDS))
    rows[-1, : t.KINDS] = f.FULL * left_out / (totals + 1)
    rows[-1, f.IS_NONE] = rows[:, f.BIAS] = f.YES
    rows[:, f.LENGTH] = len(trail) - 1
    rows[:, f.REVISITS] = f.YES * (1 - len(set(trail)) / len(trail))
    rows[:, f.STAYS] = f.YES * (1 - len(runs) / len(trail))
    rows[:, f.LAST_RUN] = f.YES * (len(list(next(groupby(trail))[1])) - 1)
    rows[:, f.LAST_COUNT] = everything.count(trail[0])
    rows[:, f.LAST_SHARE] = f.FULL * len(holding(sessions, trail[0])) / len(sessions)
    rows[:, f.TOTALS :] = totals
    return np.log2(1 + rows) / f.DOUBLINGS_PER_UNIT - f.CENTRES


def probabilities(weights, rows):
    weights = weights.astype(np.float64)
    odds = np.exp(np.maximum(rows @ weights[:-1], 0) @ weights[-1])
    return odds / odds.sum()
