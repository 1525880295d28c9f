"""The way out of the store: from queries of names to predictions of names."""

import os
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import chain
from math import inf, nan
from typing import NamedTuple, Protocol

from foretree.errors import InputError
from foretree.limits import MAX_K
from foretree.records import Item, Prediction
from foretree.scorers.filters import Filters, make_filters
from foretree.scorers.queries import Codec, Queries, Ranking
from foretree.scorers.scorer import Scorer
from foretree.store.appends import session_key
from foretree.store.store import Store

QUERIES_PER_TASK = 256
TASKS_PER_TURN = 16
"""A long call lets go of the store this often, so that learning goes on."""


class Explanation(NamedTuple):
    item: str
    score: float
    evidence: dict[str, float]
    """How much each kind of evidence added."""
    sessions: list[list[str]]
    """A few of the stored sessions behind it, the weightiest first."""


class Wish(NamedTuple):
    """What a caller wants of each answer."""

    k: int
    min_visitors: int
    exclude: Collection[Item]
    only: Collection[Item] | None
    exclude_seen: bool


class Trail(NamedTuple):
    """An open session. Of two, the greater is the newer."""

    last_click: float
    items: list[str]


class Ranker(Protocol):
    def rank(self, store: Store, queries: Queries, filters: Filters, k: int) -> Ranking: ...


def answer(
    store: Store, ranker: Ranker, queries: Sequence[Sequence[Item]], wish: Wish
) -> list[list[Prediction]]:
    """Predictions for each query. Many queries are shared out over the cores."""

    def run(task: Sequence[Sequence[Item]]) -> list[list[Prediction]]:
        codec, encoded, filters = _encode(store, task, wish)
        return codec.predictions(ranker.rank(store, encoded, filters, wish.k))

    if len(queries) <= QUERIES_PER_TASK:
        with store.reading:
            return run(queries)
    tasks = [queries[at : at + QUERIES_PER_TASK] for at in range(0, len(queries), QUERIES_PER_TASK)]
    answers: list[list[Prediction]] = []
    cores = os.cpu_count() or 1
    with ThreadPoolExecutor(cores) as pool:
        for at in range(0, len(tasks), TASKS_PER_TURN * cores):
            with store.reading:
                futures = [
                    pool.submit(run, task) for task in tasks[at : at + TASKS_PER_TURN * cores]
                ]
                wait(futures)
            answers += chain.from_iterable(future.result() for future in futures)
    return answers


def explain(store: Store, scorer: Scorer, query: Sequence[Item], wish: Wish) -> list[Explanation]:
    with store.reading:
        codec, encoded, filters = _encode(store, [query], wish)
        ranking = scorer.rank(store, encoded, filters, wish.k)
        items = ranking.items[0, : ranking.counts[0]]
        evidence = scorer.explain(store, encoded.items, filters, items)
        return [
            Explanation(item, score, amounts, [codec.names(each.tolist()) for each in sessions])
            for (item, score), (amounts, sessions) in zip(codec.predictions(ranking)[0], evidence)
        ]


def newest_trail(store: Store, session: Item | None, visitor: Item | None) -> Trail:
    """Adding partitions moves keys, which leaves a session open in two shards."""
    key = session_key(session, visitor)
    with store.reading:
        trails = [
            Trail(shard.last_click(key), Codec(store.vocabulary).names(ids.tolist()))
            for shard in store.voters()
            if len(ids := shard.trail(key, session is not None, nan))
        ]
    return max(trails, default=Trail(-inf, []))


def _encode(
    store: Store, queries: Sequence[Sequence[Item]], wish: Wish
) -> tuple[Codec, Queries, Filters]:
    if type(wish.k) is not int or not 1 <= wish.k <= MAX_K:
        raise InputError(f"k must be a whole number from 1 to {MAX_K:,}, not {wish.k!r}")
    codec = Codec(store.vocabulary)
    return codec, codec.queries(queries), make_filters(codec, *wish[1:])
