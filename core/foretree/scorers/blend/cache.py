"""Keeps summaries, and sums one again when a session that holds its item has changed.

A summary depends on the stored sessions alone, so no answer depends on what the cache holds.
Threads fill it together and take no lock. The store cannot change while they predict, so two
that sum the same summary write the same bytes, and each marks it as current only afterwards.
"""

from typing import Any, NamedTuple

import numpy as np

from foretree.kernels.arrays import row_type, zeros
from foretree.kernels.atomics import fence, fetch_and_add
from foretree.kernels.cache_hints import prefetch
from foretree.kernels.jit import Ints, Longs, Rows, inlined, lean_kernel
from foretree.scorers.blend.summaries import (
    ALL_NEIGHBOURS,
    BEST_SELLERS,
    HEADER,
    SHARE,
    TRANSITIONS,
    VISIT,
    sum_neighbours,
    sum_transitions,
    write_shares,
    write_visits,
)
from foretree.scorers.blend.windows import read_windows
from foretree.scorers.trees import Trees, tree_at

EMPTY = 0
"""The start of a summary with nothing in it, which is never marked as current."""
USED, IS_FULL = range(2)
LOW_BITS = 2**32 - 1
ENTRIES_PER_LINE, LINES_AHEAD = 4, 7

COUNTS = row_type(checked="u4", events="i4", sessions="i4", recent="i4", latest="i4")


class Cache(NamedTuple):
    trees: Trees
    starts: Ints
    """Where each summary is, by item or category, and by kind."""
    headers: Rows
    shares: Rows
    visits: Rows
    """These three are the same memory."""
    counts: Rows
    """By item."""
    meter: Longs
    """Once it `IS_FULL`, answers are wrong and must be worked out again in a new cache."""


def empty_cache(trees: Trees, keys: int, entries: int) -> Cache:
    """For categories and stored items whose numbers are below `keys`."""
    starts = zeros(keys * (BEST_SELLERS + 1), np.int32).reshape(keys, -1)
    headers, meter = zeros(entries, HEADER), np.array([EMPTY + 1, 0], np.int64)
    views = headers.view(SHARE), headers.view(VISIT)
    return Cache(trees, starts, headers, *views, zeros(keys + 1, COUNTS), meter)


@lean_kernel
def find_summaries(cache: Cache, work: Any, cursors: Rows, items: Ints, kind: int) -> None:
    """Set `work.starts` to the current summaries of a few items."""
    for place, item in enumerate(items):
        work.starts[place] = start = start_of(cache, item, kind)
        for line in range(LINES_AHEAD):
            prefetch(cache.headers[np.uint32(start + line * ENTRIES_PER_LINE) :])
    for place, item in enumerate(items):
        if cache.headers[np.uint32(work.starts[place])].checked != work.clock:
            work.starts[place] = _refresh(cache, work, cursors, item, kind)
    fence()


@lean_kernel
def start_of(cache: Cache, key: int, kind: int) -> int:
    return cache.starts[np.uint32(key), kind] if key < len(cache.starts) else EMPTY


@inlined
def counts_of(counts: Rows, item: int) -> Any:
    """The last row belongs to no stored item, and serves all those past the end."""
    return counts[np.uint32(min(item, len(counts) - 1))]


@inlined
def shares_at(cache: Cache, start: int) -> Rows:
    return cache.shares[np.uint32(start + 1) : np.uint32(start + 1 + cache.headers[start].shares)]


@inlined
def visits_at(cache: Cache, start: int) -> Rows:
    first = start + 1 + cache.headers[start].shares
    return cache.visits[np.uint32(first) : np.uint32(first + cache.headers[start].visits)]


@lean_kernel
def summarise(cache: Cache, work: Any, item: int, kind: int, windows: Ints, revision: int) -> int:
    """Sum an item's windows, keep the summary, and return where it starts."""
    if kind == TRANSITIONS:
        shares, visits = sum_transitions(work, windows), len(windows)
    else:
        shares, visits = sum_neighbours(work, windows, kind == ALL_NEIGHBOURS), 0
    start = reserve(cache, item, kind, shares, visits)
    if start != EMPTY:
        cache.headers[start].windows = len(windows)
        write_shares(work, shares_at(cache, start))
        if visits:
            write_visits(work, windows, visits_at(cache, start))
        publish(cache, work, item, kind, start, revision)
    return start


@lean_kernel
def reserve(cache: Cache, key: int, kind: int, shares: int, visits: int) -> int:
    """Room for a summary, in place of the stale one if it fits. `EMPTY` if the cache is full."""
    start, size = start_of(cache, key, kind), shares + visits
    if start == EMPTY or size > cache.headers[start].room:
        room = size if start == EMPTY else size + size // 2  # It grew, and may grow on.
        start = fetch_and_add(cache.meter, 1 + room)
        if start + 1 + room > len(cache.headers):
            cache.meter[IS_FULL] = True
            return EMPTY
        cache.headers[start].room = room
    cache.headers[start].shares, cache.headers[start].visits = shares, visits
    return start


@lean_kernel
def publish(cache: Cache, work: Any, key: int, kind: int, start: int, revision: int) -> None:
    fence()
    cache.headers[start].revision, cache.headers[start].checked = revision, work.clock
    fence()
    cache.starts[key, kind] = start


@lean_kernel
def _refresh(cache: Cache, work: Any, cursors: Rows, item: int, kind: int) -> int:
    sessions = revision = 0
    for shard in range(len(cache.trees)):
        entries = tree_at(cache.trees, shard).inverted.entries
        if item < len(entries):
            sessions += entries[item].sessions
            revision += entries[item].revision
    if not sessions:
        return EMPTY
    start = start_of(cache, item, kind)
    if start != EMPTY and cache.headers[start].revision == revision & LOW_BITS:
        fence()
        cache.headers[start].checked = work.clock
        return start
    windows = work.transitions[:] if kind == TRANSITIONS else work.wide[:]
    count = read_windows(cache.trees, cursors, item, windows)
    return summarise(cache, work, item, kind, windows[:count], revision)
