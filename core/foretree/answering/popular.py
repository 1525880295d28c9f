"""The answer when there is no evidence: the most frequent items, or those that trend.

Each process lists its own top items, and then all of them count every item on those lists.
"""

from collections.abc import Sequence
from itertools import chain
from typing import Annotated, NamedTuple, cast

import numpy as np
from msgspec import Meta

from foretree.answering.counts import ALL_TIME, count_items
from foretree.answering.item_stats import item_stats
from foretree.answering.local import LocalShards
from foretree.answering.questions import OwnShards, Question
from foretree.answering.requests import Request
from foretree.answering.scope import Scope, scope_of
from foretree.answering.selection import best_of, filters_for, predictions_of
from foretree.answering.shards import Shards
from foretree.answering.top_items import KEPT_ITEMS
from foretree.kernels.jit import Direct, Floats, Ints, kernel
from foretree.records import Prediction, item_name
from foretree.scorers.filters import Filters, select
from foretree.scorers.queries import Codec
from foretree.store.tree import Forest

SPARE_ITEMS = 12
WIDENING = 12
"""If the candidates do not settle an answer, this many times more are taken."""


class Top(NamedTuple):
    names: list[str]
    runner_up: int | None
    """The count of the best item that is not among them, if there is one."""


class AskTopItems(Question[Top]):
    count: Annotated[int, Meta(ge=0)]
    scope: Scope
    now: int

    def answer(self, own: OwnShards) -> Top:
        if self.count <= KEPT_ITEMS:
            items = own.top_items.kept(self.scope, self.now)
        else:
            in_scope = self.scope.items(own.store.vocabulary, own.catalogue)
            items = own.top_items.best(in_scope, self.count + 1, self.now)
        names = Codec(own.store.vocabulary).names(items[: self.count].tolist())
        if len(items) <= self.count:
            return Top(names, None)
        counts, _ = count_items(own.store.forest, items[self.count : self.count + 1], self.now)
        return Top(names, counts.item())


def popular(
    shards: Shards, requests: Sequence[Request], now: int = ALL_TIME
) -> list[list[Prediction]]:
    """The items with the greatest share of the events or, as of `now`, of recent interest.

    The requests have one scope. A few items nearly always settle it, and cost little to count.
    """
    if isinstance(shards, LocalShards):
        found = [_from_kept(shards, request, now) for request in requests]
        if None not in found:
            return cast(list[list[Prediction]], found)
    open_ended = [request for request in requests if request.only is None]
    k = max((request.k for request in open_ended), default=0)
    left_out = max((len(r.exclude) + len(r.items or ()) for r in open_ended), default=0)
    most = max(KEPT_ITEMS, 2 * k + left_out)
    count = min(2 * k + SPARE_ITEMS, most) if k else 0
    while True:
        answers, is_settled = _best_of_tops(shards, requests, count, now)
        if is_settled or count == most:
            return answers
        count = min(WIDENING * count, most)


def _from_kept(shards: LocalShards, request: Request, now: int) -> list[Prediction] | None:
    """With every shard at hand, one kernel counts and cuts. None if it takes more items."""
    if request.only is not None:
        return None
    store, k = shards.store, request.k
    with store.reading:
        kept = shards.top_items.kept(scope_of(request), now)
        if not len(kept):
            return []
        codec = Codec(store.vocabulary)
        query = codec.ids(request.items or ())
        filters = filters_for(shards, codec, request, in_scope=False)
        items, scores = np.empty(k, np.int32), np.empty(k)
        found = BEST_OF_KEPT.call(store.forest, filters, query, kept, now, items, scores)
        if found < k and len(kept) > KEPT_ITEMS:
            return None
        return predictions_of(codec.names(items.tolist()[:found]), scores.tolist())


@kernel
def _best_of_kept(
    forest: Forest,
    filters: Filters,
    query: Ints,
    kept: Ints,
    now: int,
    best: Ints,
    best_scores: Floats,
) -> int:
    """Fill `best` and `best_scores`, and return how many there are."""
    count = 2 * len(best) + SPARE_ITEMS
    while True:
        items = kept[:count]
        counts, total = count_items(forest, items, now)
        is_known = counts > 0
        for place, item in enumerate(items):
            is_known[place] |= (
                now != ALL_TIME and item < len(filters.listed) and filters.listed[item]
            )
        scores = counts[is_known] / max(total, 1)
        found = select(forest, filters, query, items[is_known], scores, best, best_scores)
        if found == len(best) or count >= len(kept):
            return found
        count *= WIDENING


BEST_OF_KEPT = Direct(_best_of_kept)


def _best_of_tops(
    shards: Shards, requests: Sequence[Request], count: int, now: int
) -> tuple[list[list[Prediction]], bool]:
    """The best of `count` items from each process, and whether no other item could be better."""
    tops = shards.gather(AskTopItems(count, scope_of(requests[0]), now)) if count else []
    named = (map(item_name, request.only or ()) for request in requests)
    stats = item_stats(shards, chain(*(each.names for each in tops), *named), now)
    is_known = stats.counts > 0 if now == ALL_TIME else (stats.counts > 0) | stats.is_listed
    places, total = is_known.nonzero()[0], max(stats.total, 1)
    names = list(map(stats.names.__getitem__, places.tolist()))
    candidates = names, stats.counts[places] / total, stats.is_public[places]
    answers = [best_of(shards, request, *candidates) for request in requests]

    runners_up = [each.runner_up for each in tops if each.runner_up is not None]
    # One process's top items are the best in order. With several, an item that each of them left
    # out could still have the highest count in all.
    bar = sum(runners_up) / total if len(tops) > 1 and any(runners_up) else -1
    return answers, not runners_up or all(
        request.only is not None or (len(answer) == request.k and answer[-1].score > bar)
        for answer, request in zip(answers, requests)
    )
