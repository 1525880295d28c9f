"""What is bought with some items. Carts and views stand in where there are no purchases.

For each given item, the newest sessions that hold it give every other item a confidence: the share
of those sessions that hold it too. Large orders and old ones count for less, and those that share
more of the given items count for more. The confidences from the given items are combined so that
one strong tie outweighs several weak ones.
"""

from collections.abc import Mapping
from itertools import chain
from math import ceil

import numpy as np
from msgspec import Struct

from foretree.answering.item_stats import item_stats
from foretree.answering.questions import Question
from foretree.answering.shards import Shards
from foretree.catalogue.catalogue import Catalogue
from foretree.kernels.arrays import row_type
from foretree.kernels.jit import Floats, Ints, Longs, Rows, kernel, lean_kernel
from foretree.records import VIEW
from foretree.scorers.queries import Codec
from foretree.store.cells import action_of, item_of
from foretree.store.store import NO_ITEMS, Store
from foretree.store.tree import Forest, Tree, count_of, items_of, sessions_with

MOST_ITEMS = 12
"""Of a larger cart, only this many items are looked up."""
SESSIONS, CELLS = 200, 50_000
"""How much is read for each item, over all shards."""
SEARCH = 5
"""Most sessions only view an item, so this many times more are searched for carts and orders."""
ACTION_WEIGHTS = np.array([0.001, 0.1, 1.0])
SIZE_POWER = 0.8
MONTH_SECONDS = 30 * 86_400
OVERLAP_GAIN = 20
"""A session counts this much more for the share of it that is other given items."""
PRIOR_ORDERS = 15
"""Shrinks the confidences of an item that was in few orders."""
SHARPNESS = 4
UNIT = 1 << 32
"""Weights are integers, so that their sum is the same in any order."""
WEIGHT, PLAIN_WEIGHT, READ = range(3)
"""The totals for a given item: its sessions' weight, the same as if all were orders, and count."""
SESSION_READ = row_type(tree="i4", session="i4", cells="i4", row="i2", action="i2", weight="f8")
"""A session that is read for the given item in `row`, with how far it went with that item."""
EMPTY, MIXER = -1, 0x9E3779B1


class CoPurchases(Struct, array_like=True):
    names: list[str]
    weights: np.ndarray
    """A row for each given item, and a column for each of `names`."""
    totals: np.ndarray


class AskCoPurchases(Question[CoPurchases]):
    names: list[str]
    events: list[int]
    """Of each, in the whole model."""
    shards: int
    now: int
    sessions: int = SESSIONS
    among: list[str] | None = None
    """The only other items of interest. They are distinct."""

    def answer(self, store: Store, catalogue: Catalogue) -> CoPurchases:
        codec = Codec(store.vocabulary)
        given = codec.ids(self.names), np.array(self.events)
        among = NO_ITEMS if self.among is None else codec.ids(self.among)
        budget = min(max(self.sessions, 1), SESSIONS)
        reads, totals = _sessions_to_read(store.forest, *given, self.shards, self.now, budget)
        items, weights = _weigh(store.forest, given[0], reads, among, len(store.vocabulary.names))
        return CoPurchases(self.among or codec.names(items.tolist()), weights, totals)

    def accepts(self, reply: CoPurchases) -> bool:
        shapes = (len(self.names), len(reply.names)), (len(self.names), 3)
        types = reply.weights.dtype, reply.totals.dtype
        is_sound = (reply.weights.shape, reply.totals.shape, *types) == (
            *shapes,
            np.int64,
            np.int64,
        )
        return is_sound and self.among in (None, reply.names)


def co_purchases(
    shards: Shards,
    given: Mapping[str, float],
    now: int,
    among: list[str] | None = None,
    sessions: int = SESSIONS,
) -> tuple[list[str], Floats]:
    """Other items, or those `among` some, with scores from 0 to 1.

    `given` says how much each item counts, up to 1. So many `sessions` are read for each.
    """
    stats = item_stats(shards, sorted(given))
    stored = [(name, events) for name, events in zip(stats.names, stats.counts.tolist()) if events]
    # A rare item says more about a cart than a best seller does.
    chosen = dict(sorted(stored, key=lambda each: (-given[each[0]], each[1]))[:MOST_ITEMS])
    if not chosen:
        return among or [], np.zeros(len(among or []))
    replies = shards.gather(
        AskCoPurchases([*chosen], [*chosen.values()], shards.count, now, sessions, among)
    )
    names, weights = _summed(replies)
    totals = sum((reply.totals for reply in replies[1:]), replies[0].totals)
    return names, _combined(weights, totals, np.array([given[name] for name in chosen]))


