"""The kernels that put the processes' reports into one cache, and score from it."""

import numpy as np

from foretree.kernels.jit import Flags, Floats, Ints, Longs, Rows, Singles, kernel, lean_kernel
from foretree.scorers.blend.cache import Cache, summarise
from foretree.scorers.blend.categories import Categories
from foretree.scorers.blend.counts import keep_counts, set_clock
from foretree.scorers.blend.ranking import examine, score
from foretree.scorers.blend.shortlist import first_hop, second_hop
from foretree.scorers.blend.table import FIRST_ROW
from foretree.scorers.blend.tail import add_tail
from foretree.scorers.blend.windows import AGE, DEPTH, FIRST_CELL, OUTSIDE, SHARD, within_budget
from foretree.scorers.queries import Queries, query_at
from foretree.store.cells import item_of


@kernel
def translated(windows: Ints, items: Ints, shards: Ints) -> Ints:
    """A copy whose items and shards are looked up in those arrays."""
    copy = windows.copy()
    for number in range(len(copy)):
        copy[number, SHARD] = shards[copy[number, SHARD]]
        for column in range(FIRST_CELL, copy.shape[1]):
            cell = copy[number, column]
            if cell != OUTSIDE:
                copy[number, column] += items[item_of(cell)] - item_of(cell)
    return copy


@kernel
def interleaved(windows: Ints, lengths: Ints) -> tuple[Ints, Longs]:
    """Each item's windows in the order in which one process would read them, and their bounds.

    They come process after process. `lengths` has a row for each, and a column for each item.
    """
    processes, items = lengths.shape
    merged, bounds = np.empty_like(windows), np.zeros(items + 1, np.int64)
    heads, ends = np.zeros(processes, np.int64), np.zeros(processes, np.int64)
    for process in range(1, processes):
        heads[process] = heads[process - 1] + lengths[process - 1].sum()
    for item in range(items):
        bounds[item + 1] = bounds[item]
        for process in range(processes):
            ends[process] = heads[process] + lengths[process, item]
            bounds[item + 1] += lengths[process, item]
        for number in range(bounds[item], bounds[item + 1]):
            process = _first_in_order(windows, heads, ends)
            for column in range(windows.shape[1]):
                merged[number, column] = windows[heads[process], column]
            heads[process] += 1
    return merged, bounds


@lean_kernel
def _first_in_order(windows: Ints, heads: Longs, ends: Longs) -> int:
    first, least = -1, (windows[0, AGE], windows[0, DEPTH], windows[0, SHARD])
    for process, head in enumerate(heads):
        if head < ends[process]:
            order = windows[head, AGE], windows[head, DEPTH], windows[head, SHARD]
            if first < 0 or order < least:
                first, least = process, order
    return first


@lean_kernel
def merge(
    cache: Cache,
    space: Rows,
    cursors: Rows,
    categories: Categories,
    windows: Ints,
    bounds: Longs,
    items: Ints,
    kind: int,
) -> None:
    set_clock(cache, space[0], cursors, categories.changes)
    for place, item in enumerate(items):
        own = windows[bounds[place] : bounds[place + 1]]
        summarise(cache, space[0], item, kind, own[: within_budget(own)], 0)


@lean_kernel
def keep_totals(
    cache: Cache,
    space: Rows,
    cursors: Rows,
    categories: Categories,
    items: Ints,
    counts: Ints,
    totals: Longs,
) -> None:
    work = space[0]
    work.sessions, work.recent, work.latest = totals[0], totals[1], totals[2]
    for place, item in enumerate(items):
        keep_counts(cache, work, item, counts[place])


@kernel
def seeds_of_all(
    cache: Cache, space: Rows, cursors: Rows, categories: Categories, queries: Queries
) -> Flags:
    """By id, which items are some query's seeds."""
    work, is_seed = space[0], np.zeros(len(cache.starts), np.bool_)
    for number in range(len(queries.bounds) - 1):
        first_hop(cache, work, cursors, query_at(queries, number))
        for seed in work.seeds[: work.seed_count]:
            is_seed[seed] = True
    return is_seed


@kernel
def candidates_of_all(
    cache: Cache, space: Rows, cursors: Rows, categories: Categories, queries: Queries
) -> Flags:
    """By id, which items have votes for some query."""
    work, is_candidate = space[0], np.zeros(len(cache.starts), np.bool_)
    for number in range(len(queries.bounds) - 1):
        first_hop(cache, work, cursors, query_at(queries, number))
        second_hop(cache, work, cursors)
        for item in work.table.items[FIRST_ROW : work.table.end]:
            is_candidate[item] = True
    return is_candidate


@kernel
def score_one(
    cache: Cache,
    space: Rows,
    cursors: Rows,
    categories: Categories,
    weights: Singles,
    queries: Queries,
    number: int,
    with_tail: bool,
) -> tuple[Ints, Floats]:
    work = space[0]
    examine(cache, work, cursors, categories, query_at(queries, number))
    size = score(weights, work)
    if with_tail:
        size = add_tail(cache, work, cursors, categories, np.zeros(0, np.bool_))
    return work.items[:size].copy(), work.scores[:size].copy()
