"""The trie of sessions, in one array of cells.

A node is a position in `items`. A new branch is written as one run, so a node's first child is
simply the next cell, and only the points where branches fork are hashed. Each run repeats the
stem above its fork. That costs a few cells and makes every session one contiguous slice, which is
what predictions read. A session that repeats another, or is a prefix of one, costs nothing.

A session that is still growing lives in a loose run with room to spare, outside the trie, until
the tree is next compacted. So do the sessions of a snapshot, which makes loading one a plain copy.
"""

from typing import NamedTuple

import numpy as np

from foretree.kernels.arrays import resized, row_type, zeros
from foretree.kernels.jit import Ints, Rows, lean_kernel
from foretree.limits import MAX_SESSION_LENGTH

ROOT = 0
END = -1
"""Closes each run, so that a walk cannot stray into the next."""
LONGEST_RUN = 2 * MAX_SESSION_LENGTH
MAX_LOAD = 0.75
SMALL_TABLE = 1 << 16
"""The table of forks triples up to this size, and from then on grows by half."""
GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)

FORK = row_type(parent="i4", child="i4")
METER = row_type(cells="i8", forks="i8")


class Trie(NamedTuple):
    items: Ints
    forks: Rows
    """A hash table with linear probing. An empty slot's child is `ROOT`."""
    meter: Rows


def empty_trie(events: int = 0, sessions: int = 0) -> Trie:
    """A trie with room for that many events and sessions."""
    items = zeros(events + sessions + 2 * LONGEST_RUN, np.int32)
    items[ROOT + 1] = END
    meter = np.array([(ROOT + 2, 0)], METER)
    return Trie(items, zeros(sessions * 3 // 2 + 256, FORK), meter)


def reserved(trie: Trie, cells: int) -> Trie:
    """The trie, with room for that many more cells."""
    used = trie.meter[0].cells
    if used + cells + LONGEST_RUN <= len(trie.items):
        return trie
    return trie._replace(items=resized(trie.items[:used], 2 * (used + cells + LONGEST_RUN)))


def grown(trie: Trie) -> Trie:
    meter = trie.meter[0]
    if meter.forks < MAX_LOAD * len(trie.forks):
        return trie._replace(items=resized(trie.items[: meter.cells], 2 * len(trie.items)))
    slots = max(len(trie.forks) * 3 // 2, min(3 * len(trie.forks), SMALL_TABLE))
    larger = trie._replace(forks=zeros(slots, FORK))
    _rehash(trie.forks, larger)
    return larger


@lean_kernel
def has_room(trie: Trie) -> bool:
    meter = trie.meter[0]
    return meter.cells + LONGEST_RUN <= len(trie.items) and meter.forks < MAX_LOAD * len(trie.forks)


@lean_kernel
def insert(trie: Trie, session: Ints) -> int:
    """Add a session, and return where the slice that spells it starts."""
    node = ROOT
    for depth, item in enumerate(session):
        if trie.items[node + 1] == item:
            node += 1
            continue
        fork = trie.forks[_fork_slot(trie, node, item)]
        if fork.child == ROOT:
            start = add_run(trie, session, len(session) + 1)
            trie.items[start + len(session)] = END
            fork.parent, fork.child = node, start + depth
            trie.meter[0].forks += 1
            return start
        node = fork.child
    return node + 1 - len(session)


@lean_kernel
def add_run(trie: Trie, items: Ints, cells: int) -> int:
    """Reserve `cells` cells that begin with `items`, and return where they start."""
    start = trie.meter[0].cells
    trie.meter[0].cells += cells
    write(trie, start, items)
    return start


@lean_kernel
def write(trie: Trie, start: int, items: Ints) -> None:
    for offset, item in enumerate(items):
        trie.items[start + offset] = item


@lean_kernel
def _fork_slot(trie: Trie, parent: int, item: int) -> int:
    """The slot that holds this fork, or the empty one where it belongs."""
    mixed = (np.uint64((item << 32) + parent * 0x85EBCA6B) * GOLDEN_RATIO) >> np.uint64(32)
    slot = (int(np.int64(mixed)) * len(trie.forks)) >> 32
    while True:
        fork = trie.forks[slot]
        if fork.child == ROOT or (fork.parent == parent and trie.items[fork.child] == item):
            return slot
        slot = slot + 1 if slot + 1 < len(trie.forks) else 0


@lean_kernel
def _rehash(forks: Rows, trie: Trie) -> None:
    for fork in forks:
        if fork.child != ROOT:
            trie.forks[_fork_slot(trie, fork.parent, trie.items[fork.child])] = fork
