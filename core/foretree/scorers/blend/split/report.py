"""What one process's shards have on some items. Ids differ by process, so items go by name."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np
from msgspec import Struct

from foretree.kernels.jit import Hashes, Ints, Longs, Rows, kernel
from foretree.scorers.blend.cache import Cache
from foretree.scorers.blend.categories import Categories
from foretree.scorers.blend.counts import LATEST, count, set_clock
from foretree.scorers.blend.runner import Runner
from foretree.scorers.blend.table import PROBE_STEP
from foretree.scorers.blend.windows import (
    FIRST_CELL,
    FOLLOWER,
    OUTSIDE,
    SHARD,
    TRANSITION_WIDTH,
    WIDE_WIDTH,
    read_windows,
)
from foretree.scorers.filters import NOBODY, add_witnesses
from foretree.scorers.queries import Codec
from foretree.scorers.trees import tree_at
from foretree.store.cells import item_of
from foretree.store.store import Store

COUNT_COLUMNS = LATEST + 1

_runners: WeakKeyDictionary[Store, Runner] = WeakKeyDictionary()


class Wanted(Struct, array_like=True):
    """The items whose transitions, wide windows and counts are to be reported."""

    transitions: list[str] = []
    wide: list[str] = []
    counted: list[str] = []


class Windows(Struct, array_like=True):
    rows: np.ndarray
    lengths: np.ndarray
    """How many of the rows each wanted item has."""


class Report(Struct, array_like=True):
    names: list[str]
    """A cell's item is a position in this list, and a window's shard in the next."""
    shards: list[str]
    transitions: Windows
    wide: Windows
    counts: np.ndarray
    witnesses: np.ndarray
    """For each counted item, a row of distinct visitors who saw it, padded with `NOBODY`."""
    totals: np.ndarray
    """How many sessions there are, and how many of those are recent, and latest."""


def make_report(store: Store, wanted: Wanted, min_visitors: int) -> Report:
    """The caller holds `store.reading`."""
    codec = Codec(store.vocabulary)
    asked = codec.ids(wanted.transitions), codec.ids(wanted.wide), codec.ids(wanted.counted)
    with _runners.setdefault(store, Runner()).context(store) as context:
        found = _report(*context, *asked, min_visitors)
    items, transitions, wide, counts, witnesses, totals = found
    names = codec.names(items.tolist())
    shards = [name for name, shard in store.shards.items() if shard.active]
    return Report(names, shards, Windows(*transitions), Windows(*wide), counts, witnesses, totals)


def is_sound(report: Report, wanted: Wanted, min_visitors: int) -> bool:
    """Whether kernels, which check no bounds, may be given another process's report."""
    counted = len(wanted.counted)
    return (
        _is_array(report.counts, np.int32, (counted, COUNT_COLUMNS))
        and _is_array(report.witnesses, np.uint64, (counted, min_visitors))
        and _is_array(report.totals, np.int64, (3,))
        and report.counts.min(initial=0) >= 0
        and _are_sound(report, report.transitions, wanted.transitions, TRANSITION_WIDTH)
        and _are_sound(report, report.wide, wanted.wide, WIDE_WIDTH)
    )


def _are_sound(report: Report, windows: Windows, wanted: Sequence[str], width: int) -> bool:
    rows, lengths = windows.rows, windows.lengths
    return (
        _is_array(lengths, np.int32, (len(wanted),))
        and lengths.min(initial=0) >= 0
        and _is_array(rows, np.int32, (int(lengths.sum()), width))
        and _are_in_range(rows, len(report.shards), len(report.names))
    )


def _is_array(array: np.ndarray, dtype: type, shape: tuple[int, ...]) -> bool:
    return array.dtype == dtype and array.shape == shape


@kernel
def _are_in_range(rows: Ints, shards: int, names: int) -> bool:
    fits = True
    for row in rows:
        fits &= 0 <= row[SHARD] < shards and (len(row) == WIDE_WIDTH or row[FOLLOWER] != OUTSIDE)
        for cell in row[FIRST_CELL:]:
            is_cell = cell >= 0 and (item_of(cell) if len(row) == WIDE_WIDTH else cell) < names
            fits &= is_cell or cell == OUTSIDE
    return fits


@kernel
def _report(
    cache: Cache,
    space: Rows,
    cursors: Rows,
    categories: Categories,
    last_items: Ints,
    anchors: Ints,
    counted: Ints,
    min_visitors: int,
) -> tuple[Ints, tuple[Ints, Ints], tuple[Ints, Ints], Ints, Hashes, Longs]:
    """One call does it all. At light load, each call into numpy costs as much as an item's part."""
    work = space[0]
    set_clock(cache, work, cursors, categories.changes)
    transitions = _read_all(cache, cursors, last_items, work.transitions[:])
    wide = _read_all(cache, cursors, anchors, work.wide[:])
    items = _renumber(transitions[0], wide[0])
    counts = np.empty((len(counted), COUNT_COLUMNS), np.int32)
    count(cache, cursors, counted, counts)
    totals = np.array([work.sessions, work.recent, work.latest])
    witnesses = _witnesses(cache, counted, min_visitors)
    return items, transitions, wide, counts, witnesses, totals


@kernel
def _read_all(cache: Cache, cursors: Rows, items: Ints, room: Ints) -> tuple[Ints, Ints]:
    parts, lengths = [], np.empty(len(items), np.int32)
    for place, item in enumerate(items):
        lengths[place] = read_windows(cache.trees, cursors, item, room)
        parts.append(room[: lengths[place]].copy())
    rows, filled = np.empty((lengths.sum(), room.shape[1]), np.int32), 0
    for part in parts:
        for row in part:
            for column, value in enumerate(row):
                rows[filled, column] = value
            filled += 1
    return rows, lengths


@kernel
def _renumber(transitions: Ints, wide: Ints) -> Ints:
    """List the distinct items, and replace each with its place in that list."""
    items, found = np.empty(transitions.size + wide.size, np.int32), 0
    slots = np.full(2 * len(items), -1, np.int32)
    for rows in transitions, wide:
        for number in range(len(rows)):
            for column in range(FIRST_CELL, rows.shape[1]):
                cell = rows[number, column]
                if cell == OUTSIDE:
                    continue
                slot = item_of(cell) * PROBE_STEP % len(slots)
                while slots[slot] >= 0 and items[slots[slot]] != item_of(cell):
                    slot = (slot + 1) % len(slots)
                if slots[slot] < 0:
                    slots[slot], items[found] = found, item_of(cell)
                    found += 1
                rows[number, column] += slots[slot] - item_of(cell)
    return items[:found]


@kernel
def _witnesses(cache: Cache, items: Ints, min_visitors: int) -> Hashes:
    witnesses = np.full((len(items), min_visitors), NOBODY)
    for place, item in enumerate(items):
        found = 0
        for shard in range(len(cache.trees)):
            found = add_witnesses(tree_at(cache.trees, shard), item, witnesses[place], found)
    return witnesses
