"""The lookup table: from a session to its slice of the trie, its visitor and its start time.

A session's number is its place in event time. A new session takes the next number up. A *late*
one, which began well before the newest, takes the next number down, and so counts as the oldest
until the shard is next sorted. A session that was removed leaves a row of length 0, so the others
keep their numbers. The rows are grouped in segments, which are what a snapshot writes.
"""

from typing import NamedTuple

import numpy as np

from foretree.kernels.arrays import row_type, zeros
from foretree.kernels.jit import Longs, Rows, inlined

SEGMENT_SESSIONS = 1 << 14
ABSENT = -1

SESSION = row_type(start="i4", length="i2", room="i2", visitor="u8", time="u4")
"""`room` is the spare cells after a growing session. A `visitor` or `time` of 0 is unknown."""
METER = row_type(
    oldest="i8",
    in_order="i8",
    end="i8",
    dropped="i8",
    sessions="i8",
    events="i8",
    changes="i8",
    gaps="i8",
)
"""Rows `oldest` to `end` hold the live sessions, and those below `in_order` are late. Rows move
when the table is copied, but a row's number plus `dropped` stays the same until the next sort.
For caches, `changes` counts all changes, and `gaps` the removals of any but row `in_order`."""


class Lookup(NamedTuple):
    rows: Rows
    revisions: Longs
    """The meter's `changes` when each segment last changed."""
    meter: Rows


def empty_lookup(segments: int = 1) -> Lookup:
    rows = zeros(segments * SEGMENT_SESSIONS, SESSION)
    return Lookup(rows, np.zeros(segments, np.int64), np.zeros(1, METER))


def in_time_order(lookup: Lookup, undated: float) -> Longs:
    """The live sessions by their start, or `undated`. Of two equals, the first to arrive leads."""
    meter = lookup.meter[0]
    late = np.arange(meter.oldest, meter.in_order)[::-1]
    sessions = np.concatenate([np.arange(meter.in_order, meter.end), late])
    sessions = sessions[lookup.rows["length"][sessions] > 0]
    times = lookup.rows["time"][sessions]
    return sessions[np.argsort(np.where(times, times, np.uint32(undated)), kind="stable")]


@inlined
def set_length(lookup: Lookup, session: int, length: int) -> None:
    """Record that a session began, grew or, at length 0, left."""
    row, meter = lookup.rows[session], lookup.meter[0]
    meter.sessions += int(length > 0) - int(row.length > 0)
    meter.events += length - row.length
    meter.oldest, meter.end = min(meter.oldest, session), max(meter.end, session + 1)
    meter.changes += 1
    row.length = length
    lookup.revisions[session // SEGMENT_SESSIONS] = meter.changes
    if length == 0:
        meter.gaps += session != meter.in_order
        while meter.oldest < meter.end and lookup.rows[meter.oldest].length == 0:
            meter.oldest += 1
        while meter.in_order < meter.end and lookup.rows[meter.in_order].length == 0:
            meter.in_order += 1
