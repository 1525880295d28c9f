"""The experiments' results as a service's metrics, from the totals of every partition."""

import logging
from collections.abc import Callable, Iterator
from operator import attrgetter
from threading import Event

import msgspec
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from foretree_stream.joins.experiments import Totals
from foretree_stream.joins.lift import Sample, lift
from foretree_stream.joins.participants import ANY_SHELF, ShelfCounts
from foretree_stream.log import LogUnavailable, Reader
from foretree_stream.protocol.outcomes import CONTROL, MODEL, experiment_name

POLL_SECONDS, RETRY_SECONDS = 0.1, 10
COUNTERS: dict[str, tuple[Callable[[ShelfCounts], float], str]] = {
    "shelves": (attrgetter("shelves"), "Shelves served."),
    "clicks": (attrgetter("clicks"), "Views of an item that the shelf offered."),
    "carts": (attrgetter("carts"), "Offered items that were put in the cart."),
    "orders": (attrgetter("orders"), "Offered items that were bought."),
    "offered_revenue": (attrgetter("offered_revenue"), "The prices of those bought items."),
    "visitors": (attrgetter("ordered.size"), "Visitors who were served the shelf."),
    "buyers": (attrgetter("ordered.above_zero"), "Those visitors who then ordered anything."),
    "revenue": (attrgetter("revenue.total"), "The prices of all that they then ordered."),
}
MEASURES = {"conversion": "ordered", "revenue": "revenue", "clicks": "clicked"}
PAGE_WAIT = "page_wait"

log = logging.getLogger(__name__)

_decode = msgspec.msgpack.Decoder(Totals).decode


class Results:
    """A Prometheus collector. Of the experiments on shelves it shows only the running one."""

    def __init__(self, control_share: float) -> None:
        self._experiment, self._control_share = experiment_name(control_share), control_share
        self._totals: dict[bytes, Totals] = {}
        self._counted_at = 0.0

    def update(self, partition: bytes, totals: Totals, time: float) -> None:
        self._totals = {**self._totals, partition: totals}
        self._counted_at = max(self._counted_at, time)

    def follow(self, reader: Reader, stopping: Event) -> None:
        """Read the totals that monitors publish."""
        while True:
            try:
                partitions = range(len(reader.layout().shards))
                break
            except LogUnavailable:  # Serving does not depend on the totals.
                if stopping.wait(RETRY_SECONDS):
                    return
        for partition in partitions:
            reader.follow(partition)
        while not stopping.is_set():
            for run in reader.read(POLL_SECONDS):
                newest = dict(zip(run.keys, zip(run.values, run.times)))
                for key, (value, time) in newest.items():
                    try:
                        self.update(key or b"", _decode(value or b""), time)
                    except (msgspec.DecodeError, UnicodeError):
                        log.warning("totals are unreadable", extra={"topic": reader.topic})

    def collect(self) -> Iterator[Metric]:
        totals = list(self._totals.values())
        rows: dict[tuple[str, str], list[ShelfCounts]] = {}
        for each in totals:
            for (experiment, shelf, group), counts in each.shelves.items():
                if experiment == self._experiment:
                    rows.setdefault((shelf, group), []).append(counts)
        name = "foretree_experiment"
        yield GaugeMetricFamily(f"{name}_control_share", "0 if none runs.", self._control_share)
        yield GaugeMetricFamily(
            f"{name}_counted_timestamp_seconds", "When totals last came, or 0.", self._counted_at
        )
        for counter, (value, text) in COUNTERS.items():
            family = CounterMetricFamily(f"{name}_{counter}", text, labels=["shelf", "group"])
            for row, parts in sorted(rows.items(), key=lambda pair: pair[0]):
                family.add_metric(row, sum(map(value, parts)))
            yield family

        def sample(field: str, group: str) -> Sample:
            return sum(map(attrgetter(field), rows.get((ANY_SHELF, group), [])), Sample())

        def waits(group: str) -> Sample:
            return sum((each.waits.get(group, Sample()) for each in totals), Sample())

        measures = MEASURES.items() if self._control_share else ()
        pairs = {measure: (sample(of, MODEL), sample(of, CONTROL)) for measure, of in measures}
        if waits(CONTROL).size:
            pairs[PAGE_WAIT] = waits(MODEL), waits(CONTROL)
        yield from _lifts(pairs)


def _lifts(pairs: dict[str, tuple[Sample, Sample]]) -> list[Metric]:
    def gauge(suffix: str, text: str, *labels: str) -> GaugeMetricFamily:
        return GaugeMetricFamily(f"foretree_lift{suffix}", text, labels=["measure", *labels])

    bounds = gauge("", "Over the control group, with a 95% interval. 0.1 is 10%.", "bound")
    verdicts = gauge("_verdict", "1 is better, -1 is worse, and 0 is too early to tell.")
    sizes = gauge("_visitors", "Visitors in each group.", "group")
    means = gauge("_mean", "The measure's mean over them.", "group")
    for measure, pair in pairs.items():
        for group, sample in zip((MODEL, CONTROL), pair):
            sizes.add_metric([measure, group], sample.size)
            if sample.size:
                means.add_metric([measure, group], sample.mean)
        found = lift(*pair)
        for bound, value in found._asdict().items() if found else ():
            bounds.add_metric([measure, bound], value)
        better = -1 if measure == PAGE_WAIT else 1
        verdicts.add_metric([measure], better * found.sign if found else 0)
    return [bounds, verdicts, sizes, means]
