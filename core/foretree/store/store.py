"""All the shards of one process, with their vocabulary and the locks that guard them."""

from collections.abc import Callable
from math import inf
from threading import Lock
from typing import Any

import numpy as np

from foretree.kernels.jit import Direct, Floats, Hashes, Ints, Longs
from foretree.limits import MAX_SKEW_SECONDS
from foretree.records import Batch, Item
from foretree.store import erasure, index, intake, ledger, rebuilding, recent, tree, trie
from foretree.store.appends import NO_APPENDS, Appends
from foretree.store.cells import ITEM_MASK
from foretree.store.editing import Tables
from foretree.store.eviction import EVENT_BYTES, Retention, advance, charged_bytes
from foretree.store.export import History, everything, history
from foretree.store.ledger import Ledger
from foretree.store.locks import ReadWriteLock
from foretree.store.lookup import in_time_order
from foretree.store.shard import Shard, ShardStats
from foretree.store.tree import Forest, Tree
from foretree.store.vocabulary import CHANGES_PER_TURN, Vocabulary

LEAST_SWEEP, LEAST_RESERVE = 1 << 12, 1 << 16
ERASURES_PER_TURN = 16
NO_ITEMS = np.zeros(0, np.int32)
TAKE, ERASE = Direct(intake.take), Direct(erasure.erase)


