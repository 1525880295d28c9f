"""Applies each outcome to a table exactly once, though Faust delivers at least once.

A partition has one entry of totals and one for each visitor, and each entry notes the last record
that it reflects. Totals are written before the visitor, to the same changelog partition. After a
crash, a replayed record therefore finds both entries updated and is skipped, finds neither updated
and is applied to both, or finds only the totals updated and is applied to the visitor alone.
"""

from collections.abc import Callable, Iterator, MutableMapping
from contextlib import contextmanager
from typing import Generic, TypeVar

from msgspec import Struct, msgpack

Table = MutableMapping[bytes, bytes]
State = TypeVar("State")
Totals = TypeVar("Totals")


class Position(Struct, array_like=True):
    """Where a record lies. Its timestamp tells a topic that was made anew from a replay."""

    offset: int = -1
    timestamp: float = 0

    def covers(self, other: "Position") -> bool:
        return other.offset <= self.offset and other.timestamp <= self.timestamp

    def moved_to(self, other: "Position") -> "Position":
        return Position(other.offset, max(self.timestamp, other.timestamp))


class Entry(Struct, Generic[State], array_like=True):
    position: Position
    value: State


def key_of(partition: int, visitor: bytes) -> bytes:
    return b"%d/%s" % (partition, visitor)


def partition_of(key: bytes) -> int:
    return int(key.partition(b"/")[0])


class ExactlyOnce(Generic[State, Totals]):
    """`state()` must give a new visitor's state, and `totals()` a new partition's totals."""

    def __init__(self, table: Table, state: type[State], totals: type[Totals]) -> None:
        self._table, self._new_state, self._new_totals = table, state, totals
        self._decode_state = msgpack.Decoder(Entry[state]).decode  # type: ignore[valid-type]
        self._decode_totals = msgpack.Decoder(Entry[totals]).decode  # type: ignore[valid-type]

    def totals(self, partition: int) -> Totals:
        return self._totals(partition).value

    def update(
        self,
        partition: int,
        position: Position,
        visitor: bytes,
        step: Callable[[State, Totals], bool],
    ) -> None:
        """`step` changes a visitor's state and the totals, and says whether the record was new."""
        key = key_of(partition, visitor)
        entry, totals = self._state(key), self._totals(partition)
        before = msgpack.encode(totals.value)
        if entry.position.covers(position) or not step(entry.value, totals.value):
            return
        if msgpack.encode(totals.value) != before:
            self._commit(partition, position, totals)
        self._table[key] = msgpack.encode(Entry(entry.position.moved_to(position), entry.value))

    @contextmanager
    def changing_totals(self, partition: int, position: Position) -> Iterator[Totals]:
        """They are written even if unchanged, which keeps them within the changelog's retention."""
        totals = self._totals(partition)
        yield totals.value
        self._commit(partition, position, totals)

    def keys(self, partition: int) -> list[bytes]:
        prefix = key_of(partition, b"")
        return [key for key in list(self._table) if key.startswith(prefix)]

    def prune(self, key: bytes, keep: Callable[[State, float], bool]) -> None:
        """`keep` gets a state and the time of its last record. It may shrink the state."""
        if stored := self._table.get(key):
            entry = self._decode_state(stored)
            if not keep(entry.value, entry.position.timestamp):
                del self._table[key]
            elif (smaller := msgpack.encode(entry)) != stored:
                self._table[key] = smaller

    def _commit(self, partition: int, position: Position, totals: Entry[Totals]) -> None:
        if not totals.position.covers(position):
            totals.position = totals.position.moved_to(position)
            self._table[b"%d" % partition] = msgpack.encode(totals)

    def _state(self, key: bytes) -> Entry[State]:
        stored = self._table.get(key)
        return self._decode_state(stored) if stored else Entry(Position(), self._new_state())

    def _totals(self, partition: int) -> Entry[Totals]:
        stored = self._table.get(b"%d" % partition)
        return self._decode_totals(stored) if stored else Entry(Position(), self._new_totals())
