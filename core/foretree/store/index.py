"""The inverted index: from an item to the sessions that hold it, oldest first.

Each item's postings are one sorted slice of a shared pool, so a kernel reads the newest sessions
without leaving compiled code, and a rare item costs a few bytes. A slice that fills up moves to
the end of the pool, and a pool that fills up is packed afresh. For set algebra, `Shard.bitmap`
gives the same postings as a roaring bitmap.
"""

from typing import NamedTuple

import numpy as np

from foretree.kernels.arrays import resized, row_type, zeros
from foretree.kernels.jit import Ints, Rows, inlined, lean_kernel
from foretree.kernels.memmove import memmove
from foretree.limits import MAX_SESSION_LENGTH

FIRST_ROOM = 2
LEAST_ROOM = 4 * FIRST_ROOM * MAX_SESSION_LENGTH
SMALL_POOL = 1 << 19
"""A pool up to this size doubles, since packing it often would cost more than the room does."""

ENTRY = row_type(start="i4", sessions="i4", before="i4", after="i4", events="i4", revision="i4")
"""`before` and `after` are the free places around the slice. `events` counts the item in the
posted sessions. `revision` changes whenever a session that holds the item does."""
METER = row_type(used="i8", name_bytes="i8", grows_down="?")
"""`name_bytes` is what the posted items' names take. While old sessions are being filled in,
slices grow down as well as up."""


class Index(NamedTuple):
    entries: Rows
    pool: Ints
    meter: Rows


def empty_index() -> Index:
    return Index(zeros(0, ENTRY), zeros(LEAST_ROOM, np.int32), np.zeros(1, METER))


def covering(index: Index, items: int) -> Index:
    """The index, with an entry for each of that many item ids."""
    if items <= len(index.entries):
        return index
    return index._replace(entries=resized(index.entries, items + items // 4 + 64))


def packed(index: Index, shift: int = 0) -> Index:
    """A copy with no gaps and fresh room, whose session numbers are lower by `shift`."""
    meter = index.meter[0]
    copy = laid_out(index.entries, meter.name_bytes, meter.grows_down)
    _copy_postings(index, copy, shift)
    return copy


def reserved(index: Index, items: Ints) -> Index:
    """A packed copy in which each of these items can be posted without a slice having to move."""
    meter, sizes = index.meter[0], resized(index.entries, len(index.entries))
    sizes["sessions"] += (coming := np.bincount(items, minlength=len(sizes)))
    copy = laid_out(sizes, meter.name_bytes, meter.grows_down)
    copy.entries["sessions"] -= coming
    copy.entries["after"] += coming
    _copy_postings(index, copy, 0)
    return copy


def laid_out(sizes: Rows, name_bytes: int, grows_down: bool) -> Index:
    """An index whose slices have those entries' sizes and room to spare, but no contents yet."""
    entries = zeros(len(sizes), ENTRY)
    used = _lay_out(sizes, entries, bool(grows_down))
    pool = zeros(used + max(used // 3, min(used, SMALL_POOL)) + LEAST_ROOM, np.int32)
    return Index(entries, pool, np.array([(used, name_bytes, False)], METER))


@inlined
def postings(index: Index, item: int) -> Ints:
    if item >= len(index.entries):
        return index.pool[:0]
    entry = index.entries[item]
    return index.pool[entry.start : entry.start + entry.sessions]


@lean_kernel
def is_posted(index: Index, item: int, session: int) -> bool:
    sessions = postings(index, item)
    if len(sessions) and sessions[-1] <= session:
        return sessions[-1] == session
    place = bisect(sessions, session)
    return place < len(sessions) and sessions[place] == session


@inlined
def reserve(index: Index, item: int, is_late: bool) -> bool:
    """Make room for one more posting. False if the pool must be packed first."""
    entry = index.entries[item]
    return (entry.before if is_late else entry.after) > 0 or _relocate(index, item, is_late)


@inlined
def post(index: Index, item: int, session: int) -> None:
    """List `session` under `item` unless it is there. The slice must have room on some side."""
    entry = index.entries[item]
    end = entry.start + entry.sessions
    newest = index.pool[end - 1] if entry.sessions else -1
    if newest < session and entry.after:
        index.pool[end] = session
        entry.sessions += 1
        entry.after -= 1
    elif newest != session:
        _insert(index, item, session)


@lean_kernel
def unpost(index: Index, item: int, session: int) -> bool:
    """Take `session` off the item's list, and return whether it was there."""
    entry, sessions = index.entries[item], postings(index, item)
    place = 0 if len(sessions) and sessions[0] >= session else bisect(sessions, session)
    if place == len(sessions) or sessions[place] != session:
        return False
    entry.sessions -= 1
    if 2 * place <= entry.sessions:
        memmove(index.pool, entry.start + 1, entry.start, place)
        entry.start += 1
        entry.before += 1
    else:
        memmove(index.pool, entry.start + place, entry.start + place + 1, entry.sessions - place)
        entry.after += 1
    return True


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
def _insert(index: Index, item: int, session: int) -> None:
    entry, sessions = index.entries[item], postings(index, item)
    place = bisect(sessions, session)
    if place < len(sessions) and sessions[place] == session:
        return
    if entry.before and (2 * place <= entry.sessions or not entry.after):
        memmove(index.pool, entry.start - 1, entry.start, place)
        entry.start -= 1
        entry.before -= 1
    else:
        memmove(index.pool, entry.start + place + 1, entry.start + place, entry.sessions - place)
        entry.after -= 1
    index.pool[entry.start + place] = session
    entry.sessions += 1


@lean_kernel
def _relocate(index: Index, item: int, is_late: bool) -> bool:
    entry, meter = index.entries[item], index.meter[0]
    meter.grows_down |= is_late
    room = entry.sessions // 2 + FIRST_ROOM
    before = room if is_late else min(entry.before, room) * meter.grows_down
    after = min(entry.after, room) if is_late else room
    start = meter.used + before
    if start + entry.sessions + after > len(index.pool):
        return False
    memmove(index.pool, start, entry.start, entry.sessions)
    entry.start, entry.before, entry.after = start, before, after
    meter.used = start + entry.sessions + after
    return True


@lean_kernel
def _lay_out(entries: Rows, packed_entries: Rows, grows_down: bool) -> int:
    used = 0
    for item, old in enumerate(entries):
        if old.sessions:
            packed_entries[item] = old
            entry = packed_entries[item]
            entry.after = old.sessions // 4 + 1
            entry.before = entry.after * grows_down
            entry.start = used + entry.before
            used = entry.start + entry.sessions + entry.after
    return used


@lean_kernel
def _copy_postings(index: Index, copy: Index, shift: int) -> None:
    for item in range(len(index.entries)):
        source, target = postings(index, item), postings(copy, item)
        for offset in range(np.uint64(len(source))):
            target[offset] = source[offset] - np.int32(shift)
