"""Runs kernels over a store's present shards, with their cache and a workspace for each thread."""

import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from struct import Struct
from typing import Any, NamedTuple

import numpy as np

from foretree.catalogue.catalogue import Catalogue
from foretree.kernels.arrays import zeros
from foretree.kernels.jit import Direct, Rows, Singles
from foretree.limits import MAX_SESSION_LENGTH
from foretree.scorers.blend import ranking
from foretree.scorers.blend.cache import IS_FULL, USED, Cache, empty_cache
from foretree.scorers.blend.categories import Categories
from foretree.scorers.blend.workspace import CURSOR, WORKSPACE
from foretree.scorers.filters import Filters
from foretree.scorers.queries import empty_ranking, one_query
from foretree.scorers.trees import trees_of
from foretree.store.store import NO_ITEMS, Store

LEAST_ENTRIES, AMPLE_ENTRIES = 1 << 20, 1 << 22
"""Of 16 bytes each. They take memory only once they are written."""
ENTRIES_PER_EVENT, LEAST_ENTRIES_PER_EVENT = 8, 0.2
"""Every summary of a small model fits. A large one keeps those that are asked for."""
SPARE_KEYS = 1 << 12

_direct = lru_cache(Direct)
RANK = _direct(ranking.rank)


class Context(NamedTuple):
    """The first arguments of a kernel."""

    cache: Cache
    space: Rows
    """Holds one `WORKSPACE`."""
    cursors: Rows
    categories: Categories


class Runner:
    """Callers hold `store.reading`."""

    def __init__(self, catalogue: Catalogue | None = None) -> None:
        self._catalogue = catalogue
        self._current: _Generation | None = None

    @property
    def nbytes(self) -> int:
        """Of the summaries that are kept."""
        if (current := self._current) is None:
            return 0
        return current.cache.headers[: current.cache.meter[USED]].nbytes

    def drop_cache(self) -> None:
        self._current = None

    def run(self, store: Store, kernel: Callable[..., int], count: int, *arguments: Any) -> None:
        """Call a kernel of `ranking` until it has finished `count` queries. See `Direct`."""
        done = 0
        while done < count:
            with self.context(store) as context:
                done = _direct(kernel).call(*context, done, *arguments)

    @contextmanager
    def context(self, store: Store) -> Iterator[Context]:
        current, worker = self._take(store, store.forest)
        yield worker.context
        self._give_back(current, worker)

    def rank_one(
        self, store: Store, weights: Singles, query: list[int], filters: Filters, k: int
    ) -> tuple[list[int], list[float]]:
        current, worker = self._take(store, store.forest)
        if worker.k != k:
            worker.make_room(k)
        worker.bounds[1] = length = len(query)
        _packer(length)(worker.query, 0, *query)
        arguments = *worker.context, 0, weights, worker.queries, filters, worker.ranking
        if not RANK.call(*arguments):
            self._give_back(current, worker)
            return self.rank_one(store, weights, query, filters, k)
        count = worker.counts[0]
        best: Any = worker.items[:count].tolist(), worker.scores[:count].tolist()
        current.idle.append(worker)
        return best

    def _take(self, store: Store, forest: Any) -> tuple["_Generation", "_Worker"]:
        """A worker that no other thread has, and that is up to date."""
        current, catalogue, vocabulary = self._current, self._catalogue, store.vocabulary
        if not current or current.forest() is not forest or len(vocabulary.names) > current.keys:
            current = self._renew(store)
        try:
            worker = current.idle.pop()
        except IndexError:
            worker = _Worker(current.cache)
        revision = 0 if catalogue is None else catalogue.revision
        if worker.revision != revision or worker.fingerprints is not vocabulary.fingerprints:
            if self._count_categories() > current.keys:
                self._current = None
                return self._take(store, forest)
            worker.context = worker.context._replace(categories=categories_in(store, catalogue))
            worker.revision, worker.fingerprints = revision, vocabulary.fingerprints
        return current, worker

    def _give_back(self, current: "_Generation", worker: "_Worker") -> None:
        current.idle.append(worker)
        if current.cache.meter[IS_FULL] and self._current is current:
            self._current = None

    def _renew(self, store: Store) -> "_Generation":
        keys = max(len(store.vocabulary.names), self._count_categories())
        events = sum(int(shard.meter.events) for shard in store.active_shards())
        entries = min(ENTRIES_PER_EVENT * events + LEAST_ENTRIES, AMPLE_ENTRIES)
        entries = max(entries, int(LEAST_ENTRIES_PER_EVENT * events))
        cache = empty_cache(trees_of(store.forest), keys + keys // 2 + SPARE_KEYS, entries)
        self._current = current = _Generation(cache, weakref.ref(store.forest, self._dropper()))
        return current

    def _count_categories(self) -> int:
        return 0 if self._catalogue is None else len(self._catalogue.by_id.parents)

    def _dropper(self) -> Callable[[Any], None]:
        """What was summed from erased sessions leaves memory with the trees that held them."""
        owner = weakref.ref(self)

        def drop(forest: Any) -> None:
            if (runner := owner()) and (current := runner._current) and current.forest is forest:
                runner._current = None

        return drop


def categories_in(store: Store, catalogue: Catalogue | None) -> Categories:
    fingerprints = store.vocabulary.fingerprints
    if catalogue is None:
        return Categories(NO_ITEMS, fingerprints, 0)
    return Categories(catalogue.by_id.category, fingerprints, catalogue.category_changes)


class _Generation:
    """A cache, which lasts until it is full or the store replaces its forest."""

    def __init__(self, cache: Cache, forest: weakref.ref[Any]) -> None:
        self.cache, self.forest, self.keys = cache, forest, len(cache.starts)
        self.idle: list[_Worker] = []


class _Worker:
    """One thread's workspace, and its arrays for a single query and the answer."""

    def __init__(self, cache: Cache) -> None:
        space, cursors = zeros(1, WORKSPACE), np.zeros(len(cache.trees), CURSOR)
        self.revision, self.fingerprints, self.k = -1, np.zeros(0, np.uint64), 0
        self.context = Context(cache, space, cursors, Categories(NO_ITEMS, self.fingerprints, 0))
        self.queries = one_query(np.empty(MAX_SESSION_LENGTH, np.int32))
        self.query, self.bounds = self.queries.items.data, self.queries.bounds.data

    def make_room(self, k: int) -> None:
        self.k, self.ranking = k, empty_ranking(self.queries, k)
        self.items, self.scores, self.counts = (each.reshape(-1).data for each in self.ranking)


@lru_cache(maxsize=256)
def _packer(length: int) -> Callable[..., None]:
    return Struct(f"{length}i").pack_into
