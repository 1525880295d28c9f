"""For kernels: a hash table from an item to its last position in an array."""

import numpy as np

from foretree.kernels.jit import Ints, kernel, lean_kernel

ABSENT, MIXER = -1, 0x9E3779B1


@kernel
def hash_table(items: Ints, most: int) -> Ints:
    """The slots for `items`, with room for up to `most`."""
    size = 4
    while size <= 2 * most:
        size *= 2
    slots = np.full(size, ABSENT, np.int32)
    for position, item in enumerate(items):
        slots[slot_of(slots, items, item)] = position
    return slots


@lean_kernel
def position_of(slots: Ints, items: Ints, item: int) -> int:
    return slots[slot_of(slots, items, item)]


@lean_kernel
def slot_of(slots: Ints, items: Ints, item: int) -> int:
    """This item's slot, or the empty one for it."""
    slot = (item * MIXER >> 16) & (len(slots) - 1)
    while slots[slot] != ABSENT and items[slots[slot]] != item:
        slot = (slot + 1) & (len(slots) - 1)
    return slot