class Store:
    """Three locks guard it.

    - Hold `reading` to predict. Any number of threads can.
    - Hold `writing` for any change, or to keep changes away. It holds up no prediction.
    - Hold `changing` as well to alter what predictions see, for a millisecond or two at a time.

    So growth, compaction and snapshots hold up learning, and never an answer.
    """

    def __init__(
        self,
        retention: Retention,
        now: Callable[[], float] = lambda: inf,
        keeps_loaded: bool = False,
    ) -> None:
        """`now` is the real time, which serves only to tell what is dated in the future.

        With `keeps_loaded`, a shard that comes with more than `max_bytes` may stay so large.
        """
        self.retention, self._now, self._keeps_loaded = retention, now, keeps_loaded
        self.changing = ReadWriteLock()
        self.writing = self.changing.writing
        self.vocabulary = Vocabulary(self.changing)
        self.shards: dict[str, Shard] = {}
        self.waiting = NO_APPENDS
        """Sessions that are yet to be stored, and whose items must keep their ids until then."""
        self.era = 0
        """Rises when item ids may have changed their meaning, or the active shards changed."""
        self._forest: Forest | None = None
        self._listing = Lock()
        self._sweep_at = LEAST_SWEEP

    @property
    def reading(self) -> Any:
        return self.changing.reading()

    def horizon(self) -> float:
        """A later time than this cannot be true."""
        return self._now() + MAX_SKEW_SECONDS

    def active_shards(self) -> list[Shard]:
        return [shard for shard in self.shards.values() if shard.active]

    def untied(self) -> list[Shard]:
        """The shards that follow no log."""
        return [shard for shard in self.shards.values() if shard.position is None]

    def own_shards(self) -> list[Shard]:
        """The shards that `fit` and `add` fill. A log's shard takes nothing but its log."""
        if not (shards := self.untied()):
            self.attach("0", shard := Shard())
            return [shard]
        return shards

    @property
    def forest(self) -> Forest:
        """The active shards' trees, for a kernel. Valid while `reading` is held."""
        if self._forest is None:
            with self._listing:
                if self._forest is None:
                    self._forest = tree.forest_of([shard.tree for shard in self.active_shards()])
        return self._forest

    def attach(self, name: str, shard: Shard) -> None:
        with self.writing:
            held = charged_bytes(shard.tree) if self._keeps_loaded and shard.sessions else 0
            shard.retention = self.retention._replace(max_bytes=max(self.retention.max_bytes, held))
            if shard.sessions:
                self._take(shard, NO_APPENDS)  # The limits may be lower than when it was saved.
            shards = {**self.shards, name: shard}
            # A crash may have fallen between the snapshot of a log's shard, which had read a
            # `forget`, and the snapshot of a shard that has no log to read it from again.
            for tied in (each for each in shards.values() if each.position and each.erasures):
                for untied in (each for each in shards.values() if not each.position):
                    if shard in (tied, untied):
                        keys, times = recent.contents(tied.ledger.tombstones)
                        self.erase_news(untied, keys, times[:, 0])
            self._regroup({key: shards[key] for key in sorted(shards, key=lambda n: (len(n), n))})

    def detach(self, name: str) -> None:
        with self.writing:
            self._regroup({key: shard for key, shard in self.shards.items() if key != name})

    def set_active(self, name: str, active: bool) -> None:
        with self.changing:
            self._forest, self.shards[name].active, self.era = None, active, self.era + 1

    def append(self, shard: Shard, appends: Appends) -> None:
        """Store records. The caller holds `writing`, and has since it encoded them."""
        if len(self.vocabulary.names) > len(shard.tree.inverted.entries):
            inverted = index.covering(shard.tree.inverted, len(self.vocabulary.names))
            self._adopt(shard, shard.tree._replace(inverted=inverted), shard.tables)
        if len(appends.items) >= LEAST_RESERVE:
            self._reserve(shard, appends)
        self._take(shard, appends)
        if shard.position and self.retention.max_age < inf and (now := shard.clock.now):
            for untied in self.untied():
                advance.py_func(untied.clock, now)  # type: ignore[attr-defined]
                self._take(untied, NO_APPENDS)

    def sort(self, shard: Shard) -> None:
        """Give the shard's late sessions their places in event time. The caller holds `writing`."""
        lookup, sizes = shard.tree.lookup, self.vocabulary.sizes[: len(self.vocabulary.names)]
        order = in_time_order(lookup, shard.clock.began)
        renumbered = ledger.renumbered(shard.ledger, lookup, order)
        new_tree, tables = rebuilding.reordered(shard.tree, shard.tables, order, sizes)
        self._adopt(shard, new_tree, tables, renumbered)

    def erase(self, shard: Shard, keys: Hashes, times: Floats) -> Ints:
        """Erase visitors, by their tombstones' keys, and return the items of their sessions."""
        keys, times = np.ascontiguousarray(keys, np.uint64), np.ascontiguousarray(times, np.float64)
        removed = [NO_ITEMS]
        for start in range(0, len(keys), ERASURES_PER_TURN):
            turn = slice(start, start + ERASURES_PER_TURN)
            if start:
                self.changing.let_readers_in()
            shard.erasures += len(keys[turn])
            if len(sessions := shard.sessions_of(keys[turn])):
                removed.append(tree.cells_of(shard.tree, sessions) & ITEM_MASK)
                shard.erased_events += len(removed[-1])
            parts = shard.tree, shard.tables, shard.ledger, self.vocabulary.sizes
            with self.changing:
                ERASE.call(*parts, keys[turn], times[turn])
        return np.concatenate(removed)

    def erase_news(self, shard: Shard, keys: Hashes, times: Floats) -> None:
        """Pass a log's erasures on to another shard, unless it has had them."""
        news = erasure.are_news(shard.ledger.tombstones, keys, np.ascontiguousarray(times))
        if len(news):
            self.erase(shard, *with_visitors([shard], keys[news], times[news]))

    def tidy(self, shard: Shard) -> None:
        """Give back memory when enough is to be had."""
        if shard.is_wasteful():
            self.compact(shard)
        if len(self.vocabulary) > self._sweep_at:
            self._sweep()

    def scrub(self) -> None:
        """Clear memory of what erased sessions left behind: their cells and their items' names."""
        with self.writing:
            for shard in self.shards.values():
                if shard.erased_events:
                    self.compact(shard)
            self._sweep()

    def drop_caches(self) -> None:
        """Scorers keep what they derive from sessions only as long as the forest lives."""
        self._regroup(self.shards)

    def compact(self, shard: Shard) -> None:
        self._adopt(shard, *rebuilding.compacted(shard.tree, shard.tables))
        shard.erased_events, shard.removed_when_compacted = 0, shard.counters.removed_events

    def release(self, items: Ints) -> None:
        """Forget the names of those of these distinct items that no session holds."""
        for shard in self.shards.values():
            events = shard.tree.inverted.entries["events"]
            if len(events) and len(items):
                is_held = (items < len(events)) & (events[np.minimum(items, len(events) - 1)] > 0)
                items = items[~is_held]
        if len(items) and len(self.waiting.items):
            items = np.setdiff1d(items, self.waiting.items)
        items = items[(self.vocabulary.sizes[items] > 0) & ~self.vocabulary.pinned[items]]
        for start in range(0, len(items), CHANGES_PER_TURN):
            if start:
                self.changing.let_readers_in()
            with self.changing:
                self.era += 1
                self.vocabulary.release(items[start : start + CHANGES_PER_TURN])

    def counts(self, shards: list[Shard]) -> Longs:
        """How often each item id occurs in those shards."""
        counts = np.zeros(len(self.vocabulary.names), np.int64)
        for shard in shards:
            events = shard.tree.inverted.entries["events"][: len(counts)]
            counts[: len(events)] += events
        return counts

    def export(self) -> Batch:
        """A copy of every active shard's sessions, shard after shard, each oldest first."""
        with self.writing:
            return everything(self.active_shards(), self.vocabulary.names)

    def history(self, visitor: Item, most: int | None = None) -> History:
        """A visitor's sessions in the active shards, or the `most` newest. Hold `reading`."""
        return history(self.active_shards(), visitor, most)

    def stats(self, other_bytes: int = 0) -> dict[str, ShardStats]:
        """The shards share the bytes of the names, and `other_bytes`, by the names they hold."""
        shards = self.shards
        held = {name: int(s.tree.inverted.meter[0].name_bytes) + 1 for name, s in shards.items()}
        shared, total = self.vocabulary.nbytes + other_bytes, sum(held.values())
        return {name: shard.stats(shared * held[name] // total) for name, shard in shards.items()}

    def _reserve(self, shard: Shard, appends: Appends) -> None:
        """Grow once and not in many steps, if the records are many and will all be kept."""
        coming, stored, limits = len(appends.items), shard.meter.events, shard.retention
        if stored // 8 < coming <= min(limits.max_events, limits.max_bytes // EVENT_BYTES) - stored:
            cells = trie.reserved(shard.tree.trie, coming + len(appends.records))
            inverted = index.reserved(shard.tree.inverted, appends.items)
            self._adopt(shard, Tree(cells, shard.tree.lookup, inverted), shard.tables)

    def _take(self, shard: Shard, appends: Appends) -> None:
        cells, records = np.ascontiguousarray(appends.cells(), np.int32), appends.records
        sizes = self.vocabulary.sizes
        while True:
            parts = shard.tree, shard.tables, shard.ledger, shard.retention, sizes
            with self.changing:
                outcome, done, used = TAKE.call(*parts, cells, records, self.horizon())
            if outcome == intake.DONE:
                return
            cells, records = cells[used:], records[done:]
            if outcome == intake.PAUSED:
                self.changing.let_readers_in()
            elif outcome == intake.UNSORTED:
                self.sort(shard)
            else:
                is_late = outcome == intake.FULL_BELOW
                self._adopt(shard, *rebuilding.grown(shard.tree, shard.tables, is_late))

    def _adopt(
        self, shard: Shard, new_tree: Tree, tables: Tables, renumbered: Ledger | None = None
    ) -> None:
        # Giving large arrays back to the system takes a while, so `old` outlives the lock.
        old = shard.tree, shard.tables, shard.ledger
        with self.changing:
            self._forest = None
            shard.tree, shard.tables, shard.ledger = new_tree, tables, renumbered or old[-1]

    def _regroup(self, shards: dict[str, Shard]) -> None:
        with self.changing:
            self._forest, self.shards, self.era = None, shards, self.era + 1

    def _sweep(self) -> None:
        self.release(np.flatnonzero(self.counts(list(self.shards.values())) == 0).astype(np.int32))
        self._sweep_at = len(self.vocabulary) * 5 // 4 + LEAST_SWEEP


def with_visitors(shards: list[Shard], keys: Hashes, times: Floats) -> tuple[Hashes, Floats]:
    """The erasures, and one for each visitor that those shards link to an erased account."""
    all_keys, all_times = [keys], [times]
    for shard in shards:
        sessions, counts = erasure.members(shard.tables.accounts, keys ^ erasure.ACCOUNT)
        visitors, first = np.unique(shard.tables.visitors.keys[sessions], return_index=True)
        all_keys.append(visitors)
        all_times.append(times.repeat(counts)[first])
    return np.concatenate(all_keys), np.concatenate(all_times)
