"""The last ten minutes of the process's own metrics, and the charts' figures from them."""

from collections import defaultdict
from math import inf
from time import time
from typing import Any, NamedTuple, Self

import numpy as np
from prometheus_client import CollectorRegistry

READING_SECONDS = 2
KEPT_SECONDS = 600
RATE_SECONDS = 5
FEWEST_SAMPLES = 100
"""With fewer sampled clicks in the kept history, the accuracy is that since the start."""

COUNTERS = {
    "learned": "records_learned_total",
    "rejected": "records_rejected_total",
    "samples": "accuracy_samples_total",
    "hits": "accuracy_hits_total",
    "reciprocal_ranks": "accuracy_reciprocal_ranks_total",
    "partial": "partial_replies_total",
    "snapshot_failures": "snapshot_failures_total",
    "missed": "log_gap_records_total",
}
LEVELS = {
    "lag": "lag_records",
    "model_bytes": "model_bytes",
    "process_bytes": "process_resident_memory_bytes",
    "snapshot_failing": "snapshot_failing",
}


class Totals(NamedTuple):
    """What the history keeps of a reading: sums over the shards."""

    time: float
    counts: dict[str, float]
    levels: dict[str, float]
    latencies: dict[float, float]
    """How many requests took at most so many seconds."""

    def since(self, earlier: Self) -> Self:
        """The rises. A shard that moves to another process takes its counts along, hence `max`."""
        return self._replace(
            time=self.time - earlier.time,
            counts={name: max(0, n - earlier.counts[name]) for name, n in self.counts.items()},
            latencies={bound: n - earlier.latencies[bound] for bound, n in self.latencies.items()},
        )

    def latency(self, quantile: float) -> float | None:
        """Interpolates within a bucket, as Prometheus does."""
        bounds, counts = zip((0.0, 0.0), *self.latencies.items())
        if not counts[-1]:
            return None
        return float(np.interp(quantile * counts[-1], counts[:-1], bounds[:-1]))


class Reading(NamedTuple):
    time: float
    samples: dict[str, list[dict[str, Any]]]
    """The very samples that Prometheus gets, by name: each has its labels and a `value`."""

    @classmethod
    def of(cls, registry: CollectorRegistry) -> Self:
        samples = defaultdict(list)
        for family in registry.collect():
            for sample in family.samples:
                name = sample.name.removeprefix("foretree_")
                samples[name].append({**sample.labels, "value": float(sample.value)})
        return cls(time(), dict(samples))

    def totals(self) -> Totals:
        calls = [each for each in self._all("http_requests_total") if each["route"][:4] == "/v1/"]
        counts = {key: self._sum(name) for key, name in COUNTERS.items()} | {
            "model": self._sum("requests_total", outcome="model"),
            "answered": self._sum("requests_total") - self._sum("requests_total", outcome="error"),
            "kafka_requests": self._sum("requests_total", source="kafka"),
            "kafka_errors": self._sum("requests_total", source="kafka", outcome="error"),
            "http_requests": sum(each["value"] for each in calls),
            "http_errors": sum(each["value"] for each in calls if int(each["status"]) >= 400),
        }
        levels = {key: self._sum(name) for key, name in LEVELS.items()}
        levels["freshness"] = max((s["value"] for s in self._all("freshness_seconds")), default=0)
        latencies: defaultdict[float, float] = defaultdict(float)
        for bucket in self._all("request_duration_seconds_bucket"):
            latencies[float(bucket["le"])] += bucket["value"]
        return Totals(self.time, counts, levels, latencies)

    def _all(self, name: str) -> list[dict[str, Any]]:
        return self.samples.get(name, [])

    def _sum(self, name: str, **labels: str) -> float:
        return sum(each["value"] for each in self._all(name) if labels.items() <= each.items())


class History:
    """One thread adds, and any may read: the lists are replaced, never changed."""

    def __init__(self) -> None:
        self.points: list[dict[str, float | None]] = []
        self._totals: list[Totals] = []

    def add(self, reading: Reading) -> None:
        totals, kept = reading.totals(), KEPT_SECONDS // READING_SECONDS
        self.points = [*self.points[-kept:], self.point(totals)]
        self._totals = [*self._totals[-kept:], totals]

    def rises(self, now: Totals, seconds: float = inf) -> Totals:
        """Since the newest reading that is at least `seconds` old, or else since the oldest."""
        kept = self._totals or [now]
        older = (each for each in reversed(kept) if each.time <= now.time - seconds)
        return now.since(next(older, kept[0]))

    def point(self, now: Totals) -> dict[str, float | None]:
        """Each chart's figures at one moment. None is a figure with nothing to measure."""
        recent, sampled = self.rises(now, RATE_SECONDS), self.rises(now).counts
        counts, is_recent = recent.counts, sampled["samples"] >= FEWEST_SAMPLES
        sampled = sampled if is_recent else now.counts
        return now.levels | {
            "time": now.time,
            "freshness": now.levels["freshness"] or None,
            "process_bytes": now.levels["process_bytes"] or None,
            **{
                key: _ratio(counts[key], recent.time) for key in ("learned", "rejected", "answered")
            },
            "errors": _ratio(counts["kafka_errors"] + counts["http_errors"], recent.time),
            "median": recent.latency(0.5),
            "slowest": recent.latency(0.99),
            "model": _ratio(counts["model"], counts["answered"]),
            "fallback": _ratio(counts["answered"] - counts["model"], counts["answered"]),
            "hit_rate": _ratio(sampled["hits"], sampled["samples"]),
            "mrr": _ratio(sampled["reciprocal_ranks"], sampled["samples"]),
            "samples": sampled["samples"],
            "sampled_seconds": self.rises(now).time if is_recent else None,
        }


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole > 0 else None
