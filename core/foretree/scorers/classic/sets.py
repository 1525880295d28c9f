"""The sessions of each item as roaring bitmaps, whose intersection spares reading most of them."""

import weakref
from collections.abc import Iterable
from itertools import accumulate

import numpy as np
from pyroaring import FrozenBitMap

from foretree.scorers.classic.bounds import MAX_BITMAP
from foretree.scorers.classic.matches import EVERY_SESSION, Shortlist, count_sessions
from foretree.store.store import Store

FEW_SESSIONS = 32
"""Reading this many sessions of a shard is quicker than intersecting bitmaps."""
MOST_BITMAPS = 8
"""The rarest few items narrow the search down. The others are checked while reading."""


class SessionSets:
    """What has been counted and built for the store as it is now. Threads may share it.

    Only frequent items get a bitmap, and that is smaller than their postings.
    """

    def __init__(self, store: Store, split_length: int) -> None:
        self.store, self.split_length = store, split_length
        self.sessions = self.end = 0
        """How many sessions there are, and a number above all of theirs."""
        self._revision: object = None
        self._counts: dict[int, tuple[int, int]] = {}
        self._bitmaps: dict[int, list[FrozenBitMap]] = {}
        self._watches: list[object] = []

    def refresh(self) -> None:
        """Drop everything if any shard has changed. The caller holds `store.reading`."""
        lookups = [shard.tree.lookup for shard in self.store.voters()]
        changes = [(each.meter[0].dropped, each.revisions.sum()) for each in lookups]
        if (self.store.era, changes) != self._revision:
            self._clear()
            self.sessions = sum(int(each.meter[0].sessions) for each in lookups)
            self.end = max((int(each.meter[0].end) for each in lookups), default=0)
            # Erasing a visitor replaces the tree. Their traces must not wait here for a query.
            self._watches = [weakref.ref(each.meter, self._clear) for each in lookups]
            self._revision = self.store.era, changes

    def support(self, item: int) -> int:
        """How many sessions hold the item, in the part of them that counts."""
        return self._count(item)[1]

    def rarest_first(self, items: Iterable[int]) -> list[int]:
        return sorted(set(items), key=self._count)

    def shortlist(self, rarest_first: list[int]) -> Shortlist:
        """Sessions that may hold all of the items, if bitmaps can tell at less cost."""
        items = [item for item in rarest_first[:MOST_BITMAPS] if self._count(item)[0] <= MAX_BITMAP]
        if len(items) < 2 or self._count(items[0])[0] <= FEW_SESSIONS * len(self.store.shards):
            return EVERY_SESSION
        common = [
            FrozenBitMap.intersection(*bitmaps).to_array()
            for bitmaps in zip(*map(self._bitmaps_of, items))
        ]
        sessions = np.frombuffer(bytearray().join(common), np.int32)
        return Shortlist(sessions, np.array([0, *accumulate(map(len, common))]))

    def _count(self, item: int) -> tuple[int, int]:
        if not (counts := self._counts.get(item)):
            counts = self._counts[item] = count_sessions(self.store.forest, item, self.split_length)
        return counts

    def _bitmaps_of(self, item: int) -> list[FrozenBitMap]:
        if not (bitmaps := self._bitmaps.get(item)):
            bitmaps = self._bitmaps[item] = [shard.bitmap(item) for shard in self.store.voters()]
        return bitmaps

    def _clear(self, _: object = None) -> None:
        self._counts, self._bitmaps = {}, {}