def _summed(replies: list[CoPurchases]) -> tuple[list[str], Longs]:
    if len(replies) == 1:
        return replies[0].names, replies[0].weights
    names = dict.fromkeys(chain.from_iterable(reply.names for reply in replies))
    columns = {name: column for column, name in enumerate(names)}
    weights = np.zeros((len(replies[0].weights), len(columns)), np.int64)
    for reply in replies:
        weights[:, list(map(columns.__getitem__, reply.names))] += reply.weights
    return list(columns), weights


@kernel
def _combined(weights: Longs, totals: Longs, worths: Floats) -> Floats:
    scores = np.zeros(weights.shape[1])
    for row, worth in enumerate(worths):
        prior = PRIOR_ORDERS * totals[row, PLAIN_WEIGHT] / max(totals[row, READ], 1)
        scale = worth / max(totals[row, WEIGHT] + prior, 1)
        for column in range(len(scores)):
            scores[column] += (weights[row, column] * scale) ** SHARPNESS
    for column, score in enumerate(scores):
        scores[column] = (score / len(worths)) ** (1 / SHARPNESS) if score else 0
    return scores


@kernel
def _sessions_to_read(
    forest: Forest, given: Ints, events: Longs, shards: int, now: int, most: int
) -> tuple[Rows, Longs]:
    """A `SESSION_READ` for each, shard after shard, and the totals for each given item."""
    reads = np.empty(len(given) * 2 * (2 * most + 2 * len(forest)), SESSION_READ)
    totals, count = np.zeros((len(given), 3), np.int64), 0
    slots = _hash_table(given, len(given))
    for number, tree in enumerate(forest):
        for row, anchor in enumerate(given):
            # A small shard may be the newest, so it gets at least an even share of the budget.
            share = min(1.0, max(count_of(tree, anchor) / events[row], 1 / max(shards, 1)))
            budget, cells_left = ceil(most * share), ceil(CELLS * share)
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
def _weigh(forest: Forest, given: Ints, reads: Rows, among: Ints, known: int) -> tuple[Ints, Longs]:
    """The items in those sessions or, if there are any, those `among`. Then their weights."""
    most = len(among) if len(among) else min(known, reads["cells"].sum())
    items, count = np.empty(most, np.int32), len(among)
    items[:count], slots = among, _hash_table(among, most)
    for number, tree in enumerate(forest):
        for read in reads:
            if read.tree == number and not len(among):
                count = _add_columns(slots, items, count, items_of(tree, read.session))

    weights = np.zeros((len(given), count), np.int64)
    # An item counts once in a session, by its furthest action.
    last_read, counted = np.full(count, -1), np.zeros(count, np.int64)
    for number, tree in enumerate(forest):
        for place, read in enumerate(reads):
            if read.tree != number:
                continue
            for cell in items_of(tree, read.session):
                column = slots[_slot(slots, items, item_of(cell))]
                if column == EMPTY or item_of(cell) == given[read.row]:
                    continue
                weight = int(read.weight * ACTION_WEIGHTS[min(read.action, action_of(cell))])
                before = counted[column] if last_read[column] == place else 0
                weights[read.row, column] += max(weight - before, 0)
                last_read[column], counted[column] = place, max(weight, before)
    return items[:count], weights


@kernel
def _hash_table(items: Ints, most: int) -> Ints:
    """The slots for distinct `items`, with room for up to `most`."""
    slots = np.full(4 << int(np.log2(most + 1)), EMPTY, np.int32)
    for position, item in enumerate(items):
        slots[_slot(slots, items, item)] = position
    return slots


@lean_kernel
def _other_given_items(slots: Ints, given: Ints, row: int, cells: Ints, action: int) -> int:
    """How many of them a session took at least as far as `action`."""
    seen, count = 1 << row, 0
    for cell in cells:
        other = slots[_slot(slots, given, item_of(cell))]
        if other != EMPTY and action_of(cell) >= action and not seen >> other & 1:
            seen, count = seen | 1 << other, count + 1
    return count


@lean_kernel
def _add_columns(slots: Ints, items: Ints, count: int, cells: Ints) -> int:
    for cell in cells:
        slot = _slot(slots, items, item_of(cell))
        if slots[slot] == EMPTY:
            items[count], slots[slot] = item_of(cell), count
            count += 1
    return count


@lean_kernel
def _slot(slots: Ints, items: Ints, item: int) -> int:
    """In a hash table of positions in `items`: this item's slot, or the empty one for it."""
    slot = (item * MIXER >> 16) & (len(slots) - 1)
    while slots[slot] != EMPTY and items[slots[slot]] != item:
        slot = (slot + 1) & (len(slots) - 1)
    return slot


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
    return float(UNIT / (size**SIZE_POWER * np.sqrt(0.5 + months)))
