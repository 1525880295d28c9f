"""Which items may be offered, and the cut to the best k. Every answer passes through here."""

from collections.abc import Collection, Iterable
from functools import cache
from typing import NamedTuple

import numpy as np

from foretree.catalogue.catalogue import ById
from foretree.kernels.arrays import row_type
from foretree.kernels.jit import Flags, Floats, Hashes, Ints, Rows, inlined, kernel, lean_kernel
from foretree.records import Item
from foretree.scorers.queries import Codec
from foretree.scorers.trees import Trees, tree_at, trees_of
from foretree.store.index import bisect
from foretree.store.store import NO_ITEMS
from foretree.store.tree import Forest, Tree, sessions_with

WITNESS_SESSIONS = 2_000
"""How many of an item's newest sessions are searched for distinct visitors, in each shard."""
NO_FLAGS = np.zeros(0, np.bool_)
NOBODY = np.uint64(2**64 - 1)
"""Pads the witnesses of an item that has too few."""


RULE = row_type(exclude="i4", only="i4", end="i4", restricted="?", exclude_seen="?")
"""One query's own filters. Its two lists start at `exclude` and `only`, and the second ends at
`end`. `only` applies if `restricted`."""
Lists = tuple[Collection[Item], Collection[Item] | None, bool]
"""A request's `exclude`, `only` and `exclude_seen`."""
NO_LISTS: Lists = (), None, False


class Filters(NamedTuple):
    rules: Rows
    """A `RULE` for each query of a batch, or one for all. The kernels here apply the first."""
    lists: Ints
    """The rules' lists end to end, each of them sorted."""
    min_visitors: int
    unavailable: Flags
    listed: Flags
    """What a catalogue lists is public, however few visitors have seen it."""
    in_scope: Flags
    """What a shelf's `where` lets through. Empty lets everything through."""
    fingerprints: Hashes


def make_filters(
    codec: Codec,
    catalogue: ById | None = None,
    min_visitors: int = 1,
    lists: Iterable[Lists] = (NO_LISTS,),
    in_scope: Flags | None = None,
) -> Filters:
    """Call this once the queries are encoded, so that their guests are known."""
    rules, ids = [], list[int]()
    for exclude, only, exclude_seen in lists:
        start = len(ids)
        if exclude:
            ids += sorted(codec.id_list(exclude))
        middle = len(ids)
        if only:
            ids += sorted(codec.id_list(only))
        rules.append((start, middle, len(ids), only is not None, exclude_seen))
    return Filters(
        np.array(rules, RULE) if ids or len(rules) > 1 else _listless(*rules),
        np.array(ids, np.int32) if ids else NO_ITEMS,
        min_visitors,
        catalogue.unavailable if catalogue else NO_FLAGS,
        catalogue.listed if catalogue else NO_FLAGS,
        NO_FLAGS if in_scope is None else in_scope,
        codec.vocabulary.fingerprints,
    )


@cache
def _listless(*rules: tuple[int, int, int, bool, bool]) -> Rows:
    """Most requests have one of these few rules, and making an array of rows is slow."""
    return np.array(list(rules), RULE)


@inlined
def filters_at(filters: Filters, number: int) -> Filters:
    """Those of a batch's query `number`."""
    rules, lists, min_visitors, unavailable, listed, in_scope, fingerprints = filters
    own = rules[min(number, len(rules) - 1) :]
    return Filters(own, lists, min_visitors, unavailable, listed, in_scope, fingerprints)


@kernel
def select(
    forest: Forest,
    filters: Filters,
    query: Ints,
    items: Ints,
    scores: Floats,
    best_items: Ints,
    best_scores: Floats,
) -> int:
    """Fill `best_items` and `best_scores` with the best that may be offered. Return how many."""
    trees, room = trees_of(forest), np.empty(filters.min_visitors, np.uint64)
    return lean_select(trees, room, filters, query, items, scores, best_items, best_scores)


