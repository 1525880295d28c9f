"""Reading the newest sessions that hold an item, from all shards in order of event time.

A window is the part of a session around one visit to the item. Windows are rows that start with
their place in that order, so those of several processes merge into what one process would read.
"""

from typing import Any

import numpy as np

from foretree.kernels.cache_hints import prefetch
from foretree.kernels.jit import Ints, Rows, inlined, lean_kernel
from foretree.scorers.blend.memory import Trees, tree_at
from foretree.store.cells import item_of
from foretree.store.tree import Tree, items_of, sessions_with

AGE, DEPTH, SHARD, SESSION, FIRST_CELL = range(5)
"""Windows are ordered by the first three. `DEPTH` lets shards take turns where times are equal."""
OUTSIDE = -1
"""Stands for the cells before a session's start and after its end."""

CONTEXT = 3
FOLLOWER = FIRST_CELL + CONTEXT
"""A transition's window has the items before the visit, the nearest first, and then the next."""
TRANSITION_WIDTH = FOLLOWER + 1
TRANSITION_SESSIONS, MOST_TRANSITIONS = 1_000, 3_000
MOST_VISITS = 16
"""In one session. It keeps a crawler from outvoting everybody else."""

REACH = 6
BEFORE, AFTER = FIRST_CELL, FIRST_CELL + REACH
"""A wide window has the cells on each side of a session's last visit, the nearest first."""
WIDE_WIDTH = AFTER + REACH
WIDE_SESSIONS = 128

BLOCK = 8
"""Sessions read from one shard in a row."""
TYPICAL_LENGTH, MOST_EFFORT = 64, 2
"""A shard is left after this many times the sessions wanted. A long one counts as several."""
PATIENCE = 64
"""On a busy page the newest sessions are all visitors who are still reading it. After this many
in a row that give no window, the reading leaps ever further back."""
FAR_FUTURE = 2**31 - 1


@lean_kernel
def read_windows(trees: Trees, cursors: Rows, item: int, windows: Ints) -> int:
    """Fill rows of either width, the newest first, and return how many."""
    is_wide = windows.shape[1] == WIDE_WIDTH
    wanted = WIDE_SESSIONS if is_wide else TRANSITION_SESSIONS
    _open(trees, cursors, item)
    found = sessions = 0
    while sessions < wanted and found < MOST_TRANSITIONS:
        shard = _newest(cursors)
        if shard < 0:
            break
        tree, cursor = tree_at(trees, shard), cursors[shard]
        postings, first, sessions_before = sessions_with(tree, item), found, sessions
        for _ in range(BLOCK):
            cursor.unread -= 1
            _look_ahead(tree, postings, cursor.unread)
            session, start = postings[np.uint64(cursor.unread)], found
            cells = items_of(tree, session)
            if is_wide:
                found += _copy_wide_window(cells, item, windows[found])
            else:
                found += _copy_transitions(cells, item, windows[found:])
            windows[start, SESSION] = session
            for later in range(start + 1, found):
                windows[later, SESSION] = session
            sessions += found > start
            cursor.effort += 1 + len(cells) // TYPICAL_LENGTH
            if cursor.unread == 0 or cursor.effort >= MOST_EFFORT * wanted:
                cursor.unread = 0
                break
        for row in range(first, found):
            windows[row, AGE], windows[row, DEPTH] = cursor.age, cursor.depth
            windows[row, SHARD] = shard
        _advance(tree, postings, cursor, sessions > sessions_before)
    return within_budget(windows[:found])


@lean_kernel
def within_budget(windows: Ints) -> int:
    """How many of the first windows count."""
    if windows.shape[1] == WIDE_WIDTH:
        return min(len(windows), WIDE_SESSIONS)
    count, sessions = min(len(windows), MOST_TRANSITIONS), 1
    for row in range(1, count):
        is_other_shard = windows[row, SHARD] != windows[row - 1, SHARD]
        sessions += is_other_shard | (windows[row, SESSION] != windows[row - 1, SESSION])
        if sessions > TRANSITION_SESSIONS:
            return row
    return count


@lean_kernel
def _open(trees: Trees, cursors: Rows, item: int) -> None:
    """Each pass starts the loads that the next needs, so that the waits for memory overlap."""
    for shard, cursor in enumerate(cursors):
        postings = sessions_with(tree_at(trees, shard), item)
        cursor.unread, cursor.depth, cursor.effort, cursor.idle = len(postings), 0, 0, 0
        prefetch(postings[-1:])
    for shard in range(len(cursors)):
        tree = tree_at(trees, shard)
        for session in sessions_with(tree, item)[-2 * BLOCK :]:
            prefetch(tree.lookup.rows[np.uint32(session) :])
    for shard, cursor in enumerate(cursors):
        tree = tree_at(trees, shard)
        for session in sessions_with(tree, item)[-BLOCK:]:
            prefetch(items_of(tree, session))
            cursor.age = FAR_FUTURE - tree.lookup.rows[session].time


@inlined
def _newest(cursors: Rows) -> int:
    newest, least = -1, 2**63 - 1
    for shard in range(len(cursors)):
        cursor = cursors[shard]
        order = (cursor.age << 32) + cursor.depth if cursor.unread else 2**63 - 1
        newest = shard if order < least else newest
        least = min(least, order)
    return newest


@inlined
def _look_ahead(tree: Tree, postings: Ints, place: int) -> None:
    prefetch(tree.lookup.rows[np.uint32(postings[max(0, place - 2 * BLOCK)]) :])
    prefetch(items_of(tree, np.uint32(postings[max(0, place - BLOCK)])))


@inlined
def _advance(tree: Tree, postings: Ints, cursor: Any, gave_windows: bool) -> None:
    cursor.depth += 1
    cursor.idle = 0 if gave_windows else cursor.idle + BLOCK
    if cursor.idle >= PATIENCE:
        cursor.unread = max(0, cursor.unread - cursor.idle // 4)
        cursor.idle += cursor.idle // 4
    if cursor.unread:
        time = tree.lookup.rows[postings[cursor.unread - 1]].time
        cursor.age = max(cursor.age, FAR_FUTURE - time)


@inlined
def _copy_transitions(cells: Ints, item: int, windows: Ints) -> int:
    found = 0
    for place in range(len(cells) - 2, -1, -1):
        if item_of(cells[np.uint64(place)]) == item:
            for step in range(CONTEXT):
                earlier = item_of(cells[max(0, place - step - 1)])
                windows[found, FIRST_CELL + step] = earlier if step < place else OUTSIDE
            windows[found, FOLLOWER] = item_of(cells[np.uint64(place + 1)])
            found += 1
            if found == MOST_VISITS:
                break
    return found


@inlined
def _copy_wide_window(cells: Ints, item: int, window: Ints) -> int:
    place = last = len(cells) - 1
    while item_of(cells[np.uint64(place)]) != item:
        place -= 1
    for gap in range(1, REACH + 1):
        earlier, later = cells[max(0, place - gap)], cells[np.uint64(min(last, place + gap))]
        window[BEFORE + gap - 1] = earlier if gap <= place else OUTSIDE
        window[AFTER + gap - 1] = later if place + gap <= last else OUTSIDE
    return int(last > 0)
