"""A shard: one tree, what it remembers of its records, and its place in the log."""

from array import array
from typing import Any, NamedTuple

import numpy as np
from pyroaring import FrozenBitMap

from foretree.kernels.arrays import zeros
from foretree.kernels.jit import Hashes, Ints, Longs
from foretree.store import erasure, ledger, recent, tree
from foretree.store.editing import tables_of
from foretree.store.eviction import Retention
from foretree.store.groups import group_bytes
from foretree.store.lookup import ABSENT, SEGMENT_SESSIONS, in_time_order

LEAST_WASTE = 1 << 16
"""Cells of the trie that may lie unused before compaction is worth considering."""


class Position(NamedTuple):
    """Where in a log a shard goes on: the next offset, and what tells that log from others."""

    offset: int
    log: str = ""


class ShardStats(NamedTuple):
    """What a shard holds now, then what became of records since this process loaded it."""

    sessions: int
    events: int
    bytes: int
    records: int
    duplicates: int
    forgotten: int
    evicted: int


class Shard:
    """Not safe across threads by itself: `Store` holds the locks, and makes every change."""

    def __init__(self, position: Position | None = None) -> None:
        self.tree = tree.empty_tree()
        no_keys = (zeros(SEGMENT_SESSIONS, np.uint64) for _ in range(2))
        self.tables = tables_of(self.tree.lookup, *no_keys)
        self.ledger = ledger.empty_ledger()
        self.position = position
        """None for a shard that is tied to no log."""
        self.retention = Retention(0)
        """Set when a store attaches the shard."""
        self.active = True
        """Whether answers use it. One that is still catching up with its log is left out."""
        self.erasures = 0
        """How many tombstones it was ever given."""
        self.erased_events = 0
        """How many events of erased sessions still have their cells in the trie."""
        self.removed_when_compacted = 0
        self.saved: dict[tuple[str, int | str], tuple[int, str]] = {}
        """For each part of the last snapshot, its revision then and its file."""

    @property
    def meter(self) -> Any:
        return self.tree.lookup.meter[0]

    @property
    def sessions(self) -> int:
        """`meter.sessions`, in a third of the time."""
        return int(self.tree.lookup.meter["sessions"].item())

    @property
    def clock(self) -> Any:
        return self.ledger.clock[0]

    @property
    def counters(self) -> Any:
        return self.ledger.counters[0]

    @property
    def latest(self) -> float:
        """No stored click is known to be later than this."""
        return max(self.ledger.clock.item())

    def trail(self, key: np.uint64, named: bool, time: float) -> Ints:
        """The items of the session that a click at `time` would continue."""
        time = self.clock.now if np.isnan(time) else time
        session = ledger.open_session(self.tree.lookup, self.ledger.open, key, named, time)
        return tree.gather(self.tree, session, session if session == ABSENT else session + 1)

    def last_click(self, key: np.uint64) -> float:
        """The time of the newest click in a `trail` that is not empty."""
        opened = self.ledger.open
        return float(opened.values[recent.find(opened, key), ledger.LAST_CLICK])

    def sessions_of(self, visitors: Hashes) -> Longs:
        """The numbers of some visitors' sessions, each visitor's from the highest down."""
        return erasure.members(self.tables.visitors, visitors)[0]

    def erased_until(self, visitor: int) -> float | None:
        """The time up to which the clicks of the visitor with this fingerprint are dropped."""
        until = erasure.erased_until(self.ledger.tombstones, np.uint64(visitor))
        return None if until == erasure.NEVER else until

    def in_order(self) -> Longs:
        """The numbers of all live sessions, oldest first."""
        meter, lookup = self.meter, self.tree.lookup
        if meter.oldest < meter.in_order:
            return in_time_order(lookup, self.clock.began)
        return meter.oldest + np.flatnonzero(lookup.rows["length"][meter.oldest : meter.end])

    def is_wasteful(self) -> bool:
        """Whether loose runs and removed sessions take up enough room to compact."""
        meter = self.tree.lookup.meter
        sessions, events = meter["sessions"].item(), meter["events"].item()
        loose = self.tree.trie.meter["cells"].item() - events - sessions
        removed = self.ledger.counters["removed_events"].item() - self.removed_when_compacted
        return max(loose, removed) > events // 2 + LEAST_WASTE

    def bitmap(self, item: int) -> FrozenBitMap:
        """The sessions that hold `item`. Their numbers stand until the shard next changes."""
        entries, pool, _ = self.tree.inverted
        if item >= len(entries):
            return FrozenBitMap()
        start, sessions = entries[item].start, entries[item].sessions
        return FrozenBitMap(array("I", pool[start : start + sessions].tobytes()))

    def segments(self) -> range:
        """The segments from the oldest live session on."""
        return range(self.meter.oldest // SEGMENT_SESSIONS, -(-self.meter.end // SEGMENT_SESSIONS))

    def stats(self, shared_bytes: int = 0) -> ShardStats:
        """`shared_bytes` is the shard's part of what all shards use, such as the names."""
        meter, counters = self.meter, self.counters
        counts = counters.records, counters.duplicates, counters.forgotten, counters.evicted
        size = self._bytes() + shared_bytes
        return ShardStats(*map(int, (meter.sessions, meter.events, size, *counts)))

    def _bytes(self) -> int:
        """Arrays take memory only where they were written."""
        trie, lookup, inverted = self.tree
        meter = self.meter
        used = [
            trie.items[: trie.meter[0].cells],
            trie.forks,
            lookup.rows[meter.oldest : meter.end],
            inverted.entries,
            inverted.pool[: inverted.meter[0].used],
        ]
        groups = (group_bytes(each, meter.oldest, meter.end) for each in self.tables[:3])
        windows = map(recent.nbytes, self.ledger[:3])
        return sum(part.nbytes for part in used) + sum(groups) + sum(windows)
