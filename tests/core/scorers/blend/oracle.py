"""`blend` in plain Python. A shard is a list of (time, items), oldest first."""

from collections import Counter, defaultdict
from itertools import groupby
from math import sqrt

import numpy as np

from foretree.scorers.blend import describing as d
from foretree.scorers.blend import summaries as s
from foretree.scorers.blend import windows as w
from foretree.scorers.blend.features import NAMES
from foretree.scorers.blend.votes import ANCHORS, FADING
from foretree.scorers.blend.workspace import TRAIL_LENGTH


def newest(shards, item):
    """The sessions that hold the item: by time, and where times are equal by turns."""
    ordered = []
    for number, shard in enumerate(shards):
        holding = [each for each in reversed(shard) if item in each[1]]
        ordered += [(-time, depth, number, items) for depth, (time, items) in enumerate(holding)]
    return [(-age, items) for age, _, _, items in sorted(ordered)]


def until_rush(windows, rush):
    for end in range(rush, len(windows) + 1):
        first, last = windows[end - rush][0], windows[end - 1][0]
        if last and first - last < rush * w.RUSH_SECONDS:
            return [window for _, window in windows[:end]]
    return [window for _, window in windows]


def padded(items, length):
    return [*items, *[None] * length][:length]


def transitions(shards, item):
    """For each visit, the items before it, the nearest first, and then the next."""
    going_on = [each for each in newest(shards, item) if item in each[1][:-1]]
    windows = [
        (time, [*padded(items[:at][::-1], w.CONTEXT), items[at + 1]])
        for time, items in going_on[: w.TRANSITION_SESSIONS]
        for at in [at for at in range(len(items) - 1) if items[at] == item][::-1][: w.MOST_VISITS]
    ]
    return until_rush(windows[: w.MOST_TRANSITIONS], w.TRANSITION_RUSH)


def wide_windows(shards, item):
    windows = []
    for time, items in newest(shards, item):
        at = len(items) - 1 - items[::-1].index(item)
        if len(items) > 1:
            windows.append(
                (time, padded(items[:at][::-1], w.REACH) + padded(items[at + 1 :], w.REACH))
            )
    return until_rush(windows[: w.WIDE_SESSIONS], w.WIDE_RUSH)


def shares(votes):
    return Counter({item: amount / (votes.total() + s.PRIOR) for item, amount in votes.items()})


def neighbours(shards, item):
    kinds = defaultdict(Counter)
    for number, window in enumerate(wide_windows(shards, item)):
        weight = 1 / (1 + s.WINDOW_FADING * max(0, number - s.NEWEST))
        for kind, side in ("earlier", window[: w.REACH]), ("later", window[w.REACH :]):
            for gap, other in enumerate(filter(None, side), 1):
                kinds[kind][other] += weight / gap
                kinds["next"][other] += weight * (kind == "later" and gap == 1)
        for other in set(window) - {None}:
            kinds["together"][other] += weight / sqrt(1 + len(window) - window.count(None))
    return defaultdict(Counter, {kind: shares(votes) for kind, votes in kinds.items()})


def votes(shards, trail, seeds):
    """Each kind's shares, where no summary is cut. `seeds` have their weights."""
    kinds = defaultdict(Counter)
    for number, (*before, follower) in enumerate(transitions(shards, trail[0])):
        kinds["next"][follower] += 1
        kinds["next_lately"][follower] += float(s.LATELY_FADING) ** max(0, number - s.NEWEST)
        for length, kind in enumerate(("after_two", "after_three", "after_four"), 1):
            kinds[kind][follower] += before[:length] == padded(trail[1:], length)
    kinds = defaultdict(Counter, {kind: shares(each) for kind, each in kinds.items()})

    def add(kind, weight, amounts):
        kinds[kind].update({item: weight * amount for item, amount in amounts.items()})

    weights = {item: 1 / (1 + FADING * trail.index(item)) for item in trail}
    anchors = list(weights)[:ANCHORS]
    others = sum(map(weights.get, anchors[1:]))
    for place, anchor in enumerate(anchors):
        near, weight = neighbours(shards, anchor), weights[anchor]
        roots = {item: sqrt(share) for item, share in near["together"].items()}
        add("agreement", weight / (1 + others) / 4, roots)
        if place:
            add("next_of_others", 0.5**place, near["next"])
            add("later_than_others", weight / max(1, others), near["later"])
            add("earlier_than_others", weight / max(1, others), near["earlier"])
            add("together_with_others", weight / max(1, others), near["together"])
        else:
            for kind in "later", "earlier", "together":
                add(kind, 1, near[kind])
    for seed, weight in seeds.items():
        add(
            "related",
            weight / sum(seeds.values()),
            {**neighbours(shards, seed)["together"], seed: 0},
        )
    return kinds


def features(shards, query, item, seeds):
    """A candidate's features by name, before their logarithms, in a model too small for trends."""
    trail, sessions = query[::-1][:TRAIL_LENGTH], [items for shard in shards for _, items in shard]
    row = {kind: d.FULL * each[item] for kind, each in votes(shards, trail, seeds).items()}
    events, holders = sum(each.count(item) for each in sessions), sum(item in e for e in sessions)
    row |= {"events": events, "repeats": d.YES * (events - holders) / (holders + 1)}
    row |= {"trend": d.YES, "surge": d.YES}
    if steps := [step for step, each in enumerate(trail) if each == item]:
        marks = {
            "is_last": 0 in steps,
            "is_previous": 1 in steps,
            "is_first": item == trail[-1],
            "distinct_nearness": 1 / (list(dict.fromkeys(trail)).index(item) + 1),
            "times": len(steps),
            "fresh_times": sum(d.FRESHNESS**step for step in steps),
            "runs": [each for each, _ in groupby(trail)].count(item),
            "followed": sum(trail[at + 1 : at + 2] == trail[:1] for at in steps),
            "followed_two": sum(trail[at + 1 : at + 3] == trail[:2] for at in steps),
            "preceded": sum(at > 0 and trail[at - 1] == trail[0] for at in steps),
            "followed_previous": sum(trail[at + 2 : at + 3] == trail[1:2] != [] for at in steps),
        }
        row |= {name: d.YES * mark for name, mark in marks.items()}
        row["nearness"] = d.FULL / (steps[0] + 1)
    return np.array([row.get(name, 0) for name in NAMES[: NAMES.index("bias")]], float)


def probabilities(weights, example):
    size, own = example["size"] + 1, example["own"]
    history = example["history"][:size] * (np.arange(size) < own)[:, None]
    rows = np.hstack([example["candidates"][:size], history, np.tile(example["query"], (size, 1))])
    odds = np.exp(np.maximum(rows @ weights[:-1].astype(float), 0) @ weights[-1])
    return odds / odds.sum()
