"""What the shards of one process contribute to an answer, in a form that can travel.

Each step is one kernel call for a whole batch. At light load the processor's caches are cold, and
every call into numpy would cost as much as a query's votes.
"""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from foretree.kernels.jit import Hashes, Ints, Longs, kernel
from foretree.records import Item
from foretree.scorers.blend.census import census
from foretree.scorers.blend.related import SEEDS, vote_related
from foretree.scorers.blend.table import KINDS, ROWS, empty_table, row_of
from foretree.scorers.blend.voting import vote
from foretree.scorers.filters import NOBODY, add_witnesses
from foretree.scorers.queries import Codec, Queries, query_at
from foretree.store.store import Store
from foretree.store.tree import Forest

QUERY, ITEM, WIDTH = range(KINDS, KINDS + 3)
"""A ballot's row holds the amounts of the votes, the query's number, and the item."""
NO_SEED = -1


class Ballot(Struct, array_like=True):
    """The votes on some queries. A row's item is a position in `names`."""

    names: list[str]
    rows: bytearray


class Hops(Struct, array_like=True):
    """Where each query's second hop goes. Items are positions in a list of names."""

    candidates: bytearray = bytearray()
    bounds: bytearray = bytearray()
    """Where each query's candidates start, and the last one's end."""
    seeds: bytearray = bytearray()
    """A row for each query, padded with `NO_SEED`."""


class Census(Struct, array_like=True):
    """A row of counts, and one of visitors who saw it, for each item that was asked about."""

    counts: bytearray
    witnesses: bytearray
    related: bytearray
    """The votes of the second hop, for each candidate."""


def cast_ballot(store: Store, queries: Sequence[Sequence[Item]], sessions: int) -> Ballot:
    """Vote on queries that are not empty, for a model with this many `sessions` in all."""
    codec = Codec(store.vocabulary)
    items, rows = _vote_on_all(store.forest, codec.queries(queries), sessions)
    return Ballot(codec.names(items.tolist()), bytearray(rows))


def take_census(
    store: Store, names: Sequence[str], min_visitors: int, hops: Hops, sessions: int
) -> Census:
    candidates, bounds, seeds = (
        np.frombuffer(each, np.int32) for each in (hops.candidates, hops.bounds, hops.seeds)
    )
    items = Codec(store.vocabulary).ids(names)
    counts, witnesses = _survey(store.forest, items, min_visitors)
    related = _follow(store.forest, items, candidates, bounds, seeds, sessions)
    return Census(bytearray(counts), bytearray(witnesses), bytearray(related))


@kernel
def _vote_on_all(forest: Forest, queries: Queries, sessions: int) -> tuple[Ints, Longs]:
    """The distinct items that got votes, and the ballot's rows."""
    tables, size = [], 0
    for number in range(len(queries.bounds) - 1):
        votes = vote(forest, query_at(queries, number), sessions)
        # The copies let go of the table, which is far larger than what it holds.
        tables.append((votes.items.copy(), votes.amounts.copy()))
        size += len(votes.items)
    distinct, rows, row = empty_table(size), np.empty((size, WIDTH), np.int64), 0
    for number, (voted, amounts) in enumerate(tables):
        for place, item in enumerate(voted):
            for kind in range(KINDS):
                rows[row, kind] = amounts[place, kind]
            rows[row, QUERY], rows[row, ITEM] = number, row_of(distinct, item)
            row += 1
    return distinct.items[: distinct.filled[ROWS]], rows


@kernel
def _survey(forest: Forest, items: Ints, min_visitors: int) -> tuple[Longs, Hashes]:
    witnesses = np.full((len(items), min_visitors), NOBODY)
    for place, item in enumerate(items):
        found = 0
        for tree in forest:
            found = add_witnesses(tree, item, witnesses[place], found)
    return census(forest, items), witnesses


@kernel
def _follow(
    forest: Forest, items: Ints, candidates: Ints, bounds: Ints, seeds: Ints, sessions: int
) -> Longs:
    related = np.empty(len(candidates), np.int64)
    for number, padded in enumerate(seeds.reshape(-1, SEEDS)):
        start, end = bounds[number], bounds[number + 1]
        sown = items[padded[padded != NO_SEED]]
        amounts = vote_related(forest, items[candidates[start:end]], sown, sessions)
        for place, amount in enumerate(amounts):
            related[start + place] = amount
    return related
