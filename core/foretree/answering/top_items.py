"""A process's own most popular items in each scope. Finding them takes a pass, so they are kept."""

from contextlib import suppress
from threading import Lock
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache
from pyroaring import BitMap

from foretree.answering.counts import ALL_TIME, count_items
from foretree.answering.scope import Scope
from foretree.catalogue.catalogue import Catalogue
from foretree.catalogue.filters import bytes_of
from foretree.catalogue.sets import as_ids, as_set, size_of
from foretree.kernels.jit import Ints, kernel
from foretree.limits import MAX_K
from foretree.store.store import Store
from foretree.store.tree import Forest

KEPT_ITEMS = 4 * MAX_K
"""How many of a scope's best items are kept."""
KEPT_BYTES, ENTRY_BYTES = 32 << 20, 700
STALE_SHARE, STALE_SHARE_OF_TRENDS = 1 / 20, 1 / 500
"""A list is drawn up again when this share of the events has come or gone."""


class _Kept(NamedTuple):
    items: Ints
    in_scope: BitMap
    era: int
    size: tuple[int, int, int]
    revision: int
    nbytes: int


class TopItems:
    """Callers hold `store.reading`."""

    def __init__(self, store: Store, catalogue: Catalogue) -> None:
        self._store, self._catalogue, self._keeping = store, catalogue, Lock()
        self._kept = LRUCache[tuple[Scope, bool], _Kept](KEPT_BYTES, lambda each: each.nbytes)

    def kept(self, scope: Scope, now: int) -> Ints:
        """The scope's best, in about their order. There are more if these are over `KEPT_ITEMS`."""
        store, revision = self._store, self._catalogue.revision
        key, size = (scope, now == ALL_TIME), _size_of(store.forest)
        with self._keeping:
            old = self._kept.get(key)
        stale_share = STALE_SHARE if now == ALL_TIME else STALE_SHARE_OF_TRENDS
        if old and (old.era != store.era or _turnover(old.size, size) > stale_share):
            old = None
        if old and old.revision == revision:
            return old.items
        candidates = in_scope = BitMap(scope.items(store.vocabulary, self._catalogue))
        # A new price must not cost a pass over a large catalogue.
        if old and scope.conditions is not None and old.in_scope == in_scope:
            items, size = old.items, old.size
        else:
            if old and len(still := as_set(old.items) & in_scope) > KEPT_ITEMS // 2:
                candidates, size = still | (in_scope - old.in_scope), old.size
            items = self.best(candidates, KEPT_ITEMS + 1, now)
        nbytes = ENTRY_BYTES + items.nbytes + size_of(in_scope) + sum(map(len, scope.unlike))
        nbytes += bytes_of(condition.test for condition in scope.conditions or ())
        with self._keeping, suppress(ValueError):  # It is larger than the whole cache.
            self._kept[key] = _Kept(items, in_scope, store.era, size, revision, nbytes)
        return items

    def best(self, candidates: BitMap, count: int, now: int) -> Ints:
        """The best first. A catalogued item trends from its first minute, if only in last place."""
        items = as_ids(candidates)
        counts, _ = count_items(self._store.forest, items, now)
        is_known = counts > 0
        if now != ALL_TIME:
            listed = self._catalogue.by_id.listed
            is_known |= listed.take(items, mode="clip") & (items < len(listed))
        items = items[is_known]
        # The fraction breaks ties by the fingerprint, which is the same in every process.
        keys = self._store.vocabulary.fingerprints[items] / 2.0**65 - counts[is_known]
        top = np.argpartition(keys, min(count, len(keys)) - 1)[:count] if len(keys) else items
        return items[top[np.argsort(keys[top])]]


@kernel
def _size_of(forest: Forest) -> tuple[int, int, int]:
    """The sessions, the events, and how often any session has changed."""
    sessions = events = changes = 0
    for tree in forest:
        meter = tree.lookup.meter[0]
        sessions, events = sessions + meter.sessions, events + meter.events
        changes += meter.changes
    return sessions, events, changes


def _turnover(then: tuple[int, int, int], now: tuple[int, int, int]) -> float:
    """About what share of the model has come or gone. At its cap, only `changes` tells."""
    sessions, events, changes = now
    return max(abs(events - then[1]) / (events + 1), abs(changes - then[2]) / (sessions + 1))
