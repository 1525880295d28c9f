"""How common items are, and have been lately. These counts add up over shards."""

from typing import Any

import numpy as np

from foretree.kernels.atomics import fence
from foretree.kernels.cache_hints import prefetch
from foretree.kernels.jit import Ints, Rows, inlined, lean_kernel
from foretree.scorers.blend.cache import LOW_BITS, Cache, counts_of
from foretree.scorers.trees import tree_at
from foretree.store.lookup import Lookup
from foretree.store.tree import count_of, sessions_with

RECENT_PART, LATEST_PART = 8, 128
"""An item's recent sessions are those among the newest eighth of their shard's, and so on."""
LEAST_SESSIONS = 1_000
"""A shard with fewer has no recent ones, since it is too small to show a trend."""
EVENTS, SESSIONS, RECENT, LATEST = range(4)


@lean_kernel
def set_clock(cache: Cache, work: Any, cursors: Rows, category_changes: int) -> None:
    """Bring a workspace up to date. Its clock moves on with any change to the model."""
    changes = category_changes
    for shard in range(len(cache.trees)):
        changes += tree_at(cache.trees, shard).lookup.meter[0].changes
    clock = 1 + changes % LOW_BITS
    if work.clock != clock:
        work.clock, work.sessions, work.recent, work.latest = clock, 0, 0, 0
        for shard, cursor in enumerate(cursors):
            lookup = tree_at(cache.trees, shard).lookup
            sessions = lookup.meter[0].sessions
            counted = sessions if sessions >= LEAST_SESSIONS else 0
            work.sessions += sessions
            work.recent += _move(cursor.recent, lookup, counted // RECENT_PART)
            work.latest += _move(cursor.latest, lookup, counted // LATEST_PART)


@lean_kernel
def update_counts(cache: Cache, work: Any, cursors: Rows, items: Ints) -> None:
    """Make the cache's counts current for a few items."""
    stale = 0
    for item in items:
        work.stale[np.uint64(stale)] = item
        stale += counts_of(cache.counts, item).checked != work.clock
    if stale:
        count(cache, cursors, work.stale[:stale], work.counted)
        for place, item in enumerate(work.stale[:stale]):
            keep_counts(cache, work, item, work.counted[place])
    fence()


@lean_kernel
def count(cache: Cache, cursors: Rows, items: Ints, counts: Ints) -> None:
    """Fill a row of `counts` for each item."""
    for place in range(len(items)):
        for column in range(LATEST + 1):
            counts[place, column] = 0
    for shard, cursor in enumerate(cursors):
        tree = tree_at(cache.trees, shard)
        for item in items:
            prefetch(sessions_with(tree, item)[-1:])
        for place, item in enumerate(items):
            postings = sessions_with(tree, item)
            recent = _count_from(postings, cursor.recent.first, cursor.recent.sessions)
            counts[place, EVENTS] += count_of(tree, item)
            counts[place, SESSIONS] += len(postings)
            counts[place, RECENT] += recent
            counts[place, LATEST] += _count_from(postings, cursor.latest.first, recent)


@lean_kernel
def keep_counts(cache: Cache, work: Any, item: int, counts: Ints) -> None:
    kept = counts_of(cache.counts, item)
    kept.events, kept.sessions = counts[EVENTS], counts[SESSIONS]
    kept.recent, kept.latest = counts[RECENT], counts[LATEST]
    fence()
    kept.checked = work.clock


@inlined
def _count_from(postings: Ints, first: int, most: int) -> int:
    """How many postings are `first` or later, given that at most `most` are. It has no branches."""
    span = min(most, len(postings))
    found, last = 0, len(postings)
    while span:
        half = (span + 1) >> 1
        found += half * (postings[np.uint64(last - found - half)] >= first)
        span -= half
    return found


@lean_kernel
def _move(span: Any, lookup: Lookup, sessions: int) -> int:
    """Make `span` hold the newest `sessions`. The rows that erased ones left do not count."""
    meter = lookup.meter[0]
    if meter.sessions == meter.end - meter.oldest:
        span.first, span.sessions = meter.end - sessions, sessions
    elif span.gaps != meter.gaps or not span.end or span.first < meter.in_order:
        span.first, span.sessions = meter.end, 0
    else:
        span.sessions += meter.end - span.end
    span.end, span.gaps = meter.end, meter.gaps
    while span.sessions < sessions and span.first > meter.oldest:
        span.first -= 1
        span.sessions += lookup.rows[span.first].length > 0
    while span.sessions > sessions and span.first < meter.end:
        span.sessions -= lookup.rows[span.first].length > 0
        span.first += 1
    return sessions
