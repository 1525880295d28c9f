"""How often items were seen, and by how many visitors, added up over all shards."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from foretree.answering.counts import ALL_TIME, count_items
from foretree.answering.questions import OwnShards, Question
from foretree.answering.shards import Shards
from foretree.kernels.jit import Flags, Hashes, Ints, Longs, kernel
from foretree.options import MinVisitors
from foretree.scorers.filters import NOBODY, add_witnesses, seen_by_enough
from foretree.scorers.queries import Codec
from foretree.store.tree import Forest


class ItemStats(NamedTuple):
    names: list[str]
    counts: Longs
    """Events, or recent interest: see `count_items`."""
    total: int
    """What an item's count is a share of."""
    is_public: Flags
    """Whether `min_visitors` visitors have seen it, or the catalogue knows it."""
    is_listed: Flags


class Counts(Struct, array_like=True):
    """One process's part of the `ItemStats`."""

    counts: np.ndarray
    total: int
    witnesses: np.ndarray
    """For each item, a row of distinct visitors who saw it, padded with `NOBODY`."""


class AskCounts(Question[Counts]):
    names: list[str]
    min_visitors: MinVisitors
    now: int

    def answer(self, own: OwnShards) -> Counts:
        items = Codec(own.store.vocabulary).ids(self.names)
        return Counts(*_survey(own.store.forest, items, self.min_visitors, self.now))

    def accepts(self, reply: Counts) -> bool:
        shapes = (len(self.names),), (len(self.names), self.min_visitors)
        types = reply.counts.dtype, reply.witnesses.dtype
        return (reply.counts.shape, reply.witnesses.shape, *types) == (*shapes, np.int64, np.uint64)


def item_stats(shards: Shards, names: Iterable[str], now: int = ALL_TIME) -> ItemStats:
    distinct = list(dict.fromkeys(names))
    first, *others = replies = shards.gather(AskCounts(distinct, shards.min_visitors, now))
    counts = sum((reply.counts for reply in others), first.counts)
    is_public = seen_by_enough(np.array([reply.witnesses for reply in replies]))
    with shards.store.reading:
        items, by_id = Codec(shards.store.vocabulary).ids(distinct), shards.catalogue.by_id
        is_listed = _note_catalogue(items, by_id.listed, by_id.unavailable, is_public)
    return ItemStats(distinct, counts, sum(reply.total for reply in replies), is_public, is_listed)


@kernel
def _survey(forest: Forest, items: Ints, min_visitors: int, now: int) -> tuple[Longs, int, Hashes]:
    witnesses, found = np.full((len(items), min_visitors), NOBODY), np.zeros(len(items), np.int64)
    for tree in forest:
        for place, item in enumerate(items):
            found[place] = add_witnesses(tree, item, witnesses[place], found[place])
    counts, total = count_items(forest, items, now)
    return counts, total, witnesses


@kernel
def _note_catalogue(items: Ints, listed: Flags, unavailable: Flags, is_public: Flags) -> Flags:
    """Make public what the catalogue knows, and return which of the items it lists."""
    is_listed = np.zeros(len(items), np.bool_)
    for place, item in enumerate(items):
        if item < len(listed):
            is_listed[place] = listed[item]
            is_public[place] |= listed[item] or unavailable[item]
    return is_listed
