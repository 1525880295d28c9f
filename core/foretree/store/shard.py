"""A shard: one tree, the state of its intake, and the place in the log that both reflect."""

from array import array
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from pyroaring import FrozenBitMap

from foretree.kernels.jit import Hashes, Ints
from foretree.records import Batch
from foretree.store import index, intake, recent, tree
from foretree.store.appends import Appends
from foretree.store.intake import Retention
from foretree.store.lookup import SEGMENT_SESSIONS
from foretree.store.recent import ABSENT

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
    """Not safe across threads by itself: `Store` holds the locks."""

    def __init__(self, position: Position | None = None) -> None:
        self.tree = tree.empty_tree()
        self.intake = intake.empty_intake()
        self.position = position
        """None for a shard that is tied to no log."""
        self.voting = True
        self.erasures = 0
        """How many visitors it was told to forget. Snapshots with a lower count are deleted."""
        self.holds_erased = False
        self.saved: dict[str, tuple[int, str]] = {}
        """For each part of the last snapshot, its revision then and its file."""
        self._removed_when_compacted = 0

    @property
    def meter(self) -> Any:
        return self.tree.lookup.meter[0]

    @property
    def sessions(self) -> int:
        """`meter.sessions`, in a third of the time."""
        return int(self.tree.lookup.meter["sessions"].item())

    @property
    def clock(self) -> Any:
        return self.intake.clock[0]

    def append(self, appends: Appends, vocabulary_size: int, retention: Retention) -> None:
        inverted = index.covering(self.tree.inverted, vocabulary_size)
        if inverted is not self.tree.inverted:
            self.tree = self.tree._replace(inverted=inverted)
        while (done := intake.take(self.tree, self.intake, retention, *appends)) < len(appends[1]):
            self.tree = tree.grown(self.tree)
            _, appends = appends.split(done)

    def advance(self, time: float, retention: Retention) -> None:
        intake.advance(self.tree, self.intake, retention, time)

    def erase(self, visitors: Hashes) -> int:
        """Remove the visitors' sessions, and return how many there were."""
        stored = self.tree.lookup.rows["visitor"][: self.meter.end]
        sessions = np.flatnonzero(np.isin(stored, visitors))
        intake.erase(self.tree, self.intake, sessions)
        self.holds_erased |= len(sessions) > 0
        return len(sessions)

    def trail(self, key: np.uint64, named: bool, time: float) -> Ints:
        """The items of the session that a click at `time` would continue."""
        time = self.clock.now if np.isnan(time) else time
        session = intake.open_session(self.tree, self.intake, key, named, time)
        return tree.gather(self.tree, session, session if session == ABSENT else session + 1)

    def last_click(self, key: np.uint64) -> float:
        """The time of the newest click in a `trail` that is not empty."""
        opened = self.intake.open
        return float(opened.values[recent.find(opened, key), intake.LAST_CLICK])

    def is_wasteful(self) -> bool:
        """Whether loose runs and removed sessions take up enough room to compact."""
        meter = self.meter
        loose = self.tree.trie.meter[0].cells - meter.events - meter.sessions
        removed = self.intake.tally[0].removed_events - self._removed_when_compacted
        return max(loose, removed) > meter.events // 2 + LEAST_WASTE

    def adopt(self, compacted: tree.Tree) -> None:
        self.tree, self.holds_erased = compacted, False
        self._removed_when_compacted = self.intake.tally[0].removed_events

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

    def copy(self, names: Sequence[str], segments: range) -> Batch:
        """The sessions of some segments. Those that were removed have length 0."""
        first = segments.start * SEGMENT_SESSIONS
        end = min(segments.stop * SEGMENT_SESSIONS, int(self.meter.end))
        rows = self.tree.lookup.rows[first:end]
        times = np.where(rows["time"], rows["time"], np.nan)
        lengths, visitors = rows["length"].astype(np.int32), rows["visitor"].copy()
        return Batch(names, tree.gather(self.tree, first, end), lengths, visitors, times)

    def stats(self) -> ShardStats:
        trie, lookup, inverted = self.tree
        meter, tally = lookup.meter[0], self.intake.tally[0]
        used = (
            trie.items[: trie.meter[0].cells],
            trie.forks,
            lookup.rows[: meter.end],
            inverted.entries,
            inverted.pool[: inverted.used[0]],
        )
        size = sum(part.nbytes for part in used)
        counts = tally.records, tally.duplicates, tally.forgotten, tally.evicted
        return ShardStats(*map(int, (meter.sessions, meter.events, size, *counts)))
