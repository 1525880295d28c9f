"""Reading the newest sessions that hold an item, from all shards in order of event time.

A window is the part of a session around one visit to the item. Windows are rows that start with
their place in that order, so those of several processes merge into what one process would read.
"""

from typing import Any

import numpy as np

from foretree.kernels.cache_hints import prefetch
from foretree.kernels.jit import Ints, Rows, inlined, lean_kernel
from foretree.scorers.trees import Trees, tree_at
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
TRANSITION_SESSIONS, MOST_TRANSITIONS = 2_000, 6_000
MOST_VISITS = 16
"""In one session. It keeps a crawler from outvoting everybody else."""

REACH = 6
BEFORE, AFTER = FIRST_CELL, FIRST_CELL + REACH
"""A wide window has the cells on each side of a session's last visit, the nearest first."""
WIDE_WIDTH = AFTER + REACH
WIDE_SESSIONS = 160

TRANSITION_RUSH, WIDE_RUSH, RUSH_SECONDS = 320, 48, 60
"""The reading also ends after this many windows in a row that came faster than one a minute. So
busy an item is read again for nearly every query, and its newest sessions say the most."""

AHEAD = 8
"""A session is asked for from memory this many turns before it is read."""
TYPICAL_LENGTH, MOST_EFFORT = 64, 2
"""A shard is left after this many times the sessions wanted. A long one counts as several."""
PATIENCE = 32
"""On a busy page the newest sessions are all visitors who are still reading it. After this many
in a row that give no window, the reading leaps ever further back."""
FAR_FUTURE = 2**31 - 1
"""An age is counted back from here, so this is the age of a session with no time."""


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
        postings = sessions_with(tree, item)
        _look_ahead(tree, postings, cursor.unread)
        session = postings[np.uint64(cursor.unread - 1)]
        cells = items_of(tree, session)
        if is_wide:
            count = _copy_wide_window(cells, item, windows[found])
        else:
            count = _copy_transitions(cells, item, windows[found:])
        for row in range(found, found + max(1, count)):
            windows[row, AGE], windows[row, DEPTH] = cursor.age, cursor.depth
            windows[row, SHARD], windows[row, SESSION] = shard, session
        found, sessions = found + count, sessions + (count > 0)
        for row in range(found - count, found):
            if _ends_rush(windows, row):
                return min(row + 1, MOST_TRANSITIONS)
        cursor.effort += 1 + len(cells) // TYPICAL_LENGTH
        cursor.idle = (cursor.idle + 1) * (count == 0)
        _advance(tree, postings, cursor, MOST_EFFORT * wanted)
    return min(found, MOST_TRANSITIONS)


@lean_kernel
def within_budget(windows: Ints) -> int:
    """How many of the first windows one process would have read."""
    most = WIDE_SESSIONS if windows.shape[1] == WIDE_WIDTH else MOST_TRANSITIONS
    count, sessions = min(len(windows), most), 1
    for row in range(1, count):
        is_other_shard = windows[row, SHARD] != windows[row - 1, SHARD]
        sessions += is_other_shard | (windows[row, SESSION] != windows[row - 1, SESSION])
        if sessions > TRANSITION_SESSIONS:
            return row
        if _ends_rush(windows, row):
            return row + 1
    return count


@inlined
def _ends_rush(windows: Ints, row: int) -> bool:
    rush = WIDE_RUSH if windows.shape[1] == WIDE_WIDTH else TRANSITION_RUSH
    age, first = windows[row, AGE], max(0, row + 1 - rush)
    is_quick = age - windows[first, AGE] < rush * RUSH_SECONDS
    return (row + 1 >= rush) & is_quick & (age != FAR_FUTURE)


@lean_kernel
def _open(trees: Trees, cursors: Rows, item: int) -> None:
    """Each pass starts the loads that the next needs, so that the waits for memory overlap."""
    for shard, cursor in enumerate(cursors):
        postings = sessions_with(tree_at(trees, shard), item)
        cursor.unread, cursor.depth, cursor.effort, cursor.idle = len(postings), 0, 0, 0
        prefetch(postings[-1:])
    for shard in range(len(cursors)):
        tree = tree_at(trees, shard)
        for session in sessions_with(tree, item)[-2 * AHEAD :]:
            prefetch(tree.lookup.rows[np.uint32(session) :])
    for shard, cursor in enumerate(cursors):
        tree = tree_at(trees, shard)
        for session in sessions_with(tree, item)[-AHEAD:]:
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
    prefetch(tree.lookup.rows[np.uint32(postings[max(0, place - 2 * AHEAD)]) :])
    prefetch(items_of(tree, postings[max(0, place - AHEAD)]))


@inlined
def _advance(tree: Tree, postings: Ints, cursor: Any, most_effort: int) -> None:
    leap = cursor.idle // PATIENCE
    cursor.depth, cursor.idle = cursor.depth + 1, cursor.idle + leap
    cursor.unread = max(0, cursor.unread - 1 - leap) if cursor.effort < most_effort else 0
    next_session = np.uint32(postings[max(0, cursor.unread - 1)])
    cursor.age = max(cursor.age, FAR_FUTURE - tree.lookup.rows[next_session].time)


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
