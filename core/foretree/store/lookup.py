"""The lookup table: from a session to its slice of the trie, its visitor and its start time.

Sessions are numbered in order of arrival. One that was removed leaves a row of length 0, so the
others keep their numbers. The rows are grouped in segments, which are what a snapshot writes.
"""

from typing import NamedTuple

import numpy as np

from foretree.kernels.arrays import resized, row_type, zeros
from foretree.kernels.jit import Longs, Rows, lean_kernel

SEGMENT_SESSIONS = 1 << 14

SESSION = row_type(start="i4", length="i2", room="i2", visitor="u8", time="u4")
"""`room` is the spare cells after a growing session. A `visitor` or `time` of 0 is unknown."""
METER = row_type(oldest="i8", end="i8", dropped="i8", sessions="i8", events="i8", changes="i8")
"""Rows `oldest` to `end` hold the live sessions. `dropped` rows once came before row 0."""


class Lookup(NamedTuple):
    rows: Rows
    revisions: Longs
    """How often each segment has changed."""
    meter: Rows


def empty_lookup() -> Lookup:
    return Lookup(zeros(SEGMENT_SESSIONS, SESSION), zeros(1, np.int64), np.zeros(1, METER))


def grown(lookup: Lookup) -> Lookup:
    return _copied(lookup, first_segment=0)


def trimmed(lookup: Lookup) -> Lookup:
    """A copy without the leading segments that have emptied."""
    return _copied(lookup, first_segment=lookup.meter[0].oldest // SEGMENT_SESSIONS)


def _copied(lookup: Lookup, first_segment: int) -> Lookup:
    dropped = first_segment * SEGMENT_SESSIONS
    meter = lookup.meter.copy()
    meter[0].dropped += dropped
    meter[0].oldest -= dropped
    meter[0].end -= dropped
    rows = lookup.rows[dropped : lookup.meter[0].end]
    segments = len(rows) * 3 // 2 // SEGMENT_SESSIONS + 1
    revisions = lookup.revisions[first_segment : first_segment + segments]
    return Lookup(resized(rows, segments * SEGMENT_SESSIONS), resized(revisions, segments), meter)


@lean_kernel
def has_room(lookup: Lookup) -> bool:
    return lookup.meter[0].end < len(lookup.rows)


@lean_kernel
def set_length(lookup: Lookup, session: int, length: int) -> None:
    """Record that a session began, grew or, at length 0, left."""
    row, meter = lookup.rows[session], lookup.meter[0]
    meter.sessions += int(length > 0) - int(row.length > 0)
    meter.events += length - row.length
    meter.end = max(meter.end, session + 1)
    meter.changes += 1
    row.length = length
    lookup.revisions[session // SEGMENT_SESSIONS] += 1
    while meter.oldest < meter.end and lookup.rows[meter.oldest].length == 0:
        meter.oldest += 1
