"""All the steps from a query to its scores, for a batch of queries in one call.

The kernels that `Runner.run` calls start at query `first`, and return where they stopped. They
stop early when the cache is full.
"""

from typing import Any

from foretree.kernels.jit import Floats, Ints, Longs, Rows, Singles, lean_kernel
from foretree.scorers.blend.cache import IS_FULL, USED, Cache, find_summaries
from foretree.scorers.blend.categories import Categories
from foretree.scorers.blend.counts import set_clock, update_counts
from foretree.scorers.blend.describing import describe
from foretree.scorers.blend.learning import Network, learn
from foretree.scorers.blend.network import forward
from foretree.scorers.blend.shortlist import draw_up_shortlist, first_hop, second_hop
from foretree.scorers.blend.summaries import NEIGHBOURS, TRANSITIONS
from foretree.scorers.blend.table import order_of
from foretree.scorers.blend.tail import add_tail
from foretree.scorers.filters import Filters, filters_at, lean_select
from foretree.scorers.queries import Queries, Ranking, query_at

PREPARED_SHARE = 0.75


@lean_kernel
def examine(cache: Cache, work: Any, cursors: Rows, categories: Categories, query: Ints) -> bool:
    """Fill `work.chosen` and `work.example` for a query that is not empty. False if full."""
    first_hop(cache, work, cursors, query)
    second_hop(cache, work, cursors)
    draw_up_shortlist(cache, work, categories)
    update_counts(cache, work, cursors, work.chosen[: work.example.size])
    if cache.meter[IS_FULL]:
        return False
    describe(work, cache.counts, categories)
    return True


@lean_kernel
def score(weights: Singles, work: Any) -> int:
    """Put the shortlist in `work.items` and `work.scores`, the best first. Return its size."""
    size = work.example.size
    forward(weights, work.example, work)
    for place in range(size):
        work.sortable[place] = work.chances[place]
    order_of(work.sortable, size, work.order)
    for rank, place in enumerate(work.order[:size]):
        work.items[rank], work.scores[rank] = work.chosen[place], work.chances[place]
    return size


@lean_kernel
def rank(
    cache: Cache,
    space: Rows,
    cursors: Rows,
    categories: Categories,
    first: int,
    weights: Singles,
    queries: Queries,
    filters: Filters,
    ranking: Ranking,
) -> int:
    work = space[0]
    set_clock(cache, work, cursors, categories.changes)
    for number in range(first, len(ranking.counts)):
        query, best = query_at(queries, number), (ranking.items[number], ranking.scores[number])
        ranking.counts[number] = 0
        if not len(query):
            continue
        if not examine(cache, work, cursors, categories, query):
            return number
        size, own = score(weights, work), filters_at(filters, number)
        count = _select(cache, work, own, query, size, *best)
        if count < len(best[0]):
            size = add_tail(cache, work, cursors, categories, filters.in_scope)
            if cache.meter[IS_FULL]:
                return number
            count = _select(cache, work, own, query, size, *best)
        ranking.counts[number] = count
    return len(ranking.counts)


@lean_kernel
def _select(
    cache: Cache, work: Any, filters: Filters, query: Ints, size: int, best: Ints, scores: Floats
) -> int:
    candidates = work.items[:size], work.scores[:size]
    return lean_select(cache.trees, work.witnesses[:], filters, query, *candidates, best, scores)


@lean_kernel
def train(
    cache: Cache,
    space: Rows,
    cursors: Rows,
    categories: Categories,
    first: int,
    network: Network,
    queries: Queries,
    targets: Ints,
    rate: float,
    places: Longs,
) -> int:
    """Note the place that each target had, from 1, or else 0. Then learn from it."""
    work = space[0]
    set_clock(cache, work, cursors, categories.changes)
    for number in range(first, len(targets)):
        if not examine(cache, work, cursors, categories, query_at(queries, number)):
            return number
        outcome = place_of(work, targets[number])
        if outcome < work.example.size:
            forward(network.weights, work.example, work)
            for chance in work.chances[: work.example.size]:
                places[number] += chance >= work.chances[outcome]
        if rate:
            learn(network, work.example, outcome, rate, work)
    return len(targets)


@lean_kernel
def prepare(
    cache: Cache, space: Rows, cursors: Rows, categories: Categories, first: int, items: Ints
) -> int:
    """Sum the items' summaries ahead of any query, as far as there is room to spare."""
    work = space[0]
    set_clock(cache, work, cursors, categories.changes)
    for place in range(len(items)):
        if cache.meter[USED] > PREPARED_SHARE * len(cache.headers):
            break
        find_summaries(cache, work, cursors, items[place : place + 1], TRANSITIONS)
        find_summaries(cache, work, cursors, items[place : place + 1], NEIGHBOURS)
        update_counts(cache, work, cursors, items[place : place + 1])
    return len(items)


@lean_kernel
def describe_one(
    cache: Cache, space: Rows, cursors: Rows, categories: Categories, first: int, query: Ints
) -> int:
    set_clock(cache, space[0], cursors, categories.changes)
    return int(examine(cache, space[0], cursors, categories, query))


@lean_kernel
def place_of(work: Any, item: int) -> int:
    """The row of the example that stands for `item`."""
    for place in range(work.example.size):
        if work.chosen[place] == item:
            return place
    return work.example.size
