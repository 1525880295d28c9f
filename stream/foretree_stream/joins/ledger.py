"""Applies each outcome to a table exactly once, though Faust delivers at least once.

A partition has one entry of totals and one for each visitor, and each entry notes the last record
that it reflects. Totals are written before the visitor, to the same changelog partition. So
wherever a crash cuts the changelog, the replay finds the visitor as it needs to count again, or
finds the count already made.
"""

from collections.abc import Callable, Iterator, MutableMapping
from contextlib import contextmanager
from typing import Generic, TypeVar

from msgspec import Struct, msgpack

Table = MutableMapping[bytes, bytes]
State = TypeVar("State")
Totals = TypeVar("Totals")


class Place(Struct, array_like=True):
    """Where a record lies. Its timestamp tells a topic that was made anew from a replay."""

    offset: int = -1
    timestamp: float = 0

    def covers(self, other: "Place") -> bool:
        return other.offset <= self.offset and other.timestamp <= self.timestamp

    def moved_to(self, other: "Place") -> "Place":
        return Place(other.offset, max(self.timestamp, other.timestamp))


class Entry(Struct, Generic[State], array_like=True):
    place: Place
    value: State


def key_of(partition: int, visitor: bytes) -> bytes:
    return b"%d/%s" % (partition, visitor)


def partition_of(key: bytes) -> int:
    return int(key.partition(b"/")[0])


class Ledger(Generic[State, Totals]):
    """Calling either type must give its empty value."""

    def __init__(self, table: Table, state: type[State], totals: type[Totals]) -> None:
        self._table, self._new_state, self._new_totals = table, state, totals
        self._decode_state = msgpack.Decoder(Entry[state]).decode  # type: ignore[valid-type]
        self._decode_totals = msgpack.Decoder(Entry[totals]).decode  # type: ignore[valid-type]

    def totals(self, partition: int) -> Totals:
        return self._totals(partition).value

    def update(
        self, partition: int, place: Place, visitor: bytes, step: Callable[[State, Totals], bool]
    ) -> None:
        """`step` changes a visitor's state and the totals, and says whether the record was news."""
        key = key_of(partition, visitor)
        entry, totals = self._state(key), self._totals(partition)
        before = msgpack.encode(totals.value)
        if entry.place.covers(place) or not step(entry.value, totals.value):
            return
        if msgpack.encode(totals.value) != before:
            self._commit(partition, place, totals)
        self._table[key] = msgpack.encode(Entry(entry.place.moved_to(place), entry.value))

    @contextmanager
    def changing_totals(self, partition: int, place: Place) -> Iterator[Totals]:
        """They are written even if unchanged, which keeps them within the changelog's retention."""
        totals = self._totals(partition)
        yield totals.value
        self._commit(partition, place, totals)

    def keys(self, partition: int) -> list[bytes]:
        prefix = key_of(partition, b"")
        return [key for key in list(self._table) if key.startswith(prefix)]

    def review(self, key: bytes, keep: Callable[[State, float], bool]) -> None:
        """`keep` gets a state and the time of its last record. It may shrink the state."""
        if stored := self._table.get(key):
            entry = self._decode_state(stored)
            if not keep(entry.value, entry.place.timestamp):
                del self._table[key]
            elif (smaller := msgpack.encode(entry)) != stored:
                self._table[key] = smaller

    def _commit(self, partition: int, place: Place, totals: Entry[Totals]) -> None:
        if not totals.place.covers(place):
            totals.place = totals.place.moved_to(place)
            self._table[b"%d" % partition] = msgpack.encode(totals)

    def _state(self, key: bytes) -> Entry[State]:
        stored = self._table.get(key)
        return self._decode_state(stored) if stored else Entry(Place(), self._new_state())

    def _totals(self, partition: int) -> Entry[Totals]:
        stored = self._table.get(b"%d" % partition)
        return self._decode_totals(stored) if stored else Entry(Place(), self._new_totals())
