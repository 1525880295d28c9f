"""The answer when there is no evidence: the most frequent items, or those that trend.

Each process nominates its own best items, and then all of them count every nominee.
"""

from collections.abc import Sequence
from itertools import chain
from typing import cast

import numpy as np

from foretree.answering.counts import ALL_TIME, count_items
from foretree.answering.item_stats import item_stats
from foretree.answering.local import LocalShards
from foretree.answering.nominees import SHORTLIST, AskNominees, shortlist
from foretree.answering.requests import Request
from foretree.answering.scope import scope_of
from foretree.answering.selection import best_of, filters_for, predictions_of
from foretree.answering.shards import Shards
from foretree.kernels.jit import Floats, Ints, kernel
from foretree.records import Prediction, item_name
from foretree.scorers.filters import Filters, select
from foretree.scorers.queries import Codec
from foretree.store.tree import Forest

SPARE_NOMINEES = 12
DEEPENING = 12


def popular(
    shards: Shards, requests: Sequence[Request], now: int = ALL_TIME
) -> list[list[Prediction]]:
    """The items with the greatest share of the events or, as of `now`, of recent interest.

    The requests have one scope. A few nominees nearly always settle it, and cost little to count.
    """
    if isinstance(shards, LocalShards):
        found = [_from_shortlist(shards, request, now) for request in requests]
        if None not in found:
            return cast(list[list[Prediction]], found)
    open_ended = [request for request in requests if request.only is None]
    k = max((request.k for request in open_ended), default=0)
    left_out = max((len(r.exclude) + len(r.items or ()) for r in open_ended), default=0)
    most = max(SHORTLIST, 2 * k + left_out)
    count = min(2 * k + SPARE_NOMINEES, most) if k else 0
    while True:
        answers, is_settled = _best_of_nominees(shards, requests, count, now)
        if is_settled or count == most:
            return answers
        count = min(DEEPENING * count, most)


def _from_shortlist(shards: LocalShards, request: Request, now: int) -> list[Prediction] | None:
    """With every shard at hand, one kernel nominates and counts. None if it takes more items."""
    if request.only is not None:
        return None
    store, k = shards.store, request.k
    with store.reading:
        nominees = shortlist(store, shards.catalogue, scope_of(request), now)
        if not len(nominees):
            return []
        codec = Codec(store.vocabulary)
        query = codec.ids(request.items or ())
        filters = filters_for(shards, codec, request, in_scope=False)
        items, scores = np.empty(k, np.int32), np.empty(k)
        found = _best_of_shortlist(store.forest, filters, query, nominees, now, items, scores)
        if found < k and len(nominees) > SHORTLIST:
            return None
        return predictions_of(codec.names(items.tolist()[:found]), scores.tolist())


@kernel
def _best_of_shortlist(
    forest: Forest,
    filters: Filters,
    query: Ints,
    nominees: Ints,
    now: int,
    best: Ints,
    best_scores: Floats,
) -> int:
    """Fill `best` and `best_scores`, and return how many there are."""
    count = 2 * len(best) + SPARE_NOMINEES
    while True:
        items = nominees[:count]
        counts, total = count_items(forest, items, now)
        is_known = counts > 0
        for place, item in enumerate(items):
            is_known[place] |= (
                now != ALL_TIME and item < len(filters.listed) and filters.listed[item]
            )
        scores = counts[is_known] / max(total, 1)
        found = select(forest, filters, query, items[is_known], scores, best, best_scores)
        if found == len(best) or count >= len(nominees):
            return found
        count *= DEEPENING


def _best_of_nominees(
    shards: Shards, requests: Sequence[Request], count: int, now: int
) -> tuple[list[list[Prediction]], bool]:
    """The best of `count` nominees from each process, and whether no other item could be better."""
    nominees = shards.gather(AskNominees(count, scope_of(requests[0]), now)) if count else []
    named = (map(item_name, request.only or ()) for request in requests)
    stats = item_stats(shards, chain(*(each.names for each in nominees), *named), now)
    is_known = stats.counts > 0 if now == ALL_TIME else (stats.counts > 0) | stats.is_listed
    places, total = is_known.nonzero()[0], max(stats.total, 1)
    names = list(map(stats.names.__getitem__, places.tolist()))
    candidates = names, stats.counts[places] / total, stats.is_public[places]
    answers = [best_of(shards, request, *candidates) for request in requests]

    runners_up = [each.runner_up for each in nominees if each.runner_up is not None]
    # One process's nominees are the best in order. With several, an item that each of them left
    # out could still have the highest count in all.
    bar = sum(runners_up) / total if len(nominees) > 1 and any(runners_up) else -1
    return answers, not runners_up or all(
        request.only is not None or (len(answer) == request.k and answer[-1].score > bar)
        for answer, request in zip(answers, requests)
    )