@lean_kernel
def lean_select(
    trees: Trees,
    room: Hashes,
    filters: Filters,
    query: Ints,
    items: Ints,
    scores: Floats,
    best_items: Ints,
    best_scores: Floats,
) -> int:
    """`select` for a lean kernel, which brings `room` for `min_visitors` visitors."""
    k, count, witnesses = len(best_items), 0, room[: filters.min_visitors]
    for candidate, item in enumerate(items):
        score, place = scores[candidate], count
        if count == k and score < best_scores[k - 1]:
            continue
        while place and _beats(filters, item, score, best_items[place - 1], best_scores[place - 1]):
            place -= 1
        if place == k or not is_wanted(filters, query, item):
            continue
        is_vetted = filters.min_visitors == 1 or _is_set(filters.listed, item)
        if not is_vetted and not is_public(trees, query, item, witnesses):
            continue
        count = min(count + 1, k)
        for later in range(count - 1, place, -1):
            best_items[later], best_scores[later] = best_items[later - 1], best_scores[later - 1]
        best_items[place], best_scores[place] = item, score
    return count


@kernel
def wanted(filters: Filters, query: Ints, items: Ints, is_public: Flags) -> Flags:
    """Which of the items may be offered, given which of them enough visitors have seen."""
    allowed = np.empty(len(items), np.bool_)
    for place, item in enumerate(items):
        may_show = is_public[place] or _is_set(filters.listed, item) or _holds(query, item)
        allowed[place] = may_show and is_wanted(filters, query, item)
    return allowed


@lean_kernel
def is_wanted(filters: Filters, query: Ints, item: int) -> bool:
    """Every filter but `min_visitors`."""
    rule = filters.rules[0]
    return not (
        _is_set(filters.unavailable, item)
        or not is_in_scope(filters.in_scope, item)
        or _is_among(filters.lists[rule.exclude : rule.only], item)
        or (rule.restricted and not _is_among(filters.lists[rule.only : rule.end], item))
        or (rule.exclude_seen and _holds(query, item))
    )


@lean_kernel
def is_in_scope(in_scope: Flags, item: int) -> bool:
    return len(in_scope) == 0 or _is_set(in_scope, item)


@lean_kernel
def tiebreak(filters: Filters, item: int) -> np.uint64:
    """Of two items with one score, the one with the lower number wins."""
    return filters.fingerprints[item] if item < len(filters.fingerprints) else np.uint64(0)


@lean_kernel
def add_witnesses(tree: Tree, item: int, witnesses: Hashes, found: int) -> int:
    """Extend `witnesses[:found]` with other visitors who saw `item`."""
    for session in sessions_with(tree, item)[: -WITNESS_SESSIONS - 1 : -1]:
        if found == len(witnesses):
            break
        found = add_witness(tree.lookup.rows[session].visitor, witnesses, found)
    return found


@lean_kernel
def add_witness(visitor: int, witnesses: Hashes, found: int) -> int:
    """A session with no visitor has a 0, and counts as a visitor of its own."""
    if visitor and _holds(witnesses[:found], visitor):
        return found
    witnesses[found] = visitor
    return found + 1


@lean_kernel
def is_public(trees: Trees, query: Ints, item: int, witnesses: Hashes) -> bool:
    """Whether as many visitors saw `item` as `witnesses` has room for, or the query holds it."""
    found = 0
    for shard in range(len(trees)):
        found = add_witnesses(tree_at(trees, shard), item, witnesses, found)
        if found == len(witnesses):
            return True
    return _holds(query, item)


@kernel
def seen_by_enough(witnesses: Hashes) -> Flags:
    """For each item, whether the processes' rows of witnesses together would fill one."""
    _, items, needed = witnesses.shape
    is_enough, distinct = np.empty(items, np.bool_), np.empty(needed, np.uint64)
    for item in range(items):
        found = 0
        for rows in witnesses:
            for visitor in rows[item]:
                if visitor != NOBODY and found < needed:
                    found = add_witness(visitor, distinct, found)
        is_enough[item] = found == needed
    return is_enough


@lean_kernel
def _beats(filters: Filters, item: int, score: float, rival: int, rival_score: float) -> bool:
    if score != rival_score:
        return score > rival_score
    return bool(tiebreak(filters, item) < tiebreak(filters, rival))


@lean_kernel
def _is_set(flags: Flags, item: int) -> bool:
    return item < len(flags) and flags[item]


@lean_kernel
def _is_among(ordered: Ints, item: int) -> bool:
    place = bisect(ordered, item)
    return place < len(ordered) and ordered[place] == item


@lean_kernel
def _holds(values: Ints | Hashes, value: int) -> bool:
    for each in values:  # noqa: SIM110
        if each == value:
            return True
    return False
