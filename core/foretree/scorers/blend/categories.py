"""Candidates from the catalogue: the best sellers of the last item's category."""

from typing import Any, NamedTuple

import numpy as np

from foretree.kernels.atomics import fence
from foretree.kernels.jit import Hashes, Ints, lean_kernel
from foretree.scorers.blend.cache import (
    EMPTY,
    LOW_BITS,
    Cache,
    counts_of,
    publish,
    reserve,
    shares_at,
    start_of,
)
from foretree.scorers.blend.summaries import BEST_SELLERS, MEMBERS, NEXT, WHOLE, keep_best
from foretree.scorers.blend.table import FIRST_ROW, clear, row_of
from foretree.scorers.blend.workspace import MOST_MEMBERS
from foretree.scorers.trees import tree_at
from foretree.store.tree import sessions_with

NO_CATEGORY = 0
KEPT_BEST_SELLERS = 32


class Categories(NamedTuple):
    of_item: Ints
    """By item id. It may be shorter than the vocabulary."""
    fingerprints: Hashes
    """By item id. They give members the same order in every process."""
    changes: int
    """Rises when an item changes its category. It is 0 if none ever had one."""


@lean_kernel
def category_of(categories: Categories, item: int) -> int:
    is_known = item < len(categories.of_item)
    return categories.of_item[np.uint32(item)] if is_known else NO_CATEGORY


@lean_kernel
def find_members(cache: Cache, work: Any, categories: Categories, category: int) -> int:
    """The start of a summary that lists the category's items."""
    start = start_of(cache, category, MEMBERS)
    if start != EMPTY and cache.headers[start].revision == categories.changes & LOW_BITS:
        fence()
        return start
    count = list_members(categories, category, work.members[:])
    start = reserve(cache, category, MEMBERS, count, 0)
    if start != EMPTY:
        for place, share in enumerate(shares_at(cache, start)):
            share.item = work.members[place]
        publish(cache, work, category, MEMBERS, start, categories.changes)
    return start


@lean_kernel
def find_best_sellers(cache: Cache, work: Any, categories: Categories, category: int) -> int:
    """The start of a summary whose votes `NEXT` are shares of the category's sessions."""
    start = start_of(cache, category, BEST_SELLERS)
    if cache.headers[start].checked == work.clock:
        fence()
        return start
    table = work.sums
    members = shares_at(cache, find_members(cache, work, categories, category))
    total = _weigh(cache, work, members)
    count = keep_best(work, KEPT_BEST_SELLERS)
    start = reserve(cache, category, BEST_SELLERS, count, 0)
    if start != EMPTY:
        cache.headers[start].windows = min(total, WHOLE)
        for place, share in enumerate(shares_at(cache, start)):
            row = work.kept[work.order[place]]
            share.item, share.votes[NEXT] = table.items[row], np.int32(table.rough[row] * WHOLE)
        publish(cache, work, category, BEST_SELLERS, start, 0)
    return start


@lean_kernel
def list_members(categories: Categories, category: int, members: Ints) -> int:
    """Fill `members` with the category's items of the lowest fingerprints, in that order.

    Return how many. It needs a spare place past `MOST_MEMBERS`.
    """
    count, fingerprints = 0, categories.fingerprints
    for item in range(len(categories.of_item)):
        if categories.of_item[item] == category:
            # An insertion sort, because numba's own sort adds a second to the first start.
            place = count
            while place and fingerprints[members[place - 1]] > fingerprints[item]:
                members[place] = members[place - 1]
                place -= 1
            members[place] = item
            count = min(count + 1, MOST_MEMBERS)
    return count


@lean_kernel
def _weigh(cache: Cache, work: Any, members: Any) -> float:
    """Score each member by its share of their sessions, and return how many those are.

    One that nobody has seen counts a little, and ties go by order.
    """
    table, total = work.sums, 0.0
    clear(table)
    for place, member in enumerate(members):
        # A cache with no trees has been given the counts of other processes' shards.
        sessions = 0 if len(cache.trees) else counts_of(cache.counts, member.item).sessions
        for shard in range(len(cache.trees)):
            sessions += len(sessions_with(tree_at(cache.trees, shard), member.item))
        table.rough[row_of(table, member.item)] = weight = sessions + 1 - place / (2 * len(members))
        total += weight
    for row in range(FIRST_ROW, table.end):
        table.rough[row] /= total
    return total
