"""The shards of a process that holds them all. One kernel call scores and cuts many queries."""

import os
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any, TypeVar

from foretree.answering.questions import Question
from foretree.answering.requests import Explanation, Request
from foretree.answering.selection import filters_for
from foretree.answering.top_items import TopItems
from foretree.catalogue.catalogue import Catalogue
from foretree.kernels.collector import collector_paused
from foretree.records import Item, Prediction
from foretree.scorers.filters import Filters, Lists, make_filters
from foretree.scorers.queries import Codec
from foretree.scorers.scorer import Scorer
from foretree.store.store import Store

QUERIES_PER_TASK = 256
"""A long call lets go of the store this often, so that learning goes on."""
LEAST_BATCH = 6
"""Fewer requests are quicker one by one."""

Reply = TypeVar("Reply")


class LocalShards:
    __slots__ = ("_plain", "catalogue", "min_visitors", "scorer", "store", "top_items")

    def __init__(
        self, store: Store, catalogue: Catalogue, scorer: Scorer, min_visitors: int
    ) -> None:
        self.store, self.scorer, self.min_visitors = store, scorer, min_visitors
        self.catalogue, self.top_items = catalogue, TopItems(store, catalogue)
        self._plain: list[Any] = [(None, None)] * 2

    @property
    def partial(self) -> bool:
        return not all(shard.active for shard in self.store.shards.values())

    @property
    def count(self) -> int:
        return len(self.store.active_shards())

    def gather(self, question: Question[Reply]) -> list[Reply]:
        with self.store.reading:
            return [question.answer(self)]

    def predict(self, requests: Sequence[Request]) -> list[list[Prediction]]:
        """Requests share kernel calls whatever their filters, if they are for as many items."""
        if len(requests) < LEAST_BATCH:
            return list(map(self.predict_one, requests))
        batches = defaultdict(list)
        for number, each in enumerate(requests):
            # A shelf's scope takes a flag for every item, so it is not part of a batch.
            batches[each.k if type(each) is Request else None].append(number)
        found: dict[int, list[Prediction]] = {}
        for k, numbers in batches.items():
            batch = [requests[number] for number in numbers]
            if k is None or len(batch) < LEAST_BATCH:
                found.update(zip(numbers, map(self.predict_one, batch)))
            else:
                queries = [each.items or [] for each in batch]
                lists = list(map(Request.lists, batch))
                found.update(zip(numbers, self.predict_many(queries, lists, k)))
        return [found[number] for number in range(len(requests))]

    def predict_one(self, request: Request) -> list[Prediction]:
        store = self.store
        with store.reading:
            codec = Codec(store.vocabulary)
            query = codec.query(request.items or [])
            filters = self.filters(codec, request)
            ids, scores = self.scorer.rank_one(store, query, filters, request.k)
            return codec.named(ids, scores)

    def predict_many(
        self, queries: Sequence[Sequence[Item]], lists: Sequence[Lists], k: int
    ) -> list[list[Prediction]]:
        """`lists` has one entry for all queries, or one for each. Many use every core."""

        def run(start: int) -> list[list[Prediction]]:
            task = slice(start, start + QUERIES_PER_TASK)
            with self.store.reading:
                codec, own = Codec(self.store.vocabulary), lists[task] or lists
                encoded = codec.queries(queries[task])
                filters = make_filters(codec, self.catalogue.by_id, self.min_visitors, own)
                return codec.predictions(self.scorer.rank(self.store, encoded, filters, k))

        if len(queries) <= QUERIES_PER_TASK:
            return run(0)
        with collector_paused(), ThreadPoolExecutor(os.cpu_count()) as pool:
            starts = range(0, len(queries), QUERIES_PER_TASK)
            return list(chain.from_iterable(pool.map(run, starts)))

    def explain(self, request: Request) -> list[Explanation]:
        with self.store.reading:
            codec = Codec(self.store.vocabulary)
            queries, filters = codec.queries([request.items or []]), self.filters(codec, request)
            ranking = self.scorer.rank(self.store, queries, filters, request.k)
            items = ranking.items[0, : ranking.counts[0]]
            evidence = self.scorer.explain(self.store, queries.items, filters, items)
            return [
                Explanation(*prediction, amounts, [codec.names(each.tolist()) for each in sessions])
                for prediction, (amounts, sessions) in zip(codec.predictions(ranking)[0], evidence)
            ]

    def filters(self, codec: Codec, request: Request) -> Filters:
        """Most requests name no items to filter by, and share those filters while they last."""
        if request.exclude or request.only is not None or type(request) is not Request:
            return filters_for(self, codec, request)
        by_id, filters = self._plain[request.exclude_seen]
        if (
            by_id is not self.catalogue.by_id
            or filters.fingerprints is not codec.vocabulary.fingerprints
        ):
            filters = filters_for(self, codec, request)
            self._plain[request.exclude_seen] = self.catalogue.by_id, filters
        return filters
