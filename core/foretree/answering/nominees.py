"""Each process's own most popular items in a scope. Finding them takes a pass, so they are kept."""

from contextlib import suppress
from threading import Lock
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import LRUCache
from pyroaring import BitMap

from foretree.answering.counts import ALL_TIME, count_items
from foretree.answering.questions import Question
from foretree.answering.scope import Scope
from foretree.catalogue.catalogue import Catalogue
from foretree.catalogue.sets import as_ids, as_set, size_of
from foretree.kernels.jit import Ints, kernel
from foretree.limits import MAX_K
from foretree.scorers.queries import Codec
from foretree.store.store import Store
from foretree.store.tree import Forest

SHORTLIST = 4 * MAX_K
"""How many of a scope's best items are kept."""
KEPT_BYTES, ENTRY_BYTES = 32 << 20, 700
STALE_SHARE, STALE_SHARE_OF_TRENDS = 1 / 20, 1 / 500
"""A shortlist is drawn up again when this share of the events has come or gone."""


class Nominees(NamedTuple):
    names: list[str]
    runner_up: int | None
    """The count of the best item that is not among them, if there is one."""


class AskNominees(Question[Nominees]):
    count: int
    scope: Scope
    now: int

    def answer(self, store: Store, catalogue: Catalogue) -> Nominees:
        if self.count <= SHORTLIST:
            items = shortlist(store, catalogue, self.scope, self.now)
        else:
            in_scope = self.scope.items(store.vocabulary, catalogue)
            items = _best(store, catalogue, in_scope, self.count + 1, self.now)
        names = Codec(store.vocabulary).names(items[: self.count].tolist())
        if len(items) <= self.count:
            return Nominees(names, None)
        counts, _ = count_items(store.forest, items[self.count : self.count + 1], self.now)
        return Nominees(names, counts.item())


def shortlist(store: Store, catalogue: Catalogue, scope: Scope, now: int) -> Ints:
    """The scope's best items, in about their order. There are more if it is over `SHORTLIST` long.

    The caller holds `store.reading`.
    """
    if (kept := _shortlists.get(store)) is None:
        kept = _shortlists.setdefault(store, LRUCache(KEPT_BYTES, _Shortlist.nbytes))
    key, size = (scope.key(), now == ALL_TIME), _size_of(store.forest)
    with _keeping:
        old = kept.get(key)
    stale_share = STALE_SHARE if now == ALL_TIME else STALE_SHARE_OF_TRENDS
    if old and (old.era != store.era or _turnover(old.size, size) > stale_share):
        old = None
    if old and old.revision == catalogue.revision:
        return old.items
    candidates = in_scope = BitMap(scope.items(store.vocabulary, catalogue))
    # A new price must not cost a pass over a large catalogue.
    if old and scope.wheres and old.in_scope == in_scope:
        items, size = old.items, old.size
    else:
        if old and len(still := as_set(old.items) & in_scope) > SHORTLIST // 2:
            candidates, size = still | (in_scope - old.in_scope), old.size
        items = _best(store, catalogue, candidates, SHORTLIST + 1, now)
    new = _Shortlist(items, in_scope, store.era, size, catalogue.revision, len(key[0]))
    with _keeping, suppress(ValueError):  # It is larger than the whole cache.
        kept[key] = new
    return items


def _best(store: Store, catalogue: Catalogue, candidates: BitMap, count: int, now: int) -> Ints:
    """The best first. A catalogued item trends from its first minute, if only in last place."""
    items = as_ids(candidates)
    counts, _ = count_items(store.forest, items, now)
    is_known = counts > 0
    if now != ALL_TIME:
        listed = catalogue.by_id.listed
        is_known |= listed.take(items, mode="clip") & (items < len(listed))
    items = items[is_known]
    # The fraction breaks ties by the fingerprint, which is the same in every process.
    keys = store.vocabulary.fingerprints[items] / 2.0**65 - counts[is_known]
    top = np.argpartition(keys, min(count, len(keys)) - 1)[:count] if len(keys) else items
    return items[top[np.argsort(keys[top])]]


class _Shortlist(NamedTuple):
    items: Ints
    in_scope: BitMap
    era: int
    size: tuple[int, int, int]
    revision: int
    key_length: int

    def nbytes(self) -> int:
        return ENTRY_BYTES + self.key_length + self.items.nbytes + size_of(self.in_scope)


_shortlists: WeakKeyDictionary[Store, LRUCache[tuple[str, bool], _Shortlist]] = WeakKeyDictionary()
_keeping = Lock()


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
