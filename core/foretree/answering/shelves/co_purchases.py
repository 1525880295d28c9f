"""What is bought with some items. Carts and views stand in where there are no purchases.

For each given item, the newest sessions that hold it give every other item a confidence: the share
of those sessions that hold it too. Large orders and old ones count for less. The confidences from
the given items are combined so that one strong tie outweighs several weak ones.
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
from foretree.kernels.jit import Floats, Ints, Longs, kernel, lean_kernel
from foretree.records import VIEW
from foretree.scorers.queries import Codec
from foretree.store.cells import action_of, item_of
from foretree.store.store import Store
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
PRIOR_ORDERS = 25
"""Shrinks the confidences of an item that was in few orders."""
SHARPNESS = 4
UNIT = 1 << 32
"""Weights are integers, so that their sum is the same in any order."""
WEIGHT, PLAIN_WEIGHT, READ = range(3)
"""The totals for a given item: its sessions' weight, the same as if all were orders, and count."""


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

    def answer(self, store: Store, catalogue: Catalogue) -> CoPurchases:
        codec, known = Codec(store.vocabulary), len(store.vocabulary.names)
        given = codec.ids(self.names), np.array(self.events)
        items, weights, totals = _weigh(store.forest, known, *given, self.shards, self.now)
        return CoPurchases(codec.names(items.tolist()), weights, totals)

    def accepts(self, reply: CoPurchases) -> bool:
        shapes = (len(self.names), len(reply.names)), (len(self.names), 3)
        types = reply.weights.dtype, reply.totals.dtype
        return (reply.weights.shape, reply.totals.shape, *types) == (*shapes, np.int64, np.int64)


def co_purchases(shards: Shards, given: Mapping[str, float], now: int) -> tuple[list[str], Floats]:
    """Other items, with scores from 0 to 1. `given` says how much each item counts, up to 1."""
    stats = item_stats(shards, sorted(given))
    stored = [(name, events) for name, events in zip(stats.names, stats.counts.tolist()) if events]
    # A rare item says more about a cart than a best seller does.
    chosen = dict(sorted(stored, key=lambda each: (-given[each[0]], each[1]))[:MOST_ITEMS])
    if not chosen:
        return [], np.zeros(0)
    replies = shards.gather(AskCoPurchases([*chosen], [*chosen.values()], shards.count, now))
    names, weights = _summed(replies)
    weight, plain, read = np.sum([reply.totals for reply in replies], axis=0).T
    worth = np.array([given[name] for name in chosen])
    worth /= np.maximum(weight + PRIOR_ORDERS * plain / np.maximum(read, 1), 1)
    return names, ((weights * worth[:, None]) ** SHARPNESS).mean(0) ** (1 / SHARPNESS)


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
def _weigh(
    forest: Forest, known: int, given: Ints, events: Longs, shards: int, now: int
) -> tuple[Ints, Longs, Longs]:
    """The items that occur with any of the given ones, their weights, and the totals."""
    totals, columns = np.zeros((len(given), 3), np.int64), np.zeros(known, np.int32)
    items, pairs = [np.int32(0)][:0], [(0, 0, 0)][:0]
    best_weights = [0][:0]  # By column, within the session that is being read.
    for row, anchor in enumerate(given):
        for tree in forest:
            # A small shard may be the newest, so it gets at least an even share of the budget.
            share = min(1.0, max(count_of(tree, anchor) / events[row], 1 / max(shards, 1)))
            budget, cells_left = ceil(SESSIONS * share), ceil(CELLS * share)
            viewed = acted = 0
            for session in sessions_with(tree, anchor)[: -SEARCH * budget - 1 : -1]:
                cells = items_of(tree, session)
                action, size = _involvement(cells, anchor)
                if acted == budget or cells_left < 0:
                    break
                if action == VIEW and viewed == budget:
                    cells_left -= len(cells) // SEARCH
                    continue
                viewed, acted = viewed + (action == VIEW), acted + (action != VIEW)
                cells_left -= len(cells)
                plain = plain_weight(tree, session, size, now)
                totals[row, WEIGHT] += int(plain * ACTION_WEIGHTS[action])
                totals[row, PLAIN_WEIGHT] += int(plain)
                totals[row, READ] += 1
                for cell in cells:
                    item = item_of(cell)
                    if not columns[item]:
                        items.append(np.int32(item))
                        best_weights.append(0)
                        columns[item] = len(items)
                    weight = int(plain * ACTION_WEIGHTS[min(action, action_of(cell))])
                    best_weights[columns[item] - 1] = max(best_weights[columns[item] - 1], weight)
                for cell in cells:
                    column = columns[item_of(cell)] - 1
                    if best_weights[column] and item_of(cell) != anchor:
                        pairs.append((row, column, best_weights[column]))
                    best_weights[column] = 0
    weights = np.zeros((len(given), len(items)), np.int64)
    for row, column, weight in pairs:
        weights[row, column] += weight
    return np.array(items), weights, totals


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
def plain_weight(tree: Tree, session: int, size: int, now: int) -> float:
    months = max(0, now - tree.lookup.rows[session].time) / MONTH_SECONDS
    return float(UNIT / (size**SIZE_POWER * np.sqrt(0.5 + months)))
