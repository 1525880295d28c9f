"""What is bought with some items. Carts and views stand in where there are no purchases.

For each given item, the newest sessions that hold it give every other item a confidence: the share
of those sessions that hold it too. Large orders and old ones count for less, and those that share
more of the given items count for more. The confidences from the given items are combined so that
one high confidence outweighs several low ones.
"""

from collections.abc import Mapping
from itertools import chain
from math import ceil
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta, Struct

from foretree.answering.item_stats import item_stats
from foretree.answering.questions import OwnShards, Question
from foretree.answering.shards import Shards
from foretree.answering.shelves.positions import ABSENT, hash_table, position_of, slot_of
from foretree.kernels.arrays import row_type
from foretree.kernels.jit import Floats, Ints, Longs, Rows, kernel, lean_kernel
from foretree.records import VIEW
from foretree.scorers.queries import Codec
from foretree.store.cells import action_of, item_of
from foretree.store.tree import Forest, Tree, count_of, items_of, sessions_with

MOST_ITEMS = 12
"""Of a larger cart, only this many items are looked up."""
SESSIONS, CELLS = 200, 50_000
"""How much is read for each item, over all shards."""
SEARCH = 5
"""Most sessions only view an item, so this many times more are searched for carts and orders."""
ACTION_WEIGHTS = np.array([0.001, 0.1, 1.0])
PRIOR_SIZE = 3
"""An order weighs 1 / (its size + this)."""
MONTH_SECONDS = 30 * 86_400
OVERLAP_GAIN = 20
"""A session counts this much more for the share of it that is other given items."""
PRIOR_ORDERS = 8
"""Shrinks the confidences of an item that was in few orders."""
PRIOR_EVENTS = 15
DISCOUNT, DISCOUNT_IF_RARE = 0.14, -0.04
"""An item that is far more common than a given one is in its orders partly by chance, and loses
this power of the ratio. But a rare item's few orders tell little, and then being common helps."""
UNIT = 1 << 32
"""Weights are integers, so that their sum is the same in any order."""
WEIGHT, PLAIN_WEIGHT, READ = range(3)
"""The totals for a given item: its sessions' weight, the same as if all were orders, and count."""
SESSION_READ = row_type(tree="i4", session="i4", cells="i4", row="i2", action="i2", weight="f8")
"""A session that is read for the given item in `row`, with how far it went with that item."""


class CoPurchases(Struct, array_like=True):
    names: list[str]
    weights: np.ndarray
    """A row for each given item, and a column for each of `names`."""
    totals: np.ndarray


class AskCoPurchases(Question[CoPurchases]):
    events: Annotated[dict[str, Annotated[int, Meta(ge=1, le=2**62)]], Meta(max_length=MOST_ITEMS)]
    """The given items, each with its events in the whole model."""
    shards: int
    now: int

    def answer(self, own: OwnShards) -> CoPurchases:
        codec = Codec(own.store.vocabulary)
        given = codec.ids(self.events), np.array([*self.events.values()], np.int64)
        forest = own.store.forest
        reads, totals = _sessions_to_read(forest, *given, self.shards, self.now)
        items, weights = _weigh(forest, given[0], reads, len(codec.vocabulary.names))
        return CoPurchases(codec.names(items.tolist()), weights, totals)

    def accepts(self, reply: CoPurchases) -> bool:
        shapes = (len(self.events), len(reply.names)), (len(self.events), 3)
        types = reply.weights.dtype, reply.totals.dtype
        return (reply.weights.shape, reply.totals.shape, *types) == (*shapes, np.int64, np.int64)


class Confidences(NamedTuple):
    names: list[str]
    values: Floats
    """A row for each given item, and a column for each of `names`."""
    events: Longs
    """Of each given item."""

    def scores(self) -> Floats:
        """From 0 to 1, for each of `names`."""
        return _combined(self.values)

    def discounted(self, places: Longs, events: Longs) -> Floats:
        """Better scores for a few of the items, given how many events each has."""
        given = self.events[:, None] + PRIOR_EVENTS
        powers = DISCOUNT + (DISCOUNT_IF_RARE - DISCOUNT) * PRIOR_EVENTS / given
        ratios = np.minimum(given / (events + PRIOR_EVENTS), 1)
        return _combined(self.values[:, places] * ratios**powers)


def co_purchases(shards: Shards, given: Mapping[str, float], now: int) -> Confidences:
    """`given` says how much each item counts, up to 1."""
    stats = item_stats(shards, sorted(given))
    stored = [(name, events) for name, events in zip(stats.names, stats.counts.tolist()) if events]
    # A rare item says more about a cart than a best seller does.
    chosen = dict(sorted(stored, key=lambda each: (-given[each[0]], each[1]))[:MOST_ITEMS])
    if not chosen:
        return Confidences([], np.zeros((1, 0)), np.zeros(1, np.int64))
    replies = shards.gather(AskCoPurchases(chosen, shards.count, now))
    names, weights = _summed(replies)
    totals = sum((reply.totals for reply in replies[1:]), replies[0].totals)
    priors = PRIOR_ORDERS * totals[:, PLAIN_WEIGHT] / np.maximum(totals[:, READ], 1)
    scales = [given[name] for name in chosen] / np.maximum(totals[:, WEIGHT] + priors, 1)
    return Confidences(names, weights * scales[:, None], np.array([*chosen.values()]))


