"""What one service tells Prometheus. No label ever holds an item or a visitor.

The data path reports once for each batch. All that the model already counts is
read from it when somebody scrapes.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from time import perf_counter, time
from typing import Any

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)
from prometheus_client.core import CounterMetricFamily as Total
from prometheus_client.core import GaugeMetricFamily as Level
from prometheus_client.core import Metric

from foretree import Model

disable_created_metrics()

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
    "bytes": (Level, "model_bytes", "Memory in use by the shard, with its items' names."),
    "records": (Total, "records_learned", "Records learned."),
    "duplicates": (Total, "records_duplicate", "Records dropped because their id was seen."),
    "forgotten": (Total, "records_forgotten", "Records dropped because their visitor was erased."),
    "evicted": (Total, "sessions_evicted", "Sessions that left for their age or for room."),
    "lag": (Level, "lag_records", "Records in the shard's partition that are yet to be read."),
    "delay": (Level, "freshness_seconds", "How long records wait to be learned, or 0 if idle."),
    "unsaved": (Level, "unsaved_seconds", "Age of the oldest change that no snapshot holds."),
    "saved_at": (Level, "snapshot_timestamp_seconds", "When the last snapshot was written, or 0."),
    "failures": (Total, "snapshot_failures", "Snapshots that could not be written."),
    "failing": (Level, "snapshot_failing", "1 from a failed snapshot until one succeeds."),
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
    """The first change since a snapshot last began."""
    saving_since: float = 0
    """The first change before that, until a snapshot succeeds."""
    saved_at: float = 0
    failures: int = 0
    failing: bool = False
    missed: int = 0
    halted: bool = False

    def figures(self) -> dict[str, float]:
        now, delay = time(), 0.0
        if self.lag and self.sent_at:
            delay = now - self.sent_at
        elif now - self.learned_at < IDLE_SECONDS:
            delay = self.learned_at - self.sent_at
        unsaved = now - (self.saving_since or self.changed_at or now)
        return {**vars(self), "delay": max(delay, 0), "unsaved": unsaved}


class Metrics:
    """A registry of its own, so that several services can share a process. Safe across threads."""

    def __init__(
        self,
        model: Model,
        is_ready: Callable[[], bool] = lambda: True,
        has_log: Callable[[], bool] = lambda: True,
    ) -> None:
        self.model, self._is_ready, self._has_log = model, is_ready, has_log
        self._progress: defaultdict[str, Progress] = defaultdict(Progress)
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        own: dict[str, Any] = {"namespace": "foretree", "registry": self.registry}
        requests = Counter("requests", "Requests answered.", ["source", "outcome"], **own)
        rejected = Counter("records_rejected", "Records refused.", ["reason"], **own)
        latency = Histogram(
            "request_duration_seconds",
            "Time to answer a request.",
            ["source"],
            buckets=LATENCY_BOUNDS,
            **own,
        )
        self._requests = {key: requests.labels(*key) for key in product(SOURCES, OUTCOMES)}
        self._rejected = {reason: rejected.labels(reason) for reason in REASONS}
        self._latency = {source: latency.labels(source) for source in SOURCES}
        self._partial = Counter("partial_replies", "Replies that a shard missed.", **own)
        self._snapshots = Histogram(
            "snapshot_duration_seconds",
            "Time taken to write one shard's snapshot.",
            buckets=SNAPSHOT_BOUNDS,
            **own,
        )
        self.outcomes_dropped = Counter(
            "outcomes_dropped", "Copies for the monitor that could not be kept.", **own
        )

    def learned(self, shard: str, lag: int, timestamp: float | None = None) -> None:
        """A batch is in. `timestamp` is its last record's. Without one, only the lag changes."""
        progress = self._progress[shard]
        progress.lag, progress.halted = max(lag, 0), False
        if timestamp:
            progress.sent_at, progress.learned_at = timestamp, time()

    def changed(self, shard: str) -> None:
        progress = self._progress[shard]
        progress.changed_at = progress.changed_at or time()

    def rejected(self, reason: str) -> None:
        self._rejected[reason].inc()

    def answered(self, source: str, outcomes: list[str], seconds: float, partial: int = 0) -> None:
        """A batch of requests, each of which waited `seconds` in this process for its answer."""
        for outcome in set(outcomes):
            self._requests[source, outcome].inc(outcomes.count(outcome))
        observe = self._latency[source].observe
        for _ in outcomes:
            observe(seconds)
        if partial:
            self._partial.inc(partial)

    def log_gap(self, shard: str, records: int = 0) -> None:
        """The shard halts until it learns again. `records` is 0 if nobody can say how many left."""
        self._progress[shard].missed += records
        self._progress[shard].halted = True

    @contextmanager
    def snapshot(self, shard: str) -> Iterator[None]:
        """Surrounds the writing of a snapshot. An exception counts as a failure, and passes on."""
        progress, start = self._progress[shard], perf_counter()
        progress.saving_since, progress.changed_at = progress.saving_since or progress.changed_at, 0
        try:
            yield
        except Exception:
            progress.failures, progress.failing = progress.failures + 1, True
            raise
        progress.saved_at, progress.saving_since, progress.failing = time(), 0, False
        self._snapshots.observe(perf_counter() - start)

    def shards(self) -> dict[str, dict[str, float]]:
        """The figures of each shard that the model holds now."""
        stats = self.model.stats()
        return {name: stats[name]._asdict() | self._progress[name].figures() for name in stats}

    def collect(self) -> Iterable[Metric]:
        shards, accuracy = self.shards(), self.model.tuner.accuracy
        for field, (kind, name, text) in SHARD_METRICS.items():
            family = kind(f"foretree_{name}", text, labels=["shard"])
            for shard, figures in shards.items():
                family.add_metric([shard], figures[field])
            yield family
        yield Level("foretree_ready", "1 while the service can answer.", self._is_ready())
        yield Level(
            "foretree_log_connected",
            "0 while no broker answers, or the local log cannot be written.",
            self._has_log(),
        )
        yield Level("foretree_items", "Distinct items known.", len(self.model.store.vocabulary))
        yield Level(
            "foretree_catalogue_full_ratio",
            "The catalogue's size as a share of its cap.",
            self.model.catalogue.usage().total / self.model.catalogue.max_bytes,
        )
        for name, text, value in (
            ("samples", "Clicks that were predicted before they were learned.", accuracy.samples),
            ("hits", "Sampled clicks that were among 10 predictions.", accuracy.hits),
            ("reciprocal_ranks", "Sum of 1 / rank over the hits.", accuracy.reciprocal_ranks),
        ):
            yield Total(f"foretree_accuracy_{name}", text, value)
