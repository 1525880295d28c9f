"""Finds the sessions that share a key, such as a visitor, in time that grows only with their count.

A hash table leads to a group's newest session, and a ring of links to the others. Nothing is
written for a session with no key, so a shard of anonymous sessions pays no memory for any of this.
"""

from mmap import PAGESIZE
from typing import NamedTuple

import numpy as np

from foretree.kernels.arrays import row_type, zeros
from foretree.kernels.cache_hints import prefetch
from foretree.kernels.jit import Hashes, Ints, Rows, inlined, lean_kernel
from foretree.store.lookup import ABSENT
from foretree.store.trie import GOLDEN_RATIO

LINK = row_type(older="i4", newer="i4")
"""The distances to a session's neighbours in its ring. A session on its own has zeros."""


class Groups(NamedTuple):
    keys: Hashes
    """By session. 0 is none."""
    links: Rows
    slots: Ints
    """A hash table, with linear probing, of each group's newest session plus one. 0 is empty."""


def grouped(keys: Hashes, first: int, end: int) -> Groups:
    """Groups of the sessions `first` to `end`, with room for all that `keys` has room for."""
    groups = Groups(keys, zeros(len(keys), LINK), zeros(len(keys) * 5 // 4, np.int32))
    if first < end:
        _join_all(groups, first, end)
    return groups


def group_bytes(groups: Groups, first: int, end: int) -> int:
    """The memory in use, judged from a sample of the sessions `first` to `end`."""
    sample = slice(first, end, 1 + (end - first) // 256)
    if not groups.keys[sample].any():
        return 0
    # Visitors' keys are a column of the lookup table, which counts them.
    keys = groups.keys[first:end].nbytes if groups.keys.flags.contiguous else 0
    links = groups.links[first:end].nbytes if groups.links["older"][sample].any() else 0
    return keys + links + min(groups.slots.nbytes, PAGESIZE * (end - first))


@lean_kernel
def newest(groups: Groups, key: np.uint64) -> int:
    """The group's session with the highest number, or `ABSENT`."""
    return groups.slots[_slot(groups, key)] - 1 if key else ABSENT


@lean_kernel
def oldest(groups: Groups, key: np.uint64) -> int:
    session = newest(groups, key)
    return ABSENT if session == ABSENT else session + groups.links[session].newer


@inlined
def older(groups: Groups, session: int) -> int:
    """The next session down in the same group, or `ABSENT`."""
    step = groups.links[session].older
    return session + step if step < 0 else ABSENT


@inlined
def prefetch_slot(groups: Groups, key: np.uint64) -> None:
    prefetch(groups.slots[_home(groups, key) :])


@inlined
def prefetch_newest(groups: Groups, key: np.uint64) -> None:
    """Worth it once `prefetch_slot` has had time to work."""
    session = max(0, groups.slots[_home(groups, key)] - 1)
    prefetch(groups.keys[session:])
    prefetch(groups.links[session:])


@lean_kernel
def join(groups: Groups, session: int, key: np.uint64) -> None:
    """Add a session that is in no group yet."""
    groups.keys[session] = key
    slot = _slot(groups, key)
    head = groups.slots[slot] - 1
    if head != ABSENT:
        # The usual session is the newest or the oldest, and both go where the ring closes.
        below = head
        if head + groups.links[head].newer < session:
            while below > session:
                below += groups.links[below].older
        above = below + groups.links[below].newer
        _link(groups, below, session)
        _link(groups, session, above)
    groups.slots[slot] = max(head, session) + 1


@lean_kernel
def leave(groups: Groups, session: int) -> None:
    link, slot = groups.links[session], _slot(groups, groups.keys[session])
    if link.older == 0:
        _vacate(groups, slot)
    else:
        if groups.slots[slot] == session + 1:
            groups.slots[slot] += link.older
        _link(groups, session + link.older, session + link.newer)
        link.older = link.newer = 0
    groups.keys[session] = 0


@inlined
def _link(groups: Groups, below: int, above: int) -> None:
    groups.links[below].newer = above - below
    groups.links[above].older = below - above


@inlined
def _home(groups: Groups, key: np.uint64) -> int:
    # Shards are chosen by these same keys, so they are mixed again.
    mixed = (key * GOLDEN_RATIO) >> np.uint64(32)
    return (int(np.int64(mixed)) * len(groups.slots)) >> 32


@lean_kernel
def _slot(groups: Groups, key: np.uint64) -> int:
    """The slot that holds this key, or the empty one where it belongs."""
    slot = _home(groups, key)
    while groups.slots[slot] and groups.keys[groups.slots[slot] - 1] != key:
        slot = slot + 1 if slot + 1 < len(groups.slots) else 0
    return slot


@lean_kernel
def _vacate(groups: Groups, hole: int) -> None:
    """Empty a slot, and move up the entries whose search would otherwise stop at it."""
    slots, size = groups.slots, len(groups.slots)
    slot = (hole + 1) % size
    while slots[slot]:
        if (slot - _home(groups, groups.keys[slots[slot] - 1])) % size >= (slot - hole) % size:
            slots[hole], hole = slots[slot], slot
        slot = (slot + 1) % size
    slots[hole] = 0


@lean_kernel
def _join_all(groups: Groups, first: int, end: int) -> None:
    for session in range(first, end):
        if groups.keys[session]:
            join(groups, session, groups.keys[session])
