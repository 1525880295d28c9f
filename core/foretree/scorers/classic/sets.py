"""The sessions of each item as roaring bitmaps, whose intersection spares reading most of them."""

import weakref
from bisect import bisect
from collections.abc import Iterable
from functools import cache, reduce
from itertools import accumulate
from operator import and_

import numpy as np

from foretree.scorers.classic.bounds import MAX_BITMAP
from foretree.scorers.classic.matches import EVERY_SESSION, Shortlist, count_holders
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
        self.support = cache(lambda item: count_holders(store.forest, item, split_length))
        """How many sessions hold an item, in the part of them that counts."""
        self._postings = cache(lambda item: count_holders(store.forest, item, 0))
        self._bitmaps = cache(lambda item: [shard.bitmap(item) for shard in store.active_shards()])
        self._revision: object = None
        self._watch: object = None

    def refresh(self) -> None:
        """Drop everything if any shard has changed. The caller holds `store.reading`."""
        lookups = [shard.tree.lookup for shard in self.store.active_shards()]
        changes = [(each.meter[0].dropped, each.meter[0].changes) for each in lookups]
        if (self.store.era, changes) != self._revision:
            self._clear()
            self.sessions = sum(int(each.meter[0].sessions) for each in lookups)
            self.end = max((int(each.meter[0].end) for each in lookups), default=0)
            # Traces of an erased visitor must not wait here for the next query.
            self._watch = weakref.ref(self.store.forest, self._clear)
            self._revision = self.store.era, changes

    def rarest_first(self, items: Iterable[int]) -> list[int]:
        return sorted(set(items), key=self._postings)

    def shortlist(self, rarest_first: list[int]) -> Shortlist:
        """Sessions that may hold all of the items, if bitmaps can tell at less cost."""
        items = rarest_first[:MOST_BITMAPS]
        del items[bisect(items, MAX_BITMAP, key=self._postings) :]
        if len(items) < 2 or self._postings(items[0]) <= FEW_SESSIONS * len(self.store.shards):
            return EVERY_SESSION
        common = [reduce(and_, bitmaps).to_array() for bitmaps in zip(*map(self._bitmaps, items))]
        sessions = np.frombuffer(bytearray().join(common), np.int32)
        return Shortlist(sessions, np.array([0, *accumulate(map(len, common))]))

    def _clear(self, _: object = None) -> None:
        self._revision = None
        for cached in (self.support, self._postings, self._bitmaps):
            cached.cache_clear()
