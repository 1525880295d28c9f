"""The table in which votes add up: a row for each item, in the order in which they came."""

from typing import Any

import numpy as np

from foretree.kernels.jit import Ints, Singles, lean_kernel
from foretree.scorers.blend.features import KINDS
from foretree.scorers.blend.simd import count_above, load, repeated, store

ROWS = 1 << 15
"""More than one query's windows and category can hold."""
SLOTS, PROBE_STEP = 1 << 16, 7_919
ABSENT, FIRST_ROW = 0, 1
"""Row `ABSENT` belongs to no item. An empty slot points to it."""
LANES = 16

TABLE = np.dtype(
    (
        np.record,
        [
            ("votes", "f4", (ROWS, KINDS)),
            ("rough", "f4", (ROWS,)),
            ("items", "i4", (ROWS,)),
            ("homes", "u2", (ROWS,)),
            ("slots", "u2", (SLOTS,)),
            ("end", "u4"),
            ("padding", "u1", (60,)),
        ],
    )
)
"""`rough` is a quick score. `slots` is a hash table of rows, and `homes` has each row's slot."""

LOWEST_BAR, HIGHEST_BAR = np.float32(1e-5), np.float32(100)
BISECTIONS, FULL_ENOUGH = 16, 0.85


@lean_kernel
def clear(table: Any) -> None:
    for row in range(table.end):
        table.slots[table.homes[row]] = ABSENT
        store(table.votes, row * KINDS, repeated(0, KINDS))
    table.items[ABSENT], table.end = -1, FIRST_ROW


@lean_kernel
def row_of(table: Any, item: int) -> int:
    """The item's row, which is added if it has none."""
    slot = item & (SLOTS - 1)
    # One test and not two, since whether a slot is empty is hard for a processor to guess.
    while (table.slots[slot] != ABSENT) & (table.items[table.slots[slot]] != item):
        slot = (slot + PROBE_STEP) & (SLOTS - 1)
    found, end = table.slots[slot], table.end
    row = found + end * (found == ABSENT)
    table.slots[slot], table.homes[row], table.items[row] = row, slot, item
    table.end = end + (found == ABSENT)
    return row


@lean_kernel
def best_rows(table: Any, first: int, most: int, rows: Ints) -> int:
    """List nearly `most` of the best rows from `first` on, in order. `rows` needs a spare place."""
    bar, count = _bar_for(table, first, most), 0
    for row in range(first, table.end):
        rows[np.uint64(count)] = row
        count += table.rough[np.uint64(row)] > bar
    return count


@lean_kernel
def order_of(scores: Singles, count: int, order: Ints) -> None:
    """List the places of a few scores, the highest first. `scores` needs `LANES` spare places."""
    store(scores, count, repeated(-1, LANES))
    for rank in range(count):
        order[rank] = -1
    for place in range(count):
        rank = 0
        for start in range(0, count, LANES):
            rank += count_above(load(scores, start, LANES), scores[place])
        while order[np.uint64(rank)] >= 0:
            rank += 1
        order[np.uint64(rank)] = place


@lean_kernel
def _bar_for(table: Any, first: int, most: int) -> np.float32:
    """A low bar that at most `most` rough scores clear. Unlike a sort, it has no ties to break."""
    if table.end - first <= most:
        return np.float32(0)
    store(table.rough, table.end, repeated(0, LANES))
    low, high = LOWEST_BAR, HIGHEST_BAR
    for _ in range(BISECTIONS):
        middle, above = np.sqrt(low * high), 0
        for start in range(first, table.end, LANES):
            above += count_above(load(table.rough, start, LANES), middle)
        if FULL_ENOUGH * most <= above <= most:
            return middle
        low, high = (middle, high) if above > most else (low, middle)
    return high
