"""A window over the last `RECENT_KEYS` keys that were put in it, each with a few numbers.

The keys lie in a ring. Each links to the key before it in the same hash bucket, by its serial
number, so a walk down a bucket stops by itself where the ring has been overwritten.
"""

from mmap import PAGESIZE
from typing import NamedTuple

import numpy as np

from foretree.kernels.arrays import zeros
from foretree.kernels.jit import Floats, Hashes, Longs, lean_kernel
from foretree.limits import RECENT_KEYS
from foretree.store.lookup import ABSENT


class Recent(NamedTuple):
    keys: Hashes
    values: Floats
    """A row for each key."""
    older: Longs
    newest: Longs
    """The serial number of each bucket's newest key. The first key has number 1."""
    total: Longs


def empty_recent(width: int) -> Recent:
    values = zeros(RECENT_KEYS * width, np.float64).reshape(RECENT_KEYS, width)
    older, newest = zeros(RECENT_KEYS, np.int64), zeros(RECENT_KEYS, np.int64)
    return Recent(zeros(RECENT_KEYS, np.uint64), values, older, newest, np.zeros(1, np.int64))


def contents(recent: Recent) -> tuple[Hashes, Floats]:
    """The keys and their values, oldest first."""
    total = recent.total[0]
    places = np.arange(max(0, total - RECENT_KEYS) + 1, total + 1) % RECENT_KEYS
    return recent.keys[places], recent.values[places]


def nbytes(recent: Recent) -> int:
    total = min(int(recent.total[0]), RECENT_KEYS)
    ring = sum(array[:total].nbytes for array in (recent.keys, recent.values, recent.older))
    return ring + min(recent.newest.nbytes, PAGESIZE * total)


@lean_kernel
def refill(recent: Recent, keys: Hashes, values: Floats) -> None:
    for row, key in enumerate(keys):
        place = put(recent, key)
        for column in range(values.shape[1]):
            recent.values[place, column] = values[row, column]


@lean_kernel
def find(recent: Recent, key: np.uint64) -> int:
    """The place of the key's newest entry, or `ABSENT`."""
    serial = recent.newest[key % np.uint64(RECENT_KEYS)]
    while serial > max(0, recent.total[0] - RECENT_KEYS):
        place = serial % RECENT_KEYS
        if recent.keys[place] == key:
            return place
        serial = recent.older[place]
    return ABSENT


@lean_kernel
def put(recent: Recent, key: np.uint64) -> int:
    """Enter the key as the newest, and return its place."""
    recent.total[0] += 1
    place, bucket = recent.total[0] % RECENT_KEYS, key % np.uint64(RECENT_KEYS)
    recent.keys[place] = key
    recent.older[place] = recent.newest[bucket]
    recent.newest[bucket] = recent.total[0]
    return place
