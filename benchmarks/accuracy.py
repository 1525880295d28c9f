"""How often the default scorer is right. No figure here depends on the machine or its load."""

from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow.parquet as pq

from benchmarks.harness import Row, categories, data_path, sessions
from foretree import Model
from foretree.evaluation import (
    BASELINES,
    LIVE_BASELINES,
    Markov,
    ask,
    collect,
    sample_clicks,
    split,
)
from foretree.evaluation.trials import HeldOut, Live
from foretree.records import Batch

SETS = "nasa", "fifa", "msnbc", "diginetica", "tmall"
PUBLISHED = {"diginetica": ("CM-GNN", 0.5467, 0.1919), "tmall": ("TIE-DGNN", 0.3901, 0.1775)}
"""The best HitRate@20 and MRR@20 that are reported for graph networks, on the same splits."""
WITH_CATEGORIES = {"diginetica": 0.535, "tmall": 0.465}
"""The aims for HitRate@20."""
CHANGES = ("nasa", "fifa"), ("diginetica", "tmall")
CHECKPOINTS = 0, 250, 1_000, 4_000, 16_000
"""Sessions learned since the traffic changed."""
PROBE_SESSIONS = 2_000


def rows(quick):
    for name in SETS[:1] if quick else SETS:
        yield from next_click(name, sessions(name)[: 5_000 if quick else None])
    yield from live("globo", globo(20_000 if quick else None))
    if not quick:
        for name in PUBLISHED:
            yield from beside_graph_network(name)
            yield with_categories(name)
    for before, after in CHANGES[:1] if quick else CHANGES:
        yield from recovery(before, after, CHECKPOINTS[: 2 if quick else None])


def next_click(name, everything):
    train, test = split(everything)
    trial = HeldOut(train, sample_clicks(test))
    run, baselines = trial.run(Model), BASELINES | {"all-kth-order, 2": partial(Markov, order=2)}
    yield from beside_strongest(f"Next click, {name}", run, trial, baselines)
    ours, error = run.all.mrr(10).value, run.all.calibration_error()
    sharded = ask(Model(shards=12).fit(train), trial.clicks).mrr(10).value
    yield Row(f"12 shards, {name}", "library", "MRR@10", sharded, "one shard", ours, at_least=0.99)
    yield Row(f"Calibration, {name}", "library", "ECE", error, "budget", 0.03, at_most=1)


def with_categories(name):
    (train, test), model = split(sessions(name)), Model()
    model.set_items(categories(name))
    ours = ask(model.fit(train), sample_clicks(test), k=20).hit_rate(20).value
    work, aim = f"With categories, {name}", WITH_CATEGORIES[name]
    return Row(work, "library", "HitRate@20", ours, "the aim", aim, at_least=1)


def live(name, batch):
    trial = Live.of(batch)
    yield from beside_strongest(
        f"Live, {name}", trial.run(Model), trial, BASELINES | LIVE_BASELINES
    )


def beside_strongest(work, run, trial, baselines):
    """A row for all targets and one for unseen targets, each beside the baseline best at it."""
    rivals = {label: trial.run(make) for label, make in baselines.items()}
    for targets in "all", "unseen":
        ours = getattr(run, targets).mrr(10).value
        best, peer = max(
            (getattr(each, targets).mrr(10).value, label) for label, each in rivals.items()
        )
        yield Row(
            f"{work}, {targets} targets", "library", "MRR@10", ours, peer, best, at_least=1.03
        )


def globo(limit=None):
    """The news site's oldest `limit` clicks, as sessions with each click's time."""
    clicks = pq.read_table(data_path("news/globo.parquet")).slice(0, limit)
    visitors, sessions, items, milliseconds = (column.to_numpy() for column in clicks.columns)
    _, firsts, numbers = np.unique(sessions, return_index=True, return_inverse=True)
    order, starts = firsts[numbers].argsort(kind="stable"), np.sort(firsts)
    names, codes = np.unique(items[order], return_inverse=True)
    return Batch(
        list(map(str, names)),
        codes.astype(np.int32),
        np.bincount(numbers)[numbers[starts]].astype(np.int32),
        visitors[starts].astype(np.uint64) + 1,
        milliseconds[starts] / 1000,
        event_times=milliseconds[order] / 1000,
    )


def beside_graph_network(name):
    clicks = sample_clicks(collect(sessions(f"{name}-test")), limit=None)
    outcomes = ask(Model().fit(sessions(name)), clicks, k=20)
    figures = {"HitRate@20": outcomes.hit_rate(20), "MRR@20": outcomes.mrr(20)}
    network, *published = PUBLISHED[name]
    for (unit, ours), theirs in zip(figures.items(), published, strict=True):
        work = f"Published split, {name}"
        yield Row(work, "library", unit, ours.value, f"{network}, quoted", theirs, at_least=1)


def recovery(before, after, checkpoints):
    """One set follows another over the same item names, beside a model that saw only the second."""
    changed, fresh, stream = Model().fit(sessions(before)), Model(), sessions(after)
    for start, end in pairwise([0, *checkpoints]):
        for session in stream[start:end]:
            changed.add(session)
            fresh.add(session)
        clicks = sample_clicks(collect(stream[end : end + PROBE_SESSIONS]))
        ours, theirs = (ask(model, clicks).mrr(10).value for model in (changed, fresh))
        work = f"{before}, then {end:,} sessions of {after}"
        yield Row(work, "library", "MRR@10", ours, f"without {before}", theirs)
