"""What one service tells Prometheus. No label ever holds an item or a visitor.

The data path reports once for each batch, into plain numbers. All that the model already counts
is read from it when somebody scrapes.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate
from threading import Lock
from time import perf_counter, time

import prometheus_client as prometheus
from prometheus_client.core import CounterMetricFamily as Total
from prometheus_client.core import GaugeMetricFamily as Level
from prometheus_client.core import HistogramMetricFamily, Metric
from prometheus_client.utils import floatToGoString

from foretree import Model

SOURCES = ("kafka", "http")
OUTCOMES = ("model", "popular", "none", "error")
REASONS = ("malformed", "invalid", "too_large")
"""These start at 0, or Prometheus would miss their first rise."""
LATENCY_BOUNDS = (1e-4, 2.5e-4, 5e-4, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
SNAPSHOT_BOUNDS = (0.01, 0.05, 0.25, 1, 5, 15, 60, 300)
IDLE_SECONDS = 30
"""A shard that has had nothing to learn for so long is fresh, however old its last record."""

SHARD_METRICS = {
    "sessions": (Level, "sessions", "Sessions that the shard holds."),
    "events": (Level, "events", "Events that the shard holds."),
    "bytes": (Level, "model_bytes", "Memory in use by the shard's tree and index."),
    "records": (Total, "records_learned", "Records learned."),
    "duplicates": (Total, "records_duplicate", "Records dropped because their id was seen."),
    "forgotten": (Total, "records_forgotten", "Records dropped because their visitor was erased."),
    "evicted": (Total, "sessions_evicted", "Sessions that left for their age or for room."),
    "lag": (Level, "lag_records", "Records in the shard's partition that are yet to be read."),
    "delay": (Level, "freshness_seconds", "How long records wait to be learned, or 0 if idle."),
    "unsaved": (Level, "unsaved_seconds", "Age of the oldest change that no snapshot holds."),
    "saved_at": (Level, "snapshot_timestamp_seconds", "When the last snapshot was written, or 0."),
    "failures": (Total, "snapshot_failures", "Snapshots that could not be written."),
    "missed": (Total, "log_gap_records", "Offsets that left the log before they were read."),
    "halted": (Level, "halted", "1 while the shard waits at a gap in its log."),
}
"""For each field of `ShardStats` and `Progress`: the metric's type, name and help."""


@dataclass
class Progress:
    """How a shard stands against its log and its snapshots."""

    lag: int = 0
    sent_at: float = 0
    """The newest record's timestamp."""
    learned_at: float = 0
    changed_at: float = 0
    saved_at: float = 0
    failures: int = 0
    missed: int = 0
    halted: bool = False

    def figures(self) -> dict[str, float]:
        now, delay = time(), 0.0
        if self.lag and self.sent_at:
            delay = now - self.sent_at
        elif now - self.learned_at < IDLE_SECONDS:
            delay = self.learned_at - self.sent_at
        unsaved = self.changed_at and now - self.changed_at
        return {**vars(self), "delay": max(delay, 0), "unsaved": unsaved}


class Answers:
    """One source's requests. The library's histogram cannot take a whole batch in one call."""

    def __init__(self) -> None:
        self.outcomes = dict.fromkeys(OUTCOMES, 0)
        self.latencies = [0] * (len(LATENCY_BOUNDS) + 1)
        self.seconds = 0.0

    def buckets(self) -> list[tuple[str, int]]:
        bounds = map(floatToGoString, (*LATENCY_BOUNDS, float("inf")))
        return list(zip(bounds, accumulate(self.latencies)))


