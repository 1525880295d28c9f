"""The inverted index: from an item to the sessions that hold it, oldest first.

Each item's postings are one sorted slice of a shared pool, so a kernel reads the newest sessions
without leaving compiled code, and a rare item costs a few bytes. A slice that fills up moves to
the end of the pool, and a pool that fills up is packed afresh. For set algebra, `Shard.bitmap`
gives the same postings as a roaring bitmap.
"""

from typing import NamedTuple

import numpy as np

from foretree.kernels.arrays import resized, row_type, zeros
from foretree.kernels.jit import Ints, Longs, Rows, inlined, lean_kernel
from foretree.limits import MAX_SESSION_LENGTH

FIRST_CAPACITY = 2
LEAST_ROOM = 4 * FIRST_CAPACITY * MAX_SESSION_LENGTH

ENTRY = row_type(start="i4", sessions="i4", capacity="i4", events="i4", revision="i4")


class Index(NamedTuple):
    entries: Rows
    pool: Ints
    used: Longs


def empty_index() -> Index:
    return Index(zeros(0, ENTRY), zeros(LEAST_ROOM, np.int32), np.zeros(1, np.int64))


def covering(index: Index, items: int) -> Index:
    """The index, with an entry for each of that many item ids."""
    if items <= len(index.entries):
        return index
    return index._replace(entries=resized(index.entries, items + items // 4))


def packed(index: Index, shift: int = 0) -> Index:
    """A copy with no gaps and fresh room, whose session numbers are lower by `shift`."""
    copy = laid_out(index.entries)
    _copy_postings(index, copy, shift)
    return copy


def laid_out(sizes: Rows) -> Index:
    """An index whose slices have those entries' sizes and room to spare, but no contents yet."""
    entries = zeros(len(sizes), ENTRY)
    used = _lay_out(sizes, entries)
    return Index(entries, zeros(used + used // 3 + LEAST_ROOM, np.int32), np.array([used]))


@inlined
def postings(index: Index, item: int) -> Ints:
    if item >= len(index.entries):
        return index.pool[:0]
    entry = index.entries[item]
    return index.pool[entry.start : entry.start + entry.sessions]


@lean_kernel
def post(index: Index, item: int, session: int) -> bool:
    """List `session` under `item` unless it is there. False if the pool must be packed first."""
    entry, pool = index.entries[item], index.pool
    place = entry.sessions
    if place and pool[entry.start + place - 1] >= session:
        if pool[entry.start + place - 1] == session:
            return True
        place = bisect(postings(index, item), session)
        if pool[entry.start + place] == session:
            return True
    if entry.sessions == entry.capacity and not _relocate(index, item):
        return False
    _shift_right(pool, entry.start + place, entry.start + entry.sessions)
    pool[entry.start + place] = session
    entry.sessions += 1
    return True


@lean_kernel
def unpost(index: Index, item: int, session: int) -> None:
    """Take `session` off the item's list, if it is there. The oldest leaves at no cost."""
    entry, sessions = index.entries[item], postings(index, item)
    if len(sessions) == 0 or sessions[0] > session:
        return
    place = 0 if sessions[0] == session else bisect(sessions, session)
    if place < len(sessions) and sessions[place] == session:
        _shift_right(index.pool, entry.start, entry.start + place)
        entry.start += 1
        entry.sessions -= 1
        entry.capacity -= 1


@lean_kernel
def bisect(ordered: Ints, value: int) -> int:
    """The first position whose element is at least `value`."""
    low, high = 0, len(ordered)
    while low < high:
        middle = (low + high) >> 1
        if ordered[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low


@lean_kernel
def _shift_right(pool: Ints, start: int, end: int) -> None:
    for position in range(end, start, -1):
        pool[np.uint64(position)] = pool[np.uint64(position - 1)]


@lean_kernel
def _relocate(index: Index, item: int) -> bool:
    entry, start = index.entries[item], index.used[0]
    capacity = entry.sessions + entry.sessions // 2 + FIRST_CAPACITY
    if start + capacity > len(index.pool):
        return False
    for offset, session in enumerate(postings(index, item)):
        index.pool[start + offset] = session
    entry.start, entry.capacity = start, capacity
    index.used[0] += capacity
    return True


@lean_kernel
def _lay_out(entries: Rows, packed_entries: Rows) -> int:
    used = 0
    for item, entry in enumerate(entries):
        if entry.sessions:
            packed_entries[item] = entry
            packed_entries[item].start = used
            packed_entries[item].capacity = entry.sessions + entry.sessions // 4 + 1
            used += packed_entries[item].capacity
    return used


@lean_kernel
def _copy_postings(index: Index, copy: Index, shift: int) -> None:
    for item in range(len(index.entries)):
        source, target = postings(index, item), postings(copy, item)
        for offset in range(len(source)):
            target[offset] = source[offset] - shift
