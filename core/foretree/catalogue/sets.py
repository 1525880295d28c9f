"""Between arrays of item ids and pyroaring's sets of them."""

from array import array

import numpy as np
from pyroaring import BitMap

from foretree.kernels.jit import Flags, Ints, Longs


def as_set(ids: Ints | Longs) -> BitMap:
    # pyroaring reads an `array` in one step, and anything else one Python object at a time.
    return BitMap(array("I", ids.astype(np.int32, copy=False).tobytes()), optimize=False)


def as_ids(items: BitMap) -> Ints:
    """The set's ids, in order."""
    return np.frombuffer(items.to_array(), np.int32)


def set_members(items: BitMap, ids: Ints, inside: Flags) -> None:
    """Put each of `ids` into the set or take it out."""
    if len(ids) > 1 and ids[-1] - ids[0] == len(ids) - 1 and (np.diff(ids) == 1).all():
        items.add_range(ids[0], ids[-1] + 1)  # New items come in a run, and this is far quicker.
    else:
        items |= as_set(ids[inside])
    items -= as_set(ids[~inside])


def holds(items: BitMap, ids: Ints) -> Flags:
    """Which of `ids` are in the set."""
    found = as_ids(as_set(ids) & items)
    if not len(found):
        return np.zeros(len(ids), np.bool_)
    return found.take(found.searchsorted(ids), mode="clip") == ids


def size_of(items: BitMap) -> int:
    """Roaring takes two bytes for an item, or a bit for every id where that is less."""
    return min(2 * len(items), items.max() // 8) if items else 0
