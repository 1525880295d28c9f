"""What the shards of one process contribute to an answer, in a form that can travel."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from msgspec import Struct

from foretree.jit import Hashes, Ints, kernel
from foretree.records import Item
from foretree.scorers.blend.census import census
from foretree.scorers.blend.related import vote_related
from foretree.scorers.blend.voting import vote
from foretree.scorers.filters import add_witnesses
from foretree.scorers.queries import Codec
from foretree.store.store import Store
from foretree.store.tree import Forest

NOBODY = np.uint64(2**64 - 1)
"""Pads the witnesses of an item that has too few."""


class Ballot(Struct, array_like=True):
    """The tables of votes for some queries, end to end."""

    names: list[str]
    sizes: list[int]
    """The number of rows in each table."""
    rows: bytes
    """Each row's item, as a position in `names`."""
    amounts: bytes


class Hop(Struct, array_like=True):
    """One query's candidates and the seeds of its second hop, as positions in a list of names."""

    candidates: bytes
    seeds: bytes


class Census(Struct, array_like=True):
    """A row of counts, and one of visitors who saw it, for each item that was asked about."""

    counts: bytes
    witnesses: bytes
    events: int
    """Of all items."""
    related: list[bytes]
    """For each hop, its candidates' votes."""


def cast_ballot(store: Store, queries: Sequence[Sequence[Item]], sessions: int) -> Ballot:
    """Vote on queries that are not empty, for a model with this many `sessions` in all."""
    with store.reading:
        codec = Codec(store.vocabulary)
        items, bounds = codec.queries(queries)
        tables = [vote(store.forest, items[a:b], sessions) for a, b in pairwise(bounds)]
        ids, rows = np.unique(np.concatenate([t.items for t in tables]), return_inverse=True)
        names = codec.names(ids.tolist())
    amounts = np.concatenate([table.amounts for table in tables], dtype="<i8")
    sizes = [len(table.items) for table in tables]
    return Ballot(names, sizes, rows.astype("<i4").tobytes(), amounts.tobytes())


def take_census(
    store: Store, names: Sequence[str], min_visitors: int, hops: Sequence[Hop], sessions: int
) -> Census:
    witnesses = np.full((len(names), min_visitors), NOBODY)
    with store.reading:
        items = Codec(store.vocabulary).ids(names)
        counts = census(store.forest, items)
        _find_witnesses(store.forest, items, witnesses)
        events = sum(int(shard.meter.events) for shard in store.voters())
        related = [_follow(store.forest, items, hop, sessions) for hop in hops]
    return Census(
        counts.astype("<i8").tobytes(), witnesses.astype("<u8").tobytes(), events, related
    )


def _follow(forest: Forest, items: Ints, hop: Hop, sessions: int) -> bytes:
    candidates, seeds = (items[np.frombuffer(each, "<i4")] for each in (hop.candidates, hop.seeds))
    return vote_related(forest, candidates, seeds, sessions).astype("<i8").tobytes()


@kernel
def _find_witnesses(forest: Forest, items: Ints, witnesses: Hashes) -> None:
    for place, item in enumerate(items):
        found = 0
        for tree in forest:
            found = add_witnesses(tree, item, witnesses[place], found)
