"""Runs kernels over a store's present shards, with their cache and a workspace for each thread."""

import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from foretree.catalogue.catalogue import Catalogue
from foretree.kernels.arrays import zeros
from foretree.kernels.jit import Rows
from foretree.scorers.blend.cache import IS_FULL, USED, Cache, empty_cache
from foretree.scorers.blend.categories import Categories
from foretree.scorers.blend.memory import trees_of
from foretree.scorers.blend.workspace import CURSOR, WORKSPACE
from foretree.store.store import NO_ITEMS, Store

LEAST_ENTRIES, AMPLE_ENTRIES = 1 << 20, 1 << 22
"""Of 16 bytes each. They take memory only once they are written."""
ENTRIES_PER_EVENT, LEAST_ENTRIES_PER_EVENT = 8, 0.2
"""Every summary of a small model fits. A large one keeps those that are asked for."""
SPARE_KEYS = 1 << 12


class Context(NamedTuple):
    """The first arguments of a kernel."""

    cache: Cache
    space: Rows
    """Holds one `WORKSPACE`."""
    cursors: Rows
    categories: Categories


class Runner:
    """Callers hold `store.reading`."""

    def __init__(self) -> None:
        self.catalogue: Catalogue | None = None
        self._current: _Generation | None = None

    @property
    def nbytes(self) -> int:
        """Of the summaries that are kept."""
        current = self._current
        return 0 if current is None else int(current.cache.meter[USED]) * current.entry_bytes

    def run(self, store: Store, kernel: Callable[..., int], count: int, *arguments: Any) -> None:
        """Call a kernel of `ranking` until it has finished `count` queries."""
        done = 0
        while done < count:
            with self.context(store) as context:
                done = kernel(*context, done, *arguments)

    @contextmanager
    def context(self, store: Store) -> Iterator[Context]:
        current = self._generation(store)
        try:
            space, cursors = current.idle.pop()
        except IndexError:
            space, cursors = zeros(1, WORKSPACE), np.zeros(len(current.cache.trees), CURSOR)
        yield Context(current.cache, space, cursors, categories_in(store, self.catalogue))
        current.idle.append((space, cursors))

    def _generation(self, store: Store) -> "_Generation":
        current, forest = self._current, store.forest
        categories = 0 if self.catalogue is None else len(self.catalogue.by_id.parents)
        keys = max(len(store.vocabulary.names), categories)
        if current and current.forest() is forest and current.fits(keys):
            return current
        events = sum(int(shard.meter.events) for shard in store.active_shards())
        entries = min(ENTRIES_PER_EVENT * events + LEAST_ENTRIES, AMPLE_ENTRIES)
        entries = max(entries, int(LEAST_ENTRIES_PER_EVENT * events))
        cache = empty_cache(trees_of(forest), keys + keys // 2 + SPARE_KEYS, entries)
        self._current = current = _Generation(cache, weakref.ref(forest, _dropper(self)))
        return current


def categories_in(store: Store, catalogue: Catalogue | None) -> Categories:
    fingerprints = store.vocabulary.fingerprints
    if catalogue is None:
        return Categories(NO_ITEMS, fingerprints, 0)
    return Categories(catalogue.by_id.category, fingerprints, catalogue.category_changes)


class _Generation:
    """A cache, which lasts until it is full or the store replaces its forest."""

    def __init__(self, cache: Cache, forest: weakref.ref[Any]) -> None:
        self.cache, self.forest = cache, forest
        self.entry_bytes = cache.headers.itemsize
        self.idle: list[tuple[Rows, Rows]] = []

    def fits(self, keys: int) -> bool:
        return keys <= len(self.cache.starts) and not self.cache.meter[IS_FULL]


def _dropper(runner: Runner) -> Callable[[Any], None]:
    """What was summed from erased sessions leaves memory with the trees that held them."""
    owner = weakref.ref(runner)

    def drop(forest: Any) -> None:
        if (runner := owner()) and (current := runner._current) and current.forest is forest:
            runner._current = None

    return drop