class Metrics:
    """A registry of its own, so that several services can share a process. Safe across threads."""

    def __init__(self, model: Model, is_ready: Callable[[], bool] = lambda: True) -> None:
        self.model, self.is_ready = model, is_ready
        self._lock = Lock()
        self._progress: defaultdict[str, Progress] = defaultdict(Progress)
        self._answers = {source: Answers() for source in SOURCES}
        self._rejected = Counter(dict.fromkeys(REASONS, 0))
        self._partial = 0
        self.registry = prometheus.CollectorRegistry()
        self.registry.register(self)
        prometheus.ProcessCollector(registry=self.registry)
        self._snapshots = prometheus.Histogram(
            "foretree_snapshot_duration_seconds",
            "Time taken to write one shard's snapshot.",
            buckets=SNAPSHOT_BOUNDS,
            registry=self.registry,
        )

    def learned(self, shard: str, lag: int, timestamp: float | None = None) -> None:
        """A batch is in. `timestamp` is its last record's. Without one, only the lag is news."""
        progress = self._progress[shard]
        progress.lag, progress.halted = max(lag, 0), False
        if timestamp is not None:
            progress.sent_at, progress.learned_at = timestamp, time()
            progress.changed_at = progress.changed_at or progress.learned_at

    def rejected(self, reason: str, records: int = 1) -> None:
        """`reason` is one of a few fixed codes, never text from the record."""
        with self._lock:
            self._rejected[reason] += records

    def answered(self, source: str, outcomes: list[str], seconds: float, partial: int = 0) -> None:
        """A batch of requests, each of which waited `seconds` in this process for its answer."""
        answers = self._answers[source]
        with self._lock:
            for outcome in outcomes:
                answers.outcomes[outcome] += 1
            answers.latencies[bisect_left(LATENCY_BOUNDS, seconds)] += len(outcomes)
            answers.seconds += seconds * len(outcomes)
            self._partial += partial

    def log_gap(self, shard: str, records: int = 0) -> None:
        """The shard halts until it learns again. `records` is 0 if nobody can say how many left."""
        self._progress[shard].missed += records
        self._progress[shard].halted = True

    @contextmanager
    def snapshot(self, shard: str) -> Iterator[None]:
        """Surrounds the writing of a snapshot. An exception counts as a failure, and passes on."""
        progress, start = self._progress[shard], perf_counter()
        try:
            yield
        except Exception:
            progress.failures += 1
            raise
        progress.saved_at, progress.changed_at = time(), 0
        self._snapshots.observe(perf_counter() - start)

    def shards(self) -> dict[str, dict[str, float]]:
        """The figures of each shard that the model holds now."""
        stats = self.model.stats()
        return {name: stats[name]._asdict() | self._progress[name].figures() for name in stats}

    def collect(self) -> Iterable[Metric]:
        with self._lock:
            traffic = list(self._traffic())
        return [*traffic, *self._of_shards(), *self._of_model()]

    def _of_shards(self) -> Iterator[Metric]:
        shards = self.shards()
        for field, (kind, name, text) in SHARD_METRICS.items():
            family = kind(f"foretree_{name}", text, labels=["shard"])
            for shard, figures in shards.items():
                family.add_metric([shard], figures[field])
            yield family

    def _of_model(self) -> Iterator[Metric]:
        accuracy = self.model.tuner.accuracy
        yield Level("foretree_ready", "1 while the service can answer.", self.is_ready())
        yield Level("foretree_items", "Distinct items known.", len(self.model.store.vocabulary))
        for name, text, value in (
            ("samples", "Clicks that were predicted before they were learned.", accuracy.samples),
            ("hits", "Sampled clicks that were among 10 predictions.", accuracy.hits),
            ("reciprocal_ranks", "Sum of 1 / rank over the hits.", accuracy.reciprocal_ranks),
        ):
            yield Total(f"foretree_accuracy_{name}", text, value)

    def _traffic(self) -> Iterator[Metric]:
        rejected = Total("foretree_records_rejected", "Records refused.", labels=["reason"])
        for reason, records in self._rejected.items():
            rejected.add_metric([reason], records)
        requests = Total("foretree_requests", "Requests answered.", labels=["source", "outcome"])
        latency = HistogramMetricFamily(
            "foretree_request_duration_seconds", "Time to answer a request.", labels=["source"]
        )
        for source, answers in self._answers.items():
            latency.add_metric([source], answers.buckets(), answers.seconds)
            for outcome, count in answers.outcomes.items():
                requests.add_metric([source, outcome], count)
        yield from (rejected, requests, latency)
        yield Total("foretree_partial_replies", "Replies that a shard missed.", self._partial)
