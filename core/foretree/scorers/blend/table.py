"""The table in which one query's votes add up: a row for each item, a column for each vote."""

from typing import NamedTuple

import numpy as np

from foretree.kernels.jit import Ints, Longs, inlined, kernel
from foretree.store.store import NO_ITEMS

KINDS = 9
NEXT, AFTER_TWO, AFTER_MORE, IN_CONTEXT, LATER, EARLIER, NEARBY, TOGETHER, RELATED = range(KINDS)

UNIT = 1 << 16
"""One whole vote. Amounts are integers, so that their sum is the same in any order."""

EMPTY = 0
GOLDEN_RATIO = 0x9E3779B1


class Votes(NamedTuple):
    """The first rows are the query's own distinct items, the latest first."""

    items: Ints
    amounts: Longs
    voters: Ints = NO_ITEMS
    """The sessions that were read, by their numbers within their shards. Scores ignore them."""


class Table(NamedTuple):
    items: Ints
    amounts: Longs
    slots: Ints
    """A hash table of row numbers, counted from 1."""
    last_voters: Ints
    """By row, so that a session can count once for an item that it repeats."""
    voters: Ints
    filled: Longs
    """How many `ROWS` and `VOTERS` there are so far."""


ROWS, VOTERS = range(2)


@kernel
def empty_table(capacity: int) -> Table:
    slots = 1
    while slots <= capacity + capacity // 2:
        slots *= 2
    return Table(
        np.empty(capacity, np.int32),
        np.empty((capacity, KINDS), np.int64),
        np.zeros(slots, np.int32),
        np.empty(capacity, np.int32),
        np.empty(capacity, np.int32),
        np.zeros(2, np.int64),
    )


@inlined
def slot_of(table: Table, item: int) -> np.uint64:
    """The slot that holds the item's row, or the empty one that would."""
    mask = len(table.slots) - 1
    slot = (item * GOLDEN_RATIO >> 15) & mask
    while True:
        entry = table.slots[np.uint64(slot)]
        # One test and not two, since whether a slot is empty is hard for a processor to guess.
        if (entry == EMPTY) | (table.items[np.uint64(max(entry, 1) - 1)] == item):
            break
        slot = (slot + 1) & mask
    return np.uint64(slot)


@inlined
def row_of(table: Table, item: int) -> int:
    """The item's row, which is added if it has none."""
    slot = slot_of(table, item)
    if table.slots[slot] == EMPTY:
        row = table.filled[ROWS]
        table.items[row], table.last_voters[row] = item, -1
        for kind in range(KINDS):
            table.amounts[row, kind] = 0
        table.slots[slot] = table.filled[ROWS] = row + 1
    return table.slots[slot] - 1


@inlined
def cast(table: Table, row: int, kind: int, amount: int) -> None:
    table.amounts[np.uint64(row), kind] += amount


@inlined
def next_voter(table: Table) -> int:
    table.filled[VOTERS] += 1
    return table.filled[VOTERS] - 1


@inlined
def is_first(table: Table, row: int | np.uint64, voter: int) -> bool:
    """Whether this is the first time that the voter comes to the row."""
    previous = table.last_voters[np.uint64(row)]
    table.last_voters[np.uint64(row)] = voter
    return previous != voter
