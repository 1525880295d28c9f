"""The second hop: where evidence is thin, the best candidates so far vouch for the others.

It adds no candidates, so split processes can run it in the same exchange as the census.
"""

from math import ceil, sqrt

import numpy as np

from foretree.kernels.jit import Ints, Longs, kernel, lean_kernel
from foretree.scorers.blend.shortlist import bar_for, count_own, rough_scores
from foretree.scorers.blend.table import (
    NEXT,
    UNIT,
    Table,
    Votes,
    empty_table,
    is_first,
    next_voter,
    row_of,
    slot_of,
)
from foretree.scorers.blend.windows import REACH, prefetch_newest, window_in
from foretree.store.cells import item_of
from foretree.store.tree import Forest, Tree, sessions_with

SEEDS = 10
READS_PER_SEED = 140
PLENTY = 150
"""With this many votes "next", a second hop is not worth its time."""
SPARSENESS = 4
"""Most look-ups miss, and a miss is quick in a table with this much room for each row."""


@kernel
def seeds_of(query: Ints, votes: Votes) -> Ints:
    """The best candidates that the query does not hold, from the votes of all shards."""
    seeds, count = np.empty(SEEDS, np.int32), 0
    if votes.amounts[:, NEXT].sum() < PLENTY * UNIT:
        own = count_own(query, votes.items)
        rough = rough_scores(votes.amounts)[1][own:]
        bar = bar_for(rough, SEEDS)
        for row in range(len(rough)):
            if rough[row] > bar:
                seeds[count] = votes.items[own + row]
                count += 1
    return seeds[:count]


@kernel
def vote_related(forest: Forest, items: Ints, seeds: Ints, sessions: int) -> Longs:
    """Some shards' votes `RELATED` for each of the distinct `items`, of `sessions` in all."""
    amounts = np.zeros(len(items) + 1, np.int64)  # The spare row takes the votes for other items.
    if len(seeds):
        table = empty_table(SPARSENESS * len(amounts))
        _enter(table, items)
        for tree in forest:
            share = min(1.0, tree.lookup.meter[0].sessions / max(1, sessions))
            _vote_around(table, tree, seeds, ceil(READS_PER_SEED * share), amounts)
    return amounts[:-1]


@lean_kernel
def _enter(table: Table, items: Ints) -> None:
    for item in items:
        row_of(table, item)


@lean_kernel
def _vote_around(table: Table, tree: Tree, seeds: Ints, reads: int, amounts: Longs) -> None:
    for seed in seeds:
        prefetch_newest(tree, sessions_with(tree, seed), 1 + reads // REACH)
    for seed in seeds:
        sessions, budget = sessions_with(tree, seed), reads
        unread = len(sessions)
        while unread and budget > 0:
            unread -= 1
            window, _, cost = window_in(tree, sessions[unread], seed)
            amount, voter = int(UNIT / sqrt(len(window))), next_voter(table)
            for cell in window:
                item = item_of(cell)
                # An empty slot holds 0, and row -1, unsigned, is past every other row.
                row = np.uint64(table.slots[slot_of(table, item)] - 1)
                row = min(row, np.uint64(len(amounts) - 1))
                amounts[row] += amount * (is_first(table, row, voter) & (item != seed))
            budget -= cost
