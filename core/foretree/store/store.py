"""All the shards of one process, with their vocabulary and the two locks that guard them."""

from threading import Lock, RLock

import numpy as np

from foretree.kernels.jit import Ints, Longs
from foretree.records import Batch
from foretree.store import intake, recent, tree
from foretree.store.appends import Appends
from foretree.store.intake import Retention
from foretree.store.shard import Shard
from foretree.store.tree import Forest
from foretree.store.vocabulary import Vocabulary

LEAST_SWEEP = 1 << 12
NO_ITEMS = np.zeros(0, np.int32)


class Store:
    """Hold `writing` for any change, or to keep changes away. Hold `reading` to predict.

    A writer also takes `reading`, but only for the moments in which it alters what predictions
    see. So compaction and snapshots hold up learning, and never an answer.
    """

    def __init__(self, retention: Retention) -> None:
        self.retention = retention
        self.vocabulary = Vocabulary()
        self.shards: dict[str, Shard] = {}
        self.writing, self.reading = RLock(), Lock()
        self.changing = self.reading
        """Hold this, inside `writing`, to alter what predictions see."""
        self.era = 0
        """Rises when item ids may have changed their meaning, or the voting shards changed."""
        self._forest: Forest | None = None
        self._sweep_at = LEAST_SWEEP

    def voters(self) -> list[Shard]:
        return [shard for shard in self.shards.values() if shard.voting]

    def own_shards(self) -> list[Shard]:
        """The shards that `fit` and `add` fill. A log's shard takes nothing but its log."""
        if not self._untied():
            self.attach("0", Shard())
        return self._untied()

    @property
    def forest(self) -> Forest:
        """The voting shards' trees, for a kernel. Valid while `reading` is held."""
        if self._forest is None:
            self._forest = tree.forest_of([shard.tree for shard in self.voters()])
        return self._forest

    def attach(self, name: str, shard: Shard) -> None:
        with self.writing, self.reading:
            shards = {**self.shards, name: shard}
            self.shards = {key: shards[key] for key in sorted(shards, key=lambda n: (len(n), n))}
            # A crash may have fallen between the snapshot of a log's shard, which had read a
            # `forget`, and the snapshot of a shard that has no log to read it from again.
            for untied in self._untied():
                for tied in self.shards.values():
                    if tied.position and shard in (tied, untied):
                        buried, _ = recent.contents(tied.intake.tombstones)
                        untied.erasures += bool(len(buried) and untied.erase(buried))
            self._regroup()

    def detach(self, name: str) -> None:
        with self.writing, self.reading:
            self.shards = {key: shard for key, shard in self.shards.items() if key != name}
            self._regroup()

    def set_voting(self, name: str, voting: bool) -> None:
        with self.reading:
            self.shards[name].voting = voting
            self._regroup()

    def append(self, shard: Shard, appends: Appends) -> None:
        """Store records. The caller holds `writing`, and has since it encoded them."""
        appends = appends.where(appends.records["length"] > 0)
        with self.reading:
            before = shard.tree
            shard.append(appends, len(self.vocabulary.names), self.retention)
            if shard.tree is not before:
                self._forest = None
            if shard.position and self.retention.max_age < np.inf:
                for untied in self._untied():
                    untied.advance(shard.clock.now, self.retention)

    def forget(self, shard: Shard, visitor: int, time: float) -> int:
        """Erase a visitor from `shard`, and return how many sessions that took."""
        shards = [shard, *self._untied()] if shard.position else [shard]
        with self.writing, self.reading:
            intake.bury(shard.intake, np.uint64(visitor), time)
            for each in shards:
                each.erasures += 1
            return sum(each.erase(np.array([visitor], np.uint64)) for each in shards)

    def tidy(self, shard: Shard, pending: Ints = NO_ITEMS) -> None:
        """Give back memory when enough is to be had. `pending` items are yet to be stored."""
        if shard.is_wasteful():
            self._compact(shard)
        if len(self.vocabulary) > self._sweep_at:
            self._sweep(pending)

    def scrub(self) -> None:
        """Clear memory of what erased sessions left behind: their cells and their items' names."""
        with self.writing:
            for shard in self.shards.values():
                if shard.holds_erased:
                    self._compact(shard)
            self._sweep(NO_ITEMS)

    def counts(self, shards: list[Shard]) -> Longs:
        """How often each item id occurs in those shards."""
        counts = np.zeros(len(self.vocabulary.names), np.int64)
        for shard in shards:
            events = shard.tree.inverted.entries["events"][: len(counts)]
            counts[: len(events)] += events
        return counts

    def export(self) -> Batch:
        """A copy of every voting shard's sessions, shard after shard, each oldest first."""
        with self.writing:
            names = list(self.vocabulary.names)
            copies = [shard.copy(names, shard.segments()) for shard in self.voters() or [Shard()]]
        _, *columns = zip(*copies, strict=True)
        codes, lengths, visitors, times = map(np.concatenate, columns[:4])
        live = lengths > 0
        return Batch(names, codes, lengths[live], visitors[live], times[live]).pruned()

    def _untied(self) -> list[Shard]:
        return [shard for shard in self.shards.values() if shard.position is None]

    def _regroup(self) -> None:
        self._forest = None
        self.era += 1

    def _compact(self, shard: Shard) -> None:
        compacted = tree.compacted(shard.tree)
        with self.reading:
            shard.adopt(compacted)
            self._forest = None

    def _sweep(self, pending: Ints) -> None:
        held = self.counts(list(self.shards.values())) > 0
        held[pending] = True
        if np.count_nonzero(held) < len(self.vocabulary):
            with self.reading:
                self.vocabulary.keep_only(held)
                self.era += 1
        self._sweep_at = len(self.vocabulary) * 5 // 4 + LEAST_SWEEP
