"""What a process's shards know of a page's candidates: their co-views, and their popularity.

A co-view is a session that holds both a candidate and an *anchor*, an item that the visitor cares
for. Each anchor shares its worth out over its newest sessions, and a long one counts for less.
"""

import numpy as np
from msgspec import Struct

from foretree.answering.counts import ALL_TIME, count_items
from foretree.answering.questions import OwnShards, Question
from foretree.answering.shelves.positions import ABSENT, hash_table, position_of
from foretree.kernels.cache_hints import prefetch
from foretree.kernels.jit import (
    Direct,
    Flags,
    Floats,
    Hashes,
    Ints,
    Longs,
    inlined,
    kernel,
    lean_kernel,
)
from foretree.options import MinVisitors
from foretree.scorers.filters import NOBODY, add_witnesses
from foretree.scorers.queries import Codec
from foretree.store.cells import item_of
from foretree.store.tree import Forest, Tree, items_of, sessions_with

SESSIONS, CELLS = 12, 100
"""How many of each anchor's sessions are read in all shards, and how much of each."""
PRIOR_SESSIONS = 3
UNIT = 1 << 32
"""Co-views are integers, so that their sum is the same in any order."""
CO_VIEWS, EVENTS, INTEREST, LISTED, UNAVAILABLE = ROWS = tuple(range(5))


class PageCounts(Struct, array_like=True):
    counts: np.ndarray
    """The `ROWS`, with a column for each candidate and a last one for the totals."""
    witnesses: np.ndarray
    """As in `item_stats`. There are none where one visitor is enough."""


class AskPageCounts(Question[PageCounts]):
    candidates: list[str]
    anchors: list[str]
    worths: list[float]
    shards: int
    min_visitors: MinVisitors
    now: int

    def answer(self, own: OwnShards) -> PageCounts:
        codec, numbers = Codec(own.store.vocabulary), (self.shards, self.min_visitors, self.now)
        items, anchors = codec.ids(self.candidates), codec.id_list(self.anchors)
        return PageCounts(*count_page(own, items, anchors, self.worths, *numbers))

    def accepts(self, reply: PageCounts) -> bool:
        size = len(self.candidates)
        shapes = (len(ROWS), size + 1), (size, _witnesses_for(self.min_visitors))
        types = reply.counts.dtype, reply.witnesses.dtype
        return (reply.counts.shape, reply.witnesses.shape, *types) == (*shapes, np.int64, np.uint64)


def count_page(
    own: OwnShards,
    items: Ints,
    anchors: list[int],
    worths: list[float],
    shards: int,
    min_visitors: int,
    now: int,
) -> tuple[Longs, Hashes]:
    """The parts of a `PageCounts`."""
    by_id = own.catalogue.by_id
    arrays = items, np.array(anchors, np.int32), np.array(worths, np.float64)
    numbers = max(shards, 1), _witnesses_for(min_visitors), now
    return COUNT.call(own.store.forest, *arrays, by_id.listed, by_id.unavailable, *numbers)


def _witnesses_for(min_visitors: int) -> int:
    return min_visitors if min_visitors > 1 else 0


@kernel
def _count(
    forest: Forest,
    items: Ints,
    anchors: Ints,
    worths: Floats,
    listed: Flags,
    unavailable: Flags,
    shards: int,
    needed: int,
    now: int,
) -> tuple[Longs, Hashes]:
    counts = np.zeros((len(ROWS), len(items) + 1), np.int64)
    events, counts[EVENTS, -1] = count_items(forest, items, ALL_TIME)
    interest, counts[INTEREST, -1] = count_items(forest, items, now)
    for place, item in enumerate(items):
        counts[EVENTS, place], counts[INTEREST, place] = events[place], interest[place]
        if item < len(listed):
            counts[LISTED, place], counts[UNAVAILABLE, place] = listed[item], unavailable[item]
    slots = hash_table(items, 8 * len(items))  # Most look-ups miss, so empty slots are worth it.
    witnesses, found = np.full((len(items), needed), NOBODY), np.zeros(len(items), np.int64)
    for tree in forest:
        _prefetch_sessions(tree, anchors, shards)
        _add_co_views(tree, slots, items, anchors, worths, shards, counts[CO_VIEWS])
        for place in range(len(items) if needed else 0):
            if not counts[LISTED, place]:
                found[place] = add_witnesses(tree, items[place], witnesses[place], found[place])
    return counts, witnesses


COUNT = Direct(_count)


@lean_kernel
def _add_co_views(
    tree: Tree, slots: Ints, items: Ints, anchors: Ints, worths: Floats, shards: int, sums: Longs
) -> None:
    for anchor, whole in zip(anchors, worths):
        sessions = _newest(tree, anchor, shards)
        worth = UNIT * min(whole, 1) / (shards * len(sessions) + PRIOR_SESSIONS)
        for session in sessions:
            cells = items_of(tree, session)[-CELLS:]
            for cell in cells:
                place = position_of(slots, items, item_of(cell))
                if place != ABSENT and item_of(cell) != anchor:
                    sums[place] += int(worth / np.sqrt(len(cells)))


@lean_kernel
def _prefetch_sessions(tree: Tree, anchors: Ints, shards: int) -> None:
    """The sessions lie all over memory, so waiting for one after another would take longest."""
    for anchor in anchors:
        prefetch(_newest(tree, anchor, shards))
    for anchor in anchors:
        for session in _newest(tree, anchor, shards):
            prefetch(tree.lookup.rows[session:])
    for anchor in anchors:
        for session in _newest(tree, anchor, shards):
            prefetch(items_of(tree, session))


@inlined
def _newest(tree: Tree, anchor: int, shards: int) -> Ints:
    return sessions_with(tree, anchor)[-SESSIONS // shards :]
