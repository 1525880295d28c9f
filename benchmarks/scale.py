"""A large model in the service, on real Kafka: memory, restart time and prediction time.

Memory is read from /proc, so this runs on Linux only.
"""

import tempfile
import time
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median

import msgspec
import numpy as np
from confluent_kafka import Producer

from benchmarks.harness import Row, in_turns
from foretree import Model
from foretree.records import Batch
from tests.support import Server, shared_broker, unique_prefix

SHARDS = 6
MEAN_LENGTH = 6.5
SMALL = 1_000_000
MB = 1e6


def rows(quick):
    events, items = (2 * SMALL, 20_000) if quick else (50 * SMALL, 500_000)
    names = [f"/product/{number}" for number in range(items)]
    size = f"{events // SMALL}M events"
    with (
        shared_broker() as brokers,
        unique_prefix(brokers) as prefix,
        tempfile.TemporaryDirectory() as folder,
    ):

        def serve(state, max_events=events):
            flags = "--partitions", SHARDS, "--max-events", max_events
            return Server(brokers, prefix, Path(folder, state), *flags)

        with serve("names") as server:
            server.wait_until_ready()
            send(brokers, prefix, (names[at : at + 10] for at in range(0, items, 10)))
            server.wait_for(lambda: server.metric("foretree_events") == items)
            for_names = memory(server, "VmRSS")
        for seed in range(events // SMALL):
            send(brokers, prefix, traffic(names, SMALL, seed).sessions())

        with serve("whole") as server:
            replay = seconds_until_ready(server)
            each = (memory(server, "VmRSS") - for_names) / server.metric("foretree_events")
            server.stop()
        work = f"RSS at {size}, less that of the names"
        yield Row(work, "Kafka", "bytes/event", each, "budget", 24, at_most=1)

        with serve("whole") as server:
            restart = seconds_until_ready(server)
            peak, steady = memory(server, "VmHWM") / MB, memory(server, "VmRSS") / MB
        yield Row(f"Restart with {size}", "Kafka", "s", restart, "replay", replay, at_most=0.1)
        yield Row("Peak RSS in that restart", "Kafka", "MB", peak, "steady", steady, at_most=1.3)

        with serve("capped", max_events=events // 10 // SHARDS) as server:
            early, late = peaks_past_the_cap(server, events)
        work = "Peak RSS over ten times the cap"
        yield Row(work, "Kafka", "MB", late / MB, "over three times", early / MB, at_most=1.1)

        large = Model.load(Path(folder, "whole"))
    small = Model(shards=SHARDS, min_visitors=3).fit(traffic(names, SMALL, seed=0))
    times = (partial(median_microseconds, each, names, count(999)) for each in (large, small))
    ours, theirs = in_turns(times, 5, median)
    yield Row(f"Median `predict` at {size}", "library", "µs", ours, "at 1M", theirs, at_most=2)


def traffic(names, events, seed):
    """Item popularity follows Zipf's law, and most clicks stay near their session's first item."""
    random = np.random.default_rng(seed)
    lengths = random.geometric(1 / MEAN_LENGTH, int(events / MEAN_LENGTH)).astype(np.int32)

    def zipf(count):
        return (len(names) ** random.random(count)).astype(np.int32) - 1

    nearby = zipf(len(lengths)).repeat(lengths) + random.geometric(0.2, lengths.sum())
    codes = np.where(random.random(len(nearby)) < 0.7, nearby, zipf(len(nearby))) % len(names)
    return Batch(names, codes.astype(np.int32), lengths)


def send(brokers, prefix, sessions):
    settings = {"linger.ms": 50, "queue.buffering.max.messages": 0, "compression.type": "lz4"}
    producer = Producer({"bootstrap.servers": brokers, **settings})
    for number, items in enumerate(sessions):
        value = msgspec.msgpack.encode({"items": items})
        producer.produce(f"{prefix}.sessions", value, partition=number % SHARDS)
    producer.flush()


def seconds_until_ready(server):
    start = time.perf_counter()
    server.wait_until_ready()
    return time.perf_counter() - start


def peaks_past_the_cap(server, events):
    """The highest RSS once three tenths of the records are read, and once all are."""
    sessions = events / MEAN_LENGTH

    def read():
        return server.metric("foretree_sessions") + server.metric("foretree_sessions_evicted_total")

    server.wait_for(lambda: read() >= 0.3 * sessions, interval=0.25)
    early = memory(server, "VmHWM")
    server.wait_until_ready()
    return early, memory(server, "VmHWM")


def memory(server, field):
    status = Path(f"/proc/{server.popen.pid}/status").read_text()
    return 1024 * int(status.split(f"{field}:")[1].split()[0])


def median_microseconds(model, names, seeds):
    queries = [session[:5] for session in traffic(names, 30_000, next(seeds)).sessions()]

    def once(query):
        start = time.perf_counter()
        model.predict(query)
        return time.perf_counter() - start

    return 1e6 * median(map(once, queries))
