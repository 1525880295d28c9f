"""Counting and extending a projected database: the suffixes that follow a pattern.

With no gap limit, a session has one suffix, after the pattern's earliest embedding. With one,
it has a suffix for each place where an embedding ends, in the order of their cells.
"""

from typing import Any

import numpy as np

from foretree.kernels.jit import Longs, Rows, lean_kernel
from foretree.mining.database import LAST, Cells

NO_SLOT = -2
NO_SESSION = -1
LOOK_BACK = 64
"""Cells searched for a forerunner. Missing one costs time, and never changes a result."""


@lean_kernel
def count_remaining(cells: Cells, suffixes: Rows, counts: Longs, met: Cells) -> int:
    """Count the sessions in which each item is still to come. Returns how many were `met`.

    Only an item's last position counts, so nothing has to remember what a session has shown.
    """
    distinct, session = np.uint64(0), NO_SESSION
    for suffix in suffixes:
        if suffix.session != session:
            session = suffix.session
            for position in range(np.uint64(suffix.start), np.uint64(suffix.end)):
                item, last = np.uint64(cells[position] >> 1), cells[position] & LAST
                met[distinct] = item
                distinct += np.uint64(last > counts[item])
                counts[item] += last
    return np.int64(distinct)  # type: ignore[return-value]


@lean_kernel
def count_within(cells: Cells, suffixes: Rows, reach: int, counts: Longs, met: Cells) -> int:
    """Count each item's occurrences within `reach` of an embedding: a bound on its support."""
    distinct = covered = 0
    for suffix in suffixes:
        start, covered = max(suffix.start, covered), min(suffix.end, suffix.start + reach)
        for cell in cells[start:covered]:
            met[distinct] = cell >> 1
            distinct += counts[cell >> 1] == 0
            counts[cell >> 1] += 1
    return distinct


@lean_kernel
def shrink(cells: Cells, suffixes: Rows, counts: Longs, min_support: int, free: int) -> int:
    """Copy the suffixes to `free` without their rare items, which no longer pattern can use."""
    end = np.uint64(free)
    for suffix in suffixes:
        start = end
        for position in range(np.uint64(suffix.start), np.uint64(suffix.end)):
            cells[end] = cell = cells[position]
            end += np.uint64(counts[np.uint64(cell >> 1)] >= min_support)
        suffix.start, suffix.end = start, end
    return np.int64(end)  # type: ignore[return-value]


@lean_kernel
def project_first(cells: Cells, suffixes: Rows, slots: Longs, projected: Rows) -> None:
    """Give each item that has a slot the suffix after its first position, in one pass for all.

    Going backwards, the last position takes a new slot, and each earlier one overwrites it.
    """
    for suffix in suffixes:
        session, end = suffix.session, suffix.end
        for position in range(end, suffix.start, -1):
            cell = cells[np.uint64(position - 1)]
            item = np.uint64(cell >> 1)
            if slots[item] != NO_SLOT:
                slots[item] += cell & LAST
                row = projected[np.uint64(slots[item])]
                row.session, row.start, row.end = session, position, end


@lean_kernel
def project_within(cells: Cells, suffixes: Rows, reach: int, slots: Longs, projected: Rows) -> None:
    """Give each item that has a slot the suffix after each of its positions within `reach`."""
    covered = 0
    for suffix in suffixes:
        start, covered = max(suffix.start, covered), min(suffix.end, suffix.start + reach)
        for position in range(start, covered):
            item = cells[position] >> 1
            if slots[item] != NO_SLOT:
                slots[item] += 1
                row = projected[slots[item]]
                row.session, row.start, row.end = suffix.session, position + 1, suffix.end


@lean_kernel
def drop_short(suffixes: Rows, least: int) -> tuple[int, int]:
    """Keep the suffixes of at least `least` cells. Returns their number and their cells."""
    kept = size = 0
    for suffix in suffixes:
        length: Any = np.int64(suffix.end - suffix.start)
        suffixes[kept] = suffix
        kept += length >= least
        size += length
    return kept, size


@lean_kernel
def sessions_of(suffixes: Rows) -> tuple[int, np.uint64]:
    """How many sessions the suffixes lie in, and a hash of which."""
    count, signature, session = 0, np.uint64(0), NO_SESSION
    for suffix in suffixes:
        if suffix.session != session:
            session = suffix.session
            count += 1
            signature = (signature + np.uint64(session + 1)) * np.uint64(0x9E3779B97F4A7C15)
            signature ^= signature >> np.uint64(32)
    return count, signature


@lean_kernel
def has_forerunner(cells: Cells, before: Rows, after: Rows, streaks: Longs, round_: int) -> bool:
    """Whether one item lies in every stretch that was skipped from `before` to `after`.

    If so, putting it in loses no session, so neither the pattern nor any that begins with it is
    closed. No entry of `streaks` is above `round_`, and the call uses up `len(after)` rounds.
    """
    parent = 0
    for number, suffix in enumerate(after):
        while before[parent].session != suffix.session:
            parent += 1
        unbroken = False
        for cell in cells[max(before[parent].start, suffix.start - LOOK_BACK) : suffix.start - 1]:
            if number == 0 or streaks[cell >> 1] == round_ + number:
                streaks[cell >> 1] = round_ + number + 1
                unbroken = True
        if not unbroken:
            return False
    return True