def _summed(replies: list[CoPurchases]) -> tuple[list[str], Longs]:
    if len(replies) == 1:
        return replies[0].names, replies[0].weights
    names = dict.fromkeys(chain.from_iterable(reply.names for reply in replies))
    columns = {name: column for column, name in enumerate(names)}
    weights = np.zeros((len(replies[0].weights), len(columns)), np.int64)
    for reply in replies:
        weights[:, list(map(columns.__getitem__, reply.names))] += reply.weights
    return list(columns), weights


def _combined(confidences: Floats) -> Floats:
    """The fourth root of the mean fourth power, which leans towards the highest."""
    return np.sqrt(np.sqrt(np.square(np.square(confidences)).mean(axis=0)))


@kernel
def _sessions_to_read(
    forest: Forest, given: Ints, events: Longs, shards: int, now: int
) -> tuple[Rows, Longs]:
    """A `SESSION_READ` for each, shard after shard, and the totals for each given item."""
    reads = np.empty(len(given) * 2 * (2 * SESSIONS + 2 * len(forest)), SESSION_READ)
    totals, count = np.zeros((len(given), 3), np.int64), 0
    slots = hash_table(given, len(given))
    for number, tree in enumerate(forest):
        for row, anchor in enumerate(given):
            # A small shard may be the newest, so it gets at least an even share of the budget.
            share = min(1.0, max(count_of(tree, anchor) / events[row], 1 / max(shards, 1)))
            budget, cells_left = ceil(SESSIONS * share), ceil(CELLS * share)
            viewed = acted = 0
            for session in sessions_with(tree, anchor)[: -SEARCH * budget - 1 : -1]:
                cells = items_of(tree, session)
                action, size = _involvement(cells, anchor)
                if acted == budget or cells_left < 0 or count == len(reads):
                    break
                if action == VIEW and viewed == budget:
                    cells_left -= len(cells) // SEARCH
                    continue
                viewed, acted = viewed + (action == VIEW), acted + (action != VIEW)
                cells_left -= len(cells)
                read, count = reads[count], count + 1
                read.tree, read.session, read.cells = number, session, len(cells)
                read.row, read.action = row, action
                overlap = _other_given_items(slots, given, row, cells, action) / size
                read.weight = _plain_weight(tree, session, size, now) * (1 + OVERLAP_GAIN * overlap)
                totals[row, WEIGHT] += int(read.weight * ACTION_WEIGHTS[action])
                totals[row, PLAIN_WEIGHT] += int(read.weight)
                totals[row, READ] += 1
    return reads[:count], totals


@kernel
def _weigh(forest: Forest, given: Ints, reads: Rows, known: int) -> tuple[Ints, Longs]:
    """The items in those sessions, and their weights."""
    items, count = np.empty(min(known, reads["cells"].sum()), np.int32), 0
    slots = hash_table(items[:0], len(items))
    for number, tree in enumerate(forest):
        for read in reads:
            if read.tree == number:
                count = _add_columns(slots, items, count, items_of(tree, read.session))

    weights = np.zeros((len(given), count), np.int64)
    # An item counts once in a session, by its furthest action.
    last_read, counted = np.full(count, -1), np.zeros(count, np.int64)
    for number, tree in enumerate(forest):
        for place, read in enumerate(reads):
            if read.tree != number:
                continue
            for cell in items_of(tree, read.session):
                column = position_of(slots, items, item_of(cell))
                if item_of(cell) == given[read.row]:
                    continue
                weight = int(read.weight * ACTION_WEIGHTS[min(read.action, action_of(cell))])
                before = counted[column] if last_read[column] == place else 0
                weights[read.row, column] += max(weight - before, 0)
                last_read[column], counted[column] = place, max(weight, before)
    return items[:count], weights


@lean_kernel
def _other_given_items(slots: Ints, given: Ints, row: int, cells: Ints, action: int) -> int:
    """How many of them a session took at least as far as `action`."""
    seen, count = 1 << row, 0
    for cell in cells:
        other = position_of(slots, given, item_of(cell))
        if other != ABSENT and action_of(cell) >= action and not seen >> other & 1:
            seen, count = seen | 1 << other, count + 1
    return count


@lean_kernel
def _add_columns(slots: Ints, items: Ints, count: int, cells: Ints) -> int:
    for cell in cells:
        slot = slot_of(slots, items, item_of(cell))
        if slots[slot] == ABSENT:
            items[count], slots[slot] = item_of(cell), count
            count += 1
    return count


@lean_kernel
def _involvement(cells: Ints, item: int) -> tuple[int, int]:
    """The furthest that a session went with an item, and in how many events it went as far."""
    action = size = 0
    for cell in cells:
        action = max(action, action_of(cell) * (item_of(cell) == item))
    for cell in cells:
        size += action_of(cell) >= action
    return action, size


@lean_kernel
def _plain_weight(tree: Tree, session: int, size: int, now: int) -> float:
    months = max(0, now - tree.lookup.rows[session].time) / MONTH_SECONDS
    return float(UNIT / ((size + PRIOR_SIZE) * np.sqrt(0.5 + months)))
