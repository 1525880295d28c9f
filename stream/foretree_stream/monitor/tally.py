"""The running totals of the live figures, and their form as Prometheus counters."""

from collections.abc import Iterator, Mapping

from msgspec import Struct, field
from prometheus_client.core import CounterMetricFamily

from foretree_stream.protocol.outcomes import Served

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


class Tally(Struct, array_like=True):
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


def counters(tallies: Mapping[tuple[str, str, str], Tally]) -> Iterator[CounterMetricFamily]:
    """`tallies` is keyed by `LABELS`. The partition keeps each series whole through a rebalance."""
    for name, text in TOTALS.items():
        family = CounterMetricFamily(f"foretree_monitor_{name}", text, labels=LABELS)
        for labels, tally in tallies.items():
            family.add_metric(labels, getattr(tally, name))
        yield family
    for name, text in BAND_TOTALS.items():
        family = CounterMetricFamily(
            f"foretree_monitor_calibration_{name}", text, labels=[*LABELS, "band"]
        )
        for labels, tally in tallies.items():
            for number, band in enumerate(tally.bands):
                bounds = f"{number / BANDS:.1f}-{(number + 1) / BANDS:.1f}"
                family.add_metric([*labels, bounds], getattr(band, name))
        yield family
