"""The count table: the votes for each item, and the cut to the best k."""

from typing import NamedTuple

import numpy as np

from foretree.kernels.jit import Floats, Hashes, Ints, Longs, Rows, inlined, kernel, lean_kernel
from foretree.limits import MAX_SESSION_LENGTH
from foretree.scorers.classic.bounds import MAX_READ
from foretree.scorers.classic.matches import place_in_tail, tail_of
from foretree.scorers.filters import Filters, select
from foretree.store.cells import item_of
from foretree.store.tree import Forest, Tree, sessions_with

NEVER = 2**63 - 1
FIRST_ARRIVAL = 2**61
"""Late sessions have negative numbers, and arrivals are unsigned."""


class CountTable(NamedTuple):
    scores: Floats
    """By item id. Votes are positive, so 0 means none."""
    items: Ints
    """The first `size[0]` are those with votes."""
    size: Longs


def empty_table(ids: int) -> CountTable:
    return CountTable(np.zeros(ids), np.empty(ids, np.int32), np.zeros(1, np.int64))


@inlined
def add_vote(table: CountTable, item: int, amount: float) -> None:
    if table.scores[np.uint32(item)] == 0:
        table.items[table.size[0]] = item
        table.size[0] += 1
    table.scores[np.uint32(item)] += amount


@kernel
def add_votes(forest: Forest, matches: Rows, amounts: Floats, table: CountTable) -> None:
    """The item that is `n` steps into a consequent gains `amounts[n]`. Matches go by shard."""
    done = 0
    for shard, tree in enumerate(forest):
        done += _add_shard(tree.trie.items, shard, matches[done:], amounts, table)


@kernel
def cut(
    forest: Forest,
    filters: Filters,
    query: Ints,
    table: CountTable,
    split_length: int,
    best_items: Ints,
    best_scores: Floats,
) -> int:
    """`select` from the table, and empty it. Ties go to the item that was stored first.

    `filters.fingerprints` is overwritten with that order, so it must be the caller's own array.
    """
    items = table.items[: table.size[0]]
    scores = np.empty(len(items))
    for place, item in enumerate(items):
        scores[place], table.scores[item] = table.scores[item], 0
    table.size[0] = 0
    count = select(forest, filters, query, items, scores, best_items, best_scores)
    if count == 0:
        return 0
    # The order takes a search, so it is found only for the items that could make the cut.
    kept = 0
    for place, item in enumerate(items):
        if scores[place] >= best_scores[count - 1]:
            items[kept], scores[kept], filters.fingerprints[item] = item, scores[place], NEVER
            kept += 1
    for shard, tree in enumerate(forest):
        _find_arrivals(tree, shard, len(forest), items[:kept], split_length, filters.fingerprints)
    return select(forest, filters, query, items[:kept], scores[:kept], best_items, best_scores)


@lean_kernel
def _add_shard(cells: Ints, shard: int, matches: Rows, amounts: Floats, table: CountTable) -> int:
    for done, match in enumerate(matches):
        if match.shard != shard:
            return done
        start = np.uint64(match.start)
        for position in range(start, np.uint64(match.end)):
            add_vote(table, item_of(cells[position]), amounts[position - start])
    return len(matches)


@lean_kernel
def _find_arrivals(
    tree: Tree, shard: int, shards: int, items: Ints, split_length: int, arrivals: Hashes
) -> None:
    """Lower each item's arrival to its first in this shard, as if shards took sessions in turn."""
    for item in items:
        allowance = max(1, MAX_READ // (len(items) * shards))
        for session in sessions_with(tree, item):
            start, end = tail_of(tree, session, split_length)
            allowance -= end - start
            place = place_in_tail(tree, session, item, split_length) if allowance > 0 else 0
            if place >= 0:
                turn = (tree.lookup.meter[0].dropped + session) * shards + shard
                arrival = FIRST_ARRIVAL + turn * MAX_SESSION_LENGTH + place
                arrivals[item] = min(arrivals[item], np.uint64(arrival))
                break
