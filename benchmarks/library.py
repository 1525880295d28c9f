"""Storing and predicting in one process, beside PyPI's `cpt` with its default settings."""

import os
import time
from functools import partial
from itertools import zip_longest
from random import Random
from statistics import geometric_mean

from benchmarks.harness import Row, best_of, in_turns, sessions
from foretree import Model
from foretree.answering.requests import Request
from foretree.records import Record
from foretree.store.shard import Position, Shard

SETS = "nasa", "fifa", "msnbc", "diginetica", "tmall"
PEER = "PyPI cpt"
PEER_CONTEXT = 5
"""`cpt` gets a query's last five items, as it finds no match for more. foretree gets them all."""


def rows(quick):
    ratios = []
    for name in SETS[:1] if quick else SETS:
        yield from storing(name, repeats=1 if quick else 3)
        yield (row := predicting(name, count=100 if quick else 3_000))
        ratios.append(row.ratio)
    work = "`predict`, geometric mean of those"
    yield Row(work, "library", "x", geometric_mean(ratios), f"{PEER}'s batch", 1, at_least=25)
    yield from in_other_ways("nasa", count=600 if quick else 20_000)


def storing(name, repeats):
    from cpt.cpt import Cpt

    def fit_seconds(make):
        # Read anew each time, so that no string has its hash cached.
        fits = (partial(make().fit, sessions(name)) for _ in range(repeats))
        return min(best_of(fit, 1, time.process_time) for fit in fits)

    model = Model().fit(sessions(name))
    stats = model.store.shards["0"].stats()  # Without the names.
    ours, learning, theirs = map(fit_seconds, (partial(Model, frozen=True), Model, Cpt))
    rates = stats.events / ours / 1e6, PEER, stats.events / theirs / 1e6
    yield Row(f"Store {name}", "library", "M events/s", *rates, at_least=2)
    yield Row(f"Learn weights, {name}", "library", "s", learning - ours, "budget", 2, at_most=1)
    size = stats.bytes / stats.events
    yield Row(f"Hold {name}", "library", "bytes/event", size, "budget", 24, at_most=1)
    yield Row(f"Summaries, {name}", "library", "MiB", model.scorer.nbytes / 2**20, "their cap", 64)


def predicting(name, count):
    from cpt.cpt import Cpt

    train, queries = split(name, count)
    model, peer = Model().fit(train), Cpt()
    peer.fit(train)
    short = [query[-PEER_CONTEXT:] for query in queries]
    batch = partial(peer.predict_k, short, 10, multithreading=False)
    rates = (
        lambda: one_by_one(model, queries, 3),
        lambda: count / best_of(batch, 1, time.process_time),
    )
    ours, theirs = in_turns(rates, 2, max)
    work = f"`predict`, one query per call, {name}"
    return Row(work, "library", "queries/s", ours, f"{PEER}'s batch", theirs, at_least=2)


def in_other_ways(name, count):
    train, queries = split(name, count)
    models = Model().fit(train), click_by_click(train), Model(shards=12).fit(train)
    rates = (
        *(partial(in_a_batch, models[0], queries, cores) for cores in (1, 2)),
        *(partial(one_by_one, model, queries, 1) for model in models),
    )
    one_core, two_cores, rate, clicked, sharded = in_turns(rates, 5, max)
    work = f"`predict_many`, two cores, {name}"
    yield Row(work, "library", "queries/s", two_cores, "one core", one_core, at_least=1.7)
    work = f"`predict`, model built click by click, {name}"
    yield Row(work, "library", "queries/s", clicked, "from sessions", rate, at_least=0.67)
    yield Row(f"`predict`, 12 shards, {name}", "library", "queries/s", sharded, "one shard", rate)
    alike = [Request(items=query, exclude=queries[0][:1]) for query in queries]
    unlike = [Request(items=query, exclude=query[-1:]) for query in queries]
    rates = in_turns((partial(by_engine, models[0], each) for each in (unlike, alike)), 5, max)
    work = f"Batches of requests that each have their own filter, {name}"
    yield Row(work, "library", "queries/s", rates[0], "one filter for all", rates[1])


def split(name, count):
    """The first four fifths of a set, and random prefixes of the sessions in the rest."""
    everything = sessions(name)
    cut = len(everything) * 4 // 5
    clicks = [(session, end) for session in everything[cut:] for end in range(1, len(session))]
    return everything[:cut], [session[:end] for session, end in Random(1).sample(clicks, count)]


def one_by_one(model, queries, repeats):
    def ask():
        for query in queries:
            model.predict(query)

    return len(queries) / best_of(ask, repeats, time.process_time)


def by_engine(model, requests, size=100):
    def ask():
        for start in range(0, len(requests), size):
            model.engine.answer(requests[start : start + size])

    return len(requests) / best_of(ask, 1, time.process_time)


def in_a_batch(model, queries, cores):
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:cores])
    try:
        return len(queries) / best_of(partial(model.predict_many, queries), 1)
    finally:
        os.sched_setaffinity(0, allowed)


def click_by_click(train, at_once=1_000):
    """A model that saw a thousand sessions interleaved at any time."""
    model = Model(shards=0)
    model.store.attach("p0", Shard(Position(0)))
    for first in range(0, len(train), at_once):
        for step in zip_longest(*train[first : first + at_once]):
            clicks = [Record([item], first + n) for n, item in enumerate(step) if item is not None]
            model.trainer.learn("p0", clicks, Position(0))
    return model
