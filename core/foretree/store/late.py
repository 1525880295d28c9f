"""A heap of the late sessions by their start, so that eviction finds the oldest of them.

It is one array, whose first element is the heap's size. An entry has the start in its high bits,
and in the low ones a number that puts the first to arrive first. A session that is removed stays
in the heap until it comes to the top.
"""

import numpy as np

from foretree.kernels.arrays import zeros
from foretree.kernels.jit import Longs, lean_kernel
from foretree.store.lookup import ABSENT, Lookup

NUMBER_BITS = 31
NUMBERS = (1 << NUMBER_BITS) - 1


def heap_of(lookup: Lookup) -> Longs:
    meter, heap = lookup.meter[0], zeros(len(lookup.rows) + 1, np.int64)
    rows = lookup.rows[meter.oldest : meter.in_order]
    live = np.flatnonzero(rows["length"])
    entries = rows["time"][live].astype(np.int64) << NUMBER_BITS | NUMBERS - meter.oldest - live
    heap[0], heap[1 : len(live) + 1] = len(live), np.sort(entries)
    return heap


@lean_kernel
def has_room(heap: Longs) -> bool:
    return heap[0] + 1 < len(heap)


@lean_kernel
def push(heap: Longs, session: int, time: int) -> None:
    entry = np.int64(time) << NUMBER_BITS | NUMBERS - session
    heap[0] += 1
    place = heap[0]
    while place > 1 and heap[place // 2] > entry:
        heap[place], place = heap[place // 2], place // 2
    heap[place] = entry


@lean_kernel
def oldest(heap: Longs, lookup: Lookup) -> int:
    """The live late session that began first, or `ABSENT`."""
    while heap[0]:
        session = NUMBERS - (heap[1] & NUMBERS)
        row = lookup.rows[session]
        if row.length and row.time == heap[1] >> NUMBER_BITS:
            return session
        _pop(heap)
    return ABSENT


@lean_kernel
def _pop(heap: Longs) -> None:
    entry, place = heap[heap[0]], 1
    heap[0] -= 1
    while 2 * place <= heap[0]:
        child = 2 * place + (2 * place < heap[0] and heap[2 * place + 1] < heap[2 * place])
        if entry <= heap[child]:
            break
        heap[place], place = heap[child], child
    heap[place] = entry
