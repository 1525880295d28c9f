"""What metrics, and the copies for the monitor, cost a service on real Kafka.

Two runs of a service differ by more than the cost in question. So one run clocks the CPU time
inside each call to the metrics, a scrape every second included, and the service's rate is set
beside the rate that it would have had without that time.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from prometheus_client import generate_latest

from benchmarks import harness
from benchmarks.harness import Row
from foretree.records import Record
from foretree_stream.log.kafka import Connection
from foretree_stream.protocol import wire
from foretree_stream.service import Service
from foretree_stream.settings import Settings
from tests.support import shared_broker, unique_prefix

SCRAPE_SECONDS = 1
TARGETS = {"metrics": 0.97, "outcome copies": None}


class Stopwatch:
    def __init__(self, service: Service) -> None:
        self.spent: defaultdict[str, float] = defaultdict(float)
        self._reading = min(-time.thread_time() + time.thread_time() for _ in range(1_000))
        """What the clock adds to each call by being read."""
        for part, owner, methods in (
            ("metrics", service.metrics, ("learned", "changed", "rejected", "answered")),
            ("outcome copies", service.sampler, ("clicked", "served")),
        ):
            for method in methods:
                setattr(owner, method, self._clocked(part, getattr(owner, method)))
        self._scrape = self._clocked("metrics", lambda: generate_latest(service.metrics.registry))

    def rows(self, work: str, interface: str, count: int, step: Callable[[], bool]) -> list[Row]:
        """Call `step` until it says that the work is done."""
        self.spent.clear()
        start, scrape_at = time.process_time(), 0.0
        while not step():
            if time.monotonic() >= scrape_at:
                scrape_at = time.monotonic() + SCRAPE_SECONDS
                self._scrape()
        seconds = time.process_time() - start
        without = {part: count / (seconds - self.spent[part]) for part in TARGETS}
        return [
            Row(work, interface, "per CPU s", count / seconds, f"no {part}", rate, TARGETS[part])
            for part, rate in without.items()
        ]

    def _clocked(self, part: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def clocked(*arguments: Any, **keywords: Any) -> None:
            start = time.thread_time()
            function(*arguments, **keywords)
            self.spent[part] += time.thread_time() - start - self._reading

        return clocked


def reaches(count: int, progress: Callable[[], float]) -> Callable[[], bool]:
    def step() -> bool:
        time.sleep(0.05)
        return progress() >= count

    return step


def measure(service: Service, sessions: list[list[str]], requests: int) -> Iterator[Row]:
    stopwatch, store = Stopwatch(service), service.model.store
    clicks = [Record([item], visitor=f"v{n}") for n, items in enumerate(sessions) for item in items]
    # A lock holds the service back while the backlog is made, which is not its work.
    with store.writing:
        service.send(clicks).result()
    learned = reaches(len(clicks), lambda: sum(s.records for s in service.model.stats().values()))
    yield from stopwatch.rows("Learn single clicks", "Kafka", len(clicks), learned)

    queries = enumerate(islice(cycle(sessions), requests))
    asked = [wire.Request(str(n), items[:3], visitor=f"w{n}") for n, items in queries]
    producer = service.connection.producer()
    with store.changing:
        for request in asked:
            producer.produce(service.connection.topics.requests, wire.encode(request))
        producer.flush()
    answered = reaches(
        requests,
        lambda: service.metrics.registry.get_sample_value(
            "foretree_request_duration_seconds_count", {"source": "kafka"}
        ),
    )
    yield from stopwatch.rows("Answer a backlog", "Kafka", requests, answered)

    def answer_one() -> bool:
        service.answer([asked.pop()], times=[time.time()])
        return not asked

    yield from stopwatch.rows("Answer one request at a time", "library", requests, answer_one)


def rows(quick: bool) -> Iterator[Row]:
    sessions = harness.sessions("nasa")[: 5_000 if quick else None]
    with (
        shared_broker() as brokers,
        unique_prefix(brokers) as prefix,
        TemporaryDirectory() as state,
    ):
        settings = Settings(Path(state), request_ttl=3_600)
        with Service(Connection(brokers, prefix), settings) as service:
            yield from measure(service.wait_until_ready(), sessions, 3_000 if quick else 50_000)
