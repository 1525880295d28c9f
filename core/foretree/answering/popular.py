"""The answer when there is no evidence: the most frequent items, scored by their share.

Each process nominates its own most frequent items, and then all of them count every nominee.
"""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from foretree.answering.item_stats import count_items, item_stats
from foretree.answering.questions import Question
from foretree.answering.requests import Request
from foretree.answering.selection import best_of
from foretree.answering.shards import Shards
from foretree.kernels.jit import Ints
from foretree.limits import MAX_K
from foretree.records import Prediction, item_name
from foretree.scorers.queries import Codec
from foretree.store.store import Store

SHORTLIST = 4 * MAX_K
"""Only this many of the most frequent items are ever offered, unless `only` names others."""
SPARE_NOMINEES = 16
STALE_SHARE = 0.05
"""The shortlist is drawn up again when this share of the events has come or gone."""


class Nominees(NamedTuple):
    names: list[str]
    runner_up: int
    """The events of the most frequent item that is not among them."""


class AskPopular(Question[Nominees]):
    count: int

    def answer(self, store: Store) -> Nominees:
        top = _shortlist(store)[: self.count + 1]
        events, _, _ = count_items(store.forest, top, 0)
        names = Codec(store.vocabulary).names(top[events > 0][: self.count].tolist())
        return Nominees(names, int(events[self.count :].sum()))


def popular(shards: Shards, requests: Sequence[Request]) -> list[list[Prediction]]:
    """A few nominees nearly always settle it, and cost far less to count than all."""
    wanted = [2 * r.k + len(r.exclude) + len(r.items or ()) for r in requests if r.only is None]
    count = min(max(wanted) + SPARE_NOMINEES, SHORTLIST) if wanted else 0
    while True:
        answers, is_settled = _best_of_nominees(shards, requests, count)
        if is_settled or count == SHORTLIST:
            return answers
        count = min(16 * count, SHORTLIST)


def _best_of_nominees(
    shards: Shards, requests: Sequence[Request], count: int
) -> tuple[list[list[Prediction]], bool]:
    """The best of `count` nominees from each process, and whether no other item could be better."""
    nominees = shards.gather(AskPopular(count)) if count else []
    named = (map(item_name, request.only or ()) for request in requests)
    stats = item_stats(shards, chain(*(each.names for each in nominees), *named))
    stored = np.flatnonzero(stats.events)
    names = list(map(stats.names.__getitem__, stored.tolist()))
    shares, is_public = stats.events[stored] / stats.all_events, stats.is_public[stored]
    answers = [best_of(shards.store, request, names, shares, is_public) for request in requests]
    unnamed = sum(each.runner_up for each in nominees)
    # One process's nominees are the best in order. With several, an item that each of them left
    # out could still have the most events in all.
    bar = unnamed / stats.all_events if unnamed and len(nominees) > 1 else 0
    return answers, not unnamed or all(
        request.only is not None or (len(answer) == request.k and answer[-1].score > bar)
        for answer, request in zip(answers, requests)
    )


class _Shortlist(NamedTuple):
    items: Ints
    era: int
    turnover: int


_shortlists: WeakKeyDictionary[Store, _Shortlist] = WeakKeyDictionary()


def _shortlist(store: Store) -> Ints:
    """The most frequent item first."""
    voters, kept = store.voters(), _shortlists.get(store)
    events = sum(shard.meter.events for shard in voters)
    turnover = events + 2 * sum(shard.intake.tally[0].removed_events for shard in voters)
    if not kept or kept.era != store.era or turnover - kept.turnover > STALE_SHARE * events:
        counts = store.counts(voters)
        top = np.argpartition(-counts, min(SHORTLIST, len(counts)) - 1)[:SHORTLIST]
        top = top[np.lexsort((store.vocabulary.fingerprints[top], -counts[top]))]
        kept = _shortlists[store] = _Shortlist(top.astype(np.int32), store.era, turnover)
    return kept.items
