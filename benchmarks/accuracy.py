"""How often the default scorer is right. No figure here depends on the machine or its load."""

from itertools import pairwise

from benchmarks.harness import Row, sessions
from foretree import Model
from foretree.evaluation import BASELINES, Baseline, ask, collect, sample_clicks, split

SETS = "nasa", "fifa", "msnbc", "diginetica", "tmall"
PUBLISHED = {"diginetica": (0.5467, 0.1919), "tmall": (0.3469, 0.1641)}
"""HitRate@20 and MRR@20 that are reported for the graph network CM-GNN, on the same splits."""
CHANGES = ("nasa", "fifa"), ("diginetica", "tmall")
CHECKPOINTS = 0, 250, 1_000, 4_000, 16_000
"""Sessions learned since the traffic changed."""
PROBE_SESSIONS = 2_000


def rows(quick):
    for name in SETS[:1] if quick else SETS:
        yield from next_click(name, sessions(name)[: 5_000 if quick else None])
    if not quick:
        for name in PUBLISHED:
            yield from beside_graph_network(name)
    for before, after in CHANGES[:1] if quick else CHANGES:
        yield from recovery(before, after, CHECKPOINTS[: 2 if quick else None])


def next_click(name, everything):
    train, test = split(everything)
    clicks = sample_clicks(test)

    def mrr(predictor):
        return ask(predictor.fit(train), clicks).mrr(10).value

    baselines = {label: make() for label, make in BASELINES.items()}
    baselines["all-kth-order, 2"] = Baseline(order=2)
    best, peer = max((mrr(baseline), label) for label, baseline in baselines.items())
    outcomes = ask(Model().fit(train), clicks)
    ours, error = outcomes.mrr(10).value, outcomes.calibration_error()
    yield Row(f"Next click, {name}", "library", "MRR@10", ours, peer, best, at_least=1.03)
    sharded = mrr(Model(shards=12))
    yield Row(f"12 shards, {name}", "library", "MRR@10", sharded, "one shard", ours, at_least=0.99)
    yield Row(f"Calibration, {name}", "library", "ECE", error, "budget", 0.03, at_most=1)


def beside_graph_network(name):
    clicks = sample_clicks(collect(sessions(f"{name}-test")), limit=None)
    outcomes = ask(Model().fit(sessions(name)), clicks, k=20)
    figures = {"HitRate@20": outcomes.hit_rate(20), "MRR@20": outcomes.mrr(20)}
    for (unit, ours), theirs in zip(figures.items(), PUBLISHED[name], strict=True):
        work = f"Published split, {name}"
        yield Row(work, "library", unit, ours.value, "CM-GNN, quoted", theirs, at_least=1)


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
