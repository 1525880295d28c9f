"""Queries as kernels take them, and rankings as kernels give them back."""

from collections.abc import Collection, Iterable, Sequence
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from foretree.errors import InputError
from foretree.kernels.jit import Floats, Ints, Longs, inlined
from foretree.limits import MAX_SESSION_LENGTH
from foretree.records import Item, Prediction, check_item_list, item_name
from foretree.store.vocabulary import Vocabulary

TOO_LONG = f"a query has at most {MAX_SESSION_LENGTH:,} items"
# tuple.__new__ skips the named tuple's own constructor, which is written in Python.
_new, _PREDICTIONS = tuple.__new__, repeat(Prediction)


class Queries(NamedTuple):
    """Query `n` is `items[bounds[n]:bounds[n + 1]]`. It may be empty."""

    items: Ints
    bounds: Longs


class Ranking(NamedTuple):
    """Row `n` holds query `n`'s best `counts[n]` items, best first."""

    items: Ints
    scores: Floats
    counts: Longs


def one_query(items: Ints) -> Queries:
    return Queries(items, np.array([0, len(items)], np.int64))


def empty_ranking(queries: Queries, k: int) -> Ranking:
    rows = len(queries.bounds) - 1
    return Ranking(np.empty((rows, k), np.int32), np.empty((rows, k)), np.zeros(rows, np.int64))


@inlined
def query_at(queries: Queries, number: int) -> Ints:
    return queries.items[queries.bounds[number] : queries.bounds[number + 1]]


class Codec:
    """Translates one call's items to ids and back, and leaves the vocabulary as it is.

    An item that was never learned is a guest: it gets an id past the vocabulary's end.
    """

    __slots__ = ("guests", "vocabulary")

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.guests: dict[str, int] = {}

    def ids(self, items: Collection[Item]) -> Ints:
        return np.array(self.id_list(items), np.int32)

    def id_list(self, items: Collection[Item]) -> list[int]:
        ids: list[Any]
        try:
            ids = list(map(self.vocabulary.get, items))
        except TypeError:  # What cannot be hashed is no item, and `_id` says so.
            ids = [None] * len(items)
        if None in ids:
            ids = [self._id(item) if id is None else id for item, id in zip(items, ids)]
        return ids

    def query(self, query: list[Item]) -> list[int]:
        if len(query) > MAX_SESSION_LENGTH:
            raise InputError(TOO_LONG)
        return self.id_list(query)

    def queries(self, queries: Sequence[Sequence[Item]]) -> Queries:
        items: list[Item] = []
        bounds = [0]
        for query in queries:
            if type(query) is not list:
                check_item_list(type(query), "a query")
            if len(query) > MAX_SESSION_LENGTH:
                raise InputError(TOO_LONG)
            items.extend(query)
            bounds.append(len(items))
        return Queries(self.ids(items), np.array(bounds, np.int64))

    def names(self, ids: Iterable[int]) -> list[str]:
        names = self.vocabulary.names
        if not self.guests:
            return list(map(names.__getitem__, ids))
        guests, known = list(self.guests), len(names)
        return [names[id] if id < known else guests[id - known] for id in ids]

    def predictions(self, ranking: Ranking) -> list[list[Prediction]]:
        filled = np.arange(ranking.items.shape[1]) < ranking.counts[:, None]
        found = self.named(ranking.items[filled].tolist(), ranking.scores[filled].tolist())
        ends = ranking.counts.cumsum().tolist()
        return list(map(found.__getitem__, map(slice, [0, *ends], ends)))

    def named(self, ids: list[int], scores: list[float]) -> list[Prediction]:
        names = self.names(ids) if self.guests else map(self.vocabulary.names.__getitem__, ids)
        return list(map(_new, _PREDICTIONS, zip(names, scores)))

    def _id(self, item: Item) -> int:
        name = item_name(item)
        if name in self.vocabulary:
            return self.vocabulary[name]
        return self.guests.setdefault(name, len(self.vocabulary.names) + len(self.guests))
