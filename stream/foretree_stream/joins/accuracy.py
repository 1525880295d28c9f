"""How often the predictions came true: the join, its totals, and their form as counters."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial

from msgspec import Struct, field
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from foretree_stream.joins.exactly_once import ExactlyOnce, Position, Table
from foretree_stream.joins.visits import Visit
from foretree_stream.protocol.outcomes import (
    VISIT_SECONDS,
    Clicked,
    Outcome,
    PrefetchUsed,
    Served,
    Tick,
)

BANDS = 10
"""Calibration is counted in this many equal bands of the first prediction's score."""
LABELS = ["partition", "scorer", "group"]

TOTALS = {
    "replies": "Replies to sampled visitors.",
    "judged": "Replies that a click followed.",
    "hits": "Judged replies that held the clicked item among their first 10.",
    "reciprocal_ranks": "Sum of 1 / rank over the hits.",
    "prefetches": "Pages that browsers were told to prefetch.",
    "prefetches_used": "Page views that a prefetch served.",
}
BAND_TOTALS = {
    "replies": "Judged replies from the model, by the band of their first score.",
    "scores": "Sum of those first scores.",
    "hits": "Those replies whose first prediction was the clicked item.",
}


class Band(Struct, array_like=True):
    replies: int = 0
    scores: float = 0
    hits: int = 0


class Counts(Struct, array_like=True):
    """The totals of one scorer and holdout group."""

    replies: int = 0
    judged: int = 0
    hits: int = 0
    reciprocal_ranks: float = 0
    prefetches: int = 0
    prefetches_used: int = 0
    bands: list[Band] = field(default_factory=lambda: [Band() for _ in range(BANDS)])

    def judge(self, reply: Served, clicked: int) -> None:
        self.judged += 1
        if clicked in reply.items:
            self.hits += 1
            self.reciprocal_ranks += 1 / (reply.items.index(clicked) + 1)
        # The classic scorers' scores are not chances, and may lie anywhere.
        if reply.confidence is not None and 0 <= reply.confidence <= 1:
            band = self.bands[min(int(reply.confidence * BANDS), BANDS - 1)]
            band.replies += 1
            band.scores += reply.confidence
            band.hits += reply.items[:1] == (clicked,)


Totals = dict[tuple[str, str], Counts]
"""By scorer and group."""


class AccuracyJoin:
    def __init__(self, table: Table) -> None:
        self.table, self._entries = table, ExactlyOnce(table, Visit, Totals)

    def apply(self, partition: int, position: Position, visitor: bytes, outcome: Outcome) -> None:
        entries = self._entries
        if isinstance(outcome, Served | Clicked):
            entries.update(partition, position, visitor, partial(_judge, outcome))
        elif isinstance(outcome, PrefetchUsed):
            with entries.changing_totals(partition, position) as totals:
                _counts(totals, outcome).prefetches_used += 1
        elif isinstance(outcome, Tick):
            with entries.changing_totals(partition, position):
                for key in entries.keys(partition):
                    entries.prune(key, lambda _, last: last >= outcome.time - VISIT_SECONDS)

    def metrics(self, partitions: Iterable[int]) -> Iterator[Metric]:
        by_labels, visitors = {}, 0
        for partition in partitions:
            visitors += len(self._entries.keys(partition))
            for labels, counts in self._entries.totals(partition).items():
                by_labels[str(partition), *labels] = counts
        yield from _counters(by_labels)
        yield GaugeMetricFamily("foretree_monitor_visitors", "Visitors remembered.", visitors)


def _judge(outcome: Served | Clicked, visit: Visit, totals: Totals) -> bool:
    if not visit.add(outcome):
        return False
    if isinstance(outcome, Served):
        _counts(totals, outcome).replies += 1
        _counts(totals, outcome).prefetches += outcome.prefetches
    for reply, clicked in visit.settle():
        _counts(totals, reply).judge(reply, clicked)
    return True


def _counts(totals: Totals, outcome: Served | PrefetchUsed) -> Counts:
    return totals.setdefault((outcome.scorer, outcome.group), Counts())


def _counters(by_labels: Mapping[tuple[str, str, str], Counts]) -> Iterator[Metric]:
    """Keyed by `LABELS`. The partition keeps each series whole through a rebalance."""
    for name, text in TOTALS.items():
        family = CounterMetricFamily(f"foretree_monitor_{name}", text, labels=LABELS)
        for labels, counts in by_labels.items():
            family.add_metric(labels, getattr(counts, name))
        yield family
    for name, text in BAND_TOTALS.items():
        family = CounterMetricFamily(
            f"foretree_monitor_calibration_{name}", text, labels=[*LABELS, "band"]
        )
        for labels, counts in by_labels.items():
            for number, band in enumerate(counts.bands):
                bounds = f"{number / BANDS:.1f}-{(number + 1) / BANDS:.1f}"
                family.add_metric([*labels, bounds], getattr(band, name))
        yield family
