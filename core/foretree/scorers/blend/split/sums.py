"""The kernels that put together what several processes said of the same items."""

import numpy as np

from foretree.kernels.jit import Ints, Longs, kernel
from foretree.scorers.blend.related import SEEDS, seeds_of
from foretree.scorers.blend.split.ballots import ITEM, NO_SEED, QUERY
from foretree.scorers.blend.table import KINDS, Votes
from foretree.scorers.queries import Queries, query_at


@kernel
def sum_votes(
    queries: Queries, rows: Longs, order: Longs, known: int
) -> tuple[Ints, Longs, Ints, Ints]:
    """Each query's items and amounts end to end, with the bounds and the seeds of their `Hops`.

    `order` sorts the `rows` of all ballots by query, and every query has some: its own items.
    An item's sum takes its first row's place.
    """
    count = len(queries.bounds) - 1
    items, amounts = np.empty(len(rows), np.int32), np.zeros((len(rows), KINDS), np.int64)
    bounds, seeds = np.zeros(count + 1, np.int32), np.full((count, SEEDS), NO_SEED, np.int32)
    places, end = np.full(known, -1, np.int32), 0
    for row in order:
        number, item = rows[row, QUERY], rows[row, ITEM]
        if places[item] < bounds[number]:
            places[item], items[end] = end, item
            end += 1
            bounds[number + 1] = end
        for kind in range(KINDS):
            amounts[places[item], kind] += rows[row, kind]
    for number in range(count):
        own = slice(bounds[number], bounds[number + 1])
        votes = Votes(items[own], amounts[own], items[:0])
        for place, seed in enumerate(seeds_of(query_at(queries, number), votes)):
            seeds[number, place] = seed
    return items[:end], amounts[:end], bounds, seeds
