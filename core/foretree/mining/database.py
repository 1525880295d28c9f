"""The sessions as the search reads them: only the items and the sessions that can matter."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foretree.errors import InputError
from foretree.kernels.arrays import row_type
from foretree.kernels.jit import Ints, Longs, Rows, lean_kernel
from foretree.mining.goal import UNBOUNDED, Goal, successors
from foretree.records import Batch, Item

Cells = NDArray[np.uint32]
"""Each is an item shifted left by one, plus `LAST` at the item's last position in its session."""

LAST = 1
MAX_EVENTS = 1 << 30
"""Positions are 32-bit numbers, and a thread keeps a few copies of the cells."""

SUFFIX = row_type(session="u4", start="u4", end="u4")
"""The cells of a session that come after a pattern."""


class Database(NamedTuple):
    names: list[str]
    cells: Cells
    suffixes: Rows


def item_supports(batch: Batch, excludes: Collection[Item]) -> Longs:
    """How many sessions hold each item, or 0 if it is excluded."""
    if len(batch.codes) > MAX_EVENTS:
        raise InputError(f"mining takes at most {MAX_EVENTS:,} events")
    supports = np.zeros(len(batch.names), np.int64)
    count_sessions(batch.codes, batch.lengths, supports, np.full(len(supports), -1))
    if banned := set(map(str, excludes)):
        supports[[name in banned for name in batch.names]] = 0
    return supports


def frequent_items(batch: Batch, supports: Longs, min_support: int) -> list[int]:
    """In the order of their names, so that no result depends on how sessions were stored."""
    return sorted(np.flatnonzero(supports >= min_support).tolist(), key=batch.names.__getitem__)


def numbering(batch: Batch, chosen: list[int]) -> Cells:
    """Each code's position in `chosen`. All the others get the number after, the hole."""
    numbers = np.full(len(batch.names), len(chosen), np.uint32)
    numbers[chosen] = np.arange(len(chosen))
    return numbers


def encode(batch: Batch, chosen: list[int], goal: Goal) -> Database:
    hole, numbers = len(chosen), numbering(batch, chosen)
    cells, suffixes = np.empty(len(batch.codes), np.uint32), np.empty(len(batch.lengths), SUFFIX)
    # Under a gap limit the other items still take up room, so they stay as holes.
    dropped = hole if goal.reach == UNBOUNDED else -1
    cells = cells[: renumber(batch.codes, batch.lengths, numbers, dropped, cells, suffixes)]
    if goal.required or len(goal.follow) > 2:
        trim(goal, cells, suffixes)
    mark_last_positions(cells, suffixes, np.full(hole + 1, -1))
    return Database([batch.names[code] for code in chosen], cells, suffixes)


@lean_kernel
def count_sessions(codes: Ints, lengths: Ints, supports: Longs, latest: Longs) -> None:
    start = 0
    for session, length in enumerate(lengths):
        for code in codes[start : start + length]:
            supports[code] += latest[code] != session
            latest[code] = session
        start += length


@lean_kernel
def renumber(
    codes: Ints, lengths: Ints, numbers: Cells, dropped: int, cells: Cells, suffixes: Rows
) -> int:
    start = end = 0
    for session, length in enumerate(lengths):
        suffix = suffixes[session]
        suffix.session, suffix.start = session, end
        for code in codes[start : start + length]:
            cells[end] = numbers[code]
            end += numbers[code] != dropped
        suffix.end = end
        start += length
    return end


@lean_kernel
def trim(goal: Goal, cells: Cells, suffixes: Rows) -> None:
    """Cut each session after the last place where a wanted pattern could end."""
    for suffix in suffixes:
        ahead, missing, end = goal.follow[0], goal.required, suffix.start
        for position in range(suffix.start, suffix.end):
            state = ahead & goal.terms[cells[position]]
            ahead |= successors(goal.follow, state)
            missing &= ~goal.bits[cells[position]]
            if state & goal.final and not missing:
                end = position + 1
        suffix.end = end


@lean_kernel
def mark_last_positions(cells: Cells, suffixes: Rows, latest: Longs) -> None:
    for suffix in suffixes:
        for position in range(suffix.end - 1, suffix.start - 1, -1):
            item = cells[position]
            cells[position] = item << 1 | (latest[item] != suffix.session)
            latest[item] = suffix.session


@lean_kernel
def sort(items: Cells) -> None:
    """Shell's sort. numba's own allocates on each call, and most of these are a few items long."""
    step = len(items)
    while step > 1:
        step = step // 3 if step > 12 else 1
        for position in range(step, len(items)):
            item = items[position]
            while position >= step and items[position - step] > item:
                items[position] = items[position - step]
                position -= step
            items[position] = item
