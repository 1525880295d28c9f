"""The answer when there is no evidence: the most frequent items, or those that trend.

Each process nominates its own best items, and then all of them count every nominee.
"""

from collections.abc import Sequence
from itertools import chain

from foretree.answering.counts import ALL_TIME
from foretree.answering.item_stats import item_stats
from foretree.answering.nominees import SHORTLIST, AskNominees
from foretree.answering.requests import Request
from foretree.answering.scope import scope_of
from foretree.answering.selection import best_of
from foretree.answering.shards import Shards
from foretree.records import Prediction, item_name

SPARE_NOMINEES = 12


def popular(
    shards: Shards, requests: Sequence[Request], now: int = ALL_TIME
) -> list[list[Prediction]]:
    """The items with the greatest share of the events or, as of `now`, of recent interest.

    The requests have one scope. A few nominees nearly always settle it, and cost little to count.
    """
    open_ended = [request for request in requests if request.only is None]
    k = max((request.k for request in open_ended), default=0)
    left_out = max((len(r.exclude) + len(r.items or ()) for r in open_ended), default=0)
    most = max(SHORTLIST, 2 * k + left_out)
    count = min(2 * k + SPARE_NOMINEES, most) if k else 0
    while True:
        answers, is_settled = _best_of_nominees(shards, requests, count, now)
        if is_settled or count == most:
            return answers
        count = min(12 * count, most)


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
