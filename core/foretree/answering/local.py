"""The shards of a process that holds them all. One kernel call scores and cuts many queries."""

import os
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import TypeVar

from foretree.answering.questions import Question
from foretree.answering.requests import Explanation, Request
from foretree.answering.selection import filters_for
from foretree.catalogue.catalogue import Catalogue
from foretree.records import Prediction
from foretree.scorers.filters import Filters
from foretree.scorers.queries import Codec, Queries
from foretree.scorers.scorer import Scorer
from foretree.store.store import Store

QUERIES_PER_TASK = 256
"""A long call lets go of the store this often, so that learning goes on."""

Reply = TypeVar("Reply")


class LocalShards:
    __slots__ = ("catalogue", "min_visitors", "partial", "scorer", "store")

    def __init__(
        self, store: Store, catalogue: Catalogue, scorer: Scorer, min_visitors: int
    ) -> None:
        self.store, self.scorer, self.min_visitors = store, scorer, min_visitors
        self.catalogue = catalogue
        self.partial = not all(shard.active for shard in store.shards.values())

    @property
    def count(self) -> int:
        return len(self.store.active_shards())

    def gather(self, question: Question[Reply]) -> list[Reply]:
        with self.store.reading:
            return [question.answer(self.store, self.catalogue)]

    def predict(self, requests: Sequence[Request]) -> list[list[Prediction]]:
        """Many requests are shared out over the cores."""
        if len(requests) <= QUERIES_PER_TASK:
            return self._predict(requests)
        starts = range(0, len(requests), QUERIES_PER_TASK)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            tasks = (requests[start : start + QUERIES_PER_TASK] for start in starts)
            return list(chain.from_iterable(pool.map(self._predict, tasks)))

    def explain(self, request: Request) -> list[Explanation]:
        with self.store.reading:
            codec, queries, filters = self._encode([request])
            ranking = self.scorer.rank(self.store, queries, filters, request.k)
            items = ranking.items[0, : ranking.counts[0]]
            evidence = self.scorer.explain(self.store, queries.items, filters, items)
            return [
                Explanation(*prediction, amounts, [codec.names(each.tolist()) for each in sessions])
                for prediction, (amounts, sessions) in zip(codec.predictions(ranking)[0], evidence)
            ]

    def _predict(self, requests: Sequence[Request]) -> list[list[Prediction]]:
        if len(requests) == 1:
            return self._predict_alike(requests)
        alike = defaultdict(list)
        for number, each in enumerate(requests):
            only = None if each.only is None else tuple(each.only)
            alike[each.k, tuple(each.exclude), only, each.exclude_seen].append(number)
        found: dict[int, list[Prediction]] = {}
        for numbers in alike.values():
            found.update(zip(numbers, self._predict_alike([requests[n] for n in numbers])))
        return [found[number] for number in range(len(requests))]

    def _predict_alike(self, requests: Sequence[Request]) -> list[list[Prediction]]:
        with self.store.reading:
            codec, queries, filters = self._encode(requests)
            return codec.predictions(self.scorer.rank(self.store, queries, filters, requests[0].k))

    def _encode(self, requests: Sequence[Request]) -> tuple[Codec, Queries, Filters]:
        codec = Codec(self.store.vocabulary)
        queries = codec.queries([each.items or [] for each in requests])
        return codec, queries, filters_for(self, codec, requests[0])
