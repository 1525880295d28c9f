"""Applies each outcome to a table exactly once, though Faust delivers at least once.

A partition has one entry of totals and one for each visitor, and each entry notes the last record
that it reflects. Totals are written before the visitor, to the same changelog partition. So
wherever a crash cuts the changelog, the replay finds the visit it needs to count again, or finds
the count already made.
"""

from collections.abc import Iterable, Iterator, MutableMapping

from msgspec import Struct, field, msgpack
from prometheus_client.core import GaugeMetricFamily, Metric

from foretree_stream.monitor.tally import Tally, counters
from foretree_stream.monitor.visits import Visit
from foretree_stream.protocol.outcomes import PATIENCE, Clicked, Outcome, PrefetchUsed, Served


class Place(Struct, array_like=True):
    """Where a record lies. Its timestamp tells a topic that was made anew from a replay."""

    offset: int = -1
    timestamp: float = 0

    def covers(self, other: "Place") -> bool:
        return other.offset <= self.offset and other.timestamp <= self.timestamp

    def moved_to(self, other: "Place") -> "Place":
        return Place(other.offset, max(self.timestamp, other.timestamp))


class VisitEntry(Struct, array_like=True):
    place: Place = field(default_factory=Place)
    visit: Visit = field(default_factory=Visit)


class TotalsEntry(Struct, array_like=True):
    place: Place = field(default_factory=Place)
    tallies: dict[tuple[str, str], Tally] = {}

    def tally(self, outcome: Served | PrefetchUsed) -> Tally:
        return self.tallies.setdefault((outcome.scorer, outcome.group), Tally())


def partition_of(key: bytes) -> int:
    return int(key.partition(b"/")[0])


class Ledger:
    def __init__(self, table: MutableMapping[bytes, bytes]) -> None:
        self.table = table

    def apply(self, partition: int, place: Place, visitor: bytes, outcome: Outcome) -> None:
        if isinstance(outcome, Served | Clicked):
            self._join(partition, place, b"%d/%s" % (partition, visitor), outcome)
            return
        # A tick rewrites the totals too, which keeps them within the changelog's retention.
        totals = self._totals(partition)
        if isinstance(outcome, PrefetchUsed):
            totals.tally(outcome).prefetches_used += 1
        else:
            self._expire(partition, outcome.time - PATIENCE)
        self._commit(partition, place, totals)

    def metrics(self, partitions: Iterable[int]) -> Iterator[Metric]:
        tallies, visitors = {}, 0
        for partition in partitions:
            visitors += len(self._visitors(partition))
            for labels, tally in self._totals(partition).tallies.items():
                tallies[str(partition), *labels] = tally
        yield from counters(tallies)
        yield GaugeMetricFamily("foretree_monitor_visitors", "Visitors remembered.", visitors)

    def _join(self, partition: int, place: Place, key: bytes, outcome: Served | Clicked) -> None:
        entry = self._visit(key)
        if entry.place.covers(place) or not entry.visit.add(outcome):
            return
        settled = entry.visit.settle()
        if settled or isinstance(outcome, Served):
            totals = self._totals(partition)
            if isinstance(outcome, Served):
                totals.tally(outcome).replies += 1
                totals.tally(outcome).prefetches += outcome.prefetches
            for reply, clicked in settled:
                totals.tally(reply).judge(reply, clicked)
            self._commit(partition, place, totals)
        entry.place = entry.place.moved_to(place)
        self.table[key] = msgpack.encode(entry)

    def _commit(self, partition: int, place: Place, totals: TotalsEntry) -> None:
        if not totals.place.covers(place):
            totals.place = totals.place.moved_to(place)
            self.table[b"%d" % partition] = msgpack.encode(totals)

    def _expire(self, partition: int, before: float) -> None:
        for key in self._visitors(partition):
            if self._visit(key).place.timestamp < before:
                del self.table[key]

    def _visitors(self, partition: int) -> list[bytes]:
        prefix = b"%d/" % partition
        return [key for key in list(self.table) if key.startswith(prefix)]

    def _visit(self, key: bytes) -> VisitEntry:
        stored = self.table.get(key)
        return msgpack.decode(stored, type=VisitEntry) if stored else VisitEntry()

    def _totals(self, partition: int) -> TotalsEntry:
        stored = self.table.get(b"%d" % partition)
        return msgpack.decode(stored, type=TotalsEntry) if stored else TotalsEntry()
