"""What browsers report of their prefetches and their waits."""

from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Histogram

from foretree_stream.http.public.messages import Beacon, Group

WAIT_BOUNDS = (0.01, 0.025, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4)
CHANCE_BOUNDS = tuple(tenths / 10 for tenths in range(1, 10))
LONGEST_WAIT = 60


class BeaconMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(name, text, labels, "foretree", registry=registry)

        def histogram(name: str, text: str, bounds: tuple[float, ...], *labels: str) -> Histogram:
            return Histogram(name, text, labels, "foretree", registry=registry, buckets=bounds)

        self.beacons = counter("beacons", "Beacons, by what became of them.", "outcome")
        self._views = counter("page_views", "Page views that were learned.", "group")
        self._chosen = counter(
            "prefetches", "Pages chosen to fetch at once. Only `live` fetches them.", "group"
        )
        self._used = counter("prefetches_used", "Page views that came from such a prefetch.")
        self._hovered = counter("hover_prefetches_used", "Page views that were fetched on hover.")
        self._chances = histogram(
            "prefetch_chance", "The chance given to each page that was chosen.", CHANCE_BOUNDS
        )
        self._opened = histogram(
            "prefetch_opened_chance", "The same, for those that were opened next.", CHANCE_BOUNDS
        )
        self._waits = histogram(
            "page_wait_seconds",
            "Time from the start of a navigation to the page's first byte.",
            WAIT_BOUNDS,
            "group",
        )
        self.beacons.labels("learned")
        for group in get_args(Group):
            for metric in (self._views, self._chosen, self._waits):
                metric.labels(group)

    def count_view(self, beacon: Beacon) -> None:
        self._views.labels(beacon.group).inc()
        self.count_chosen(beacon)
        (self._hovered if beacon.hovered else self._used).inc(beacon.used)
        if beacon.chance is not None:
            self._opened.observe(beacon.chance)
        if beacon.wait is not None:
            self._waits.labels(beacon.group).observe(min(beacon.wait / 1000, LONGEST_WAIT))

    def count_chosen(self, beacon: Beacon) -> None:
        self._chosen.labels(beacon.group).inc(beacon.chosen)
        for chance in beacon.chances:
            self._chances.observe(chance)
