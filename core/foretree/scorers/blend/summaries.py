"""A summary: the votes of an item's newest sessions, summed before any query asks for them.

It is a header, then the items with the most votes, the best first, and then for `TRANSITIONS` the
visits. All three kinds of entry are of one size, so that summaries lie end to end in one array.
"""

from math import sqrt
from typing import Any

import numpy as np

from foretree.kernels.arrays import row_type
from foretree.kernels.jit import Ints, Rows, inlined, lean_kernel
from foretree.records import CART, PURCHASE
from foretree.scorers.blend.features import KINDS
from foretree.scorers.blend.simd import add_scaled, add_up, load, multiply, repeated, store
from foretree.scorers.blend.table import FIRST_ROW, best_rows, clear, order_of, row_of
from foretree.scorers.blend.windows import AFTER, BEFORE, FIRST_CELL, FOLLOWER, OUTSIDE, REACH
from foretree.scorers.blend.workspace import BUCKETS
from foretree.store.cells import action_of, item_of

TRANSITIONS, NEIGHBOURS, ALL_NEIGHBOURS, MEMBERS, BEST_SELLERS = range(5)
"""The kinds of summary. The last two belong to a category."""

HEADER = row_type(checked="u4", revision="u4", shares="u2", visits="u2", windows="u2", room="u2")
"""How many `shares` and `visits` follow, and how many `windows` they came from."""
SHARE = np.dtype((np.record, [("item", "i4"), ("votes", "u2", (6,))]))
"""An item's share of each kind of vote, where `WHOLE` is all of it."""
VISIT = np.dtype((np.record, [("before", "i4", (3,)), ("follower", "i4")]))
WHOLE = 2**16 - 1

NEXT, LATER, EARLIER, TOGETHER, CARTED, PURCHASED, LAST_WINDOW = range(7)
"""The columns of a `SHARE` of `NEIGHBOURS`, and one that serves only the summing."""
COLUMNS = 8
LATELY = 1
"""`TRANSITIONS` have this column and `NEXT`."""

KEPT_FOLLOWERS, KEPT_NEIGHBOURS = 48, 80
NEWEST = 32
"""This many windows weigh alike. Their order across shards is not known exactly."""
LATELY_FADING = np.float32(0.97)
"""From there on, a vote `LATELY` weighs this much of the next newer one's."""
WINDOW_FADING = 1 / 48
"""And the `n`th wide window weighs 1 / (1 + `WINDOW_FADING` * n)."""
PRIOR = 1.0
"""Added to each total, so that the only vote is not all the votes."""
CLOSENESS = (1 / np.arange(1, REACH + 1)).astype(np.float32)


@lean_kernel
def sum_transitions(work: Any, windows: Ints) -> int:
    """Add up the votes, and return how many items to keep."""
    table, weight = work.sums, np.float32(1)
    clear(table)
    for number in range(len(windows)):
        row = row_of(table, windows[number, FOLLOWER])
        table.votes[row, NEXT] += np.float32(1)
        table.votes[row, LATELY] += weight
        if number >= NEWEST:
            weight = max(weight * LATELY_FADING, np.float32(1e-6))
    _to_shares(work)
    return keep_best(work, KEPT_FOLLOWERS)


@lean_kernel
def sum_neighbours(work: Any, windows: Ints, keep_all: bool) -> int:
    table = work.sums
    clear(table)
    for number in range(len(windows)):
        window, length = windows[number], 1
        for column in range(BEFORE, AFTER + REACH):
            length += window[column] != OUTSIDE
        weight = np.float32(1 / (1 + WINDOW_FADING * max(0, number - NEWEST)))
        together, mark = np.float32(weight / sqrt(length)), np.float32(number + 1)
        for side, kind in (AFTER, LATER), (BEFORE, EARLIER):
            for gap in range(REACH):
                cell = window[side + gap]
                if cell == OUTSIDE:
                    break
                votes = table.votes[row_of(table, item_of(cell))]
                votes[kind] += weight * CLOSENESS[gap]
                votes[NEXT] += weight * ((gap == 0) & (kind == LATER))
                # A window counts once for an item that it repeats.
                votes[TOGETHER] += together * (votes[LAST_WINDOW] != mark)
                votes[LAST_WINDOW] = mark
                if action_of(cell):
                    votes[CARTED] += together * (action_of(cell) == CART)
                    votes[PURCHASED] += together * (action_of(cell) == PURCHASE)
    _to_shares(work)
    if keep_all and table.end - FIRST_ROW > KEPT_NEIGHBOURS:
        return table.end - FIRST_ROW
    return keep_best(work, KEPT_NEIGHBOURS)


@lean_kernel
def write_shares(work: Any, shares: Rows) -> None:
    """Write the items that were kept. More than `KEPT_NEIGHBOURS` go in no particular order."""
    table, is_cut = work.sums, len(shares) <= KEPT_NEIGHBOURS
    for place, share in enumerate(shares):
        row = work.kept[work.order[place]] if is_cut else FIRST_ROW + place
        share.item = table.items[row]
        for kind in range(len(share.votes)):
            share.votes[kind] = np.int32(table.votes[row, kind] * WHOLE + np.float32(0.5))


@lean_kernel
def write_visits(work: Any, windows: Ints, visits: Rows) -> None:
    """Sort them by `bucket_of` the item before, and within a bucket the newest first."""
    buckets, filled = work.buckets, 0
    for bucket in range(BUCKETS):
        buckets[bucket] = 0
    for number in range(len(windows)):
        buckets[bucket_of(windows[number, FIRST_CELL])] += 1
    for bucket in range(BUCKETS):
        buckets[bucket], filled = filled, filled + buckets[bucket]
    for number in range(len(windows)):
        bucket = bucket_of(windows[number, FIRST_CELL])
        visit = visits[np.uint32(buckets[bucket])]
        buckets[bucket] += 1
        for step in range(len(visit.before)):
            visit.before[step] = windows[number, FIRST_CELL + step]
        visit.follower = windows[number, FOLLOWER]


@inlined
def bucket_of(item: int) -> int:
    return item & (BUCKETS - 1)


@lean_kernel
def _to_shares(work: Any) -> None:
    """Divide each kind of vote by its total. A row's rough score is the sum of its shares."""
    table, totals = work.sums, repeated(PRIOR, COLUMNS)
    for row in range(FIRST_ROW, table.end):
        totals = add_scaled(totals, 1, load(table.votes, row * KINDS, COLUMNS))
    store(work.sortable, 0, totals)
    for kind in range(COLUMNS):
        work.sortable[kind] = 1 / work.sortable[kind] if kind <= PURCHASED else 0
    scales = load(work.sortable, 0, COLUMNS)
    for row in range(FIRST_ROW, table.end):
        shares = multiply(scales, load(table.votes, row * KINDS, COLUMNS))
        store(table.votes, row * KINDS, shares)
        table.rough[row] = add_up(shares)


@lean_kernel
def keep_best(work: Any, most: int) -> int:
    count = best_rows(work.sums, FIRST_ROW, most, work.kept)
    for place in range(count):
        work.sortable[place] = work.sums.rough[work.kept[place]]
    order_of(work.sortable, count, work.order)
    return count
