"""From requests to replies, whichever door they came through and wherever the shards are."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import starmap
from typing import Protocol

from foretree import Model
from foretree.answering import Wish
from foretree.limits import MAX_SESSION_LENGTH
from foretree.records import Item
from foretree.scorers.queries import Prediction
from foretree_stream.protocol.wire import Reply, Request, Scored, Source

MAX_OVERLAP = 100
"""How many of a request's items are looked for at the end of the session that it names."""

Query = list[Item]
Predictions = list[Prediction]


class Shards(Protocol):
    """The whole model, as one batch of requests sees it."""

    @property
    def partial(self) -> bool:
        """Whether some shard had no say in what was asked so far."""

    def trails(self, requests: Sequence[Request]) -> Sequence[list[str]]: ...

    def predict(self, queries: list[Query], wishes: list[Wish]) -> list[Predictions]: ...

    def popular(self, queries: list[Query], wishes: list[Wish]) -> list[Predictions]: ...

    def onward(self, queries: list[Query]) -> list[float]: ...

    def knows(self, query: Query) -> bool: ...


class LocalShards:
    def __init__(self, model: Model) -> None:
        self._model = model
        self.partial = not all(shard.voting for shard in model.store.shards.values())

    def trails(self, requests: Sequence[Request]) -> Sequence[list[str]]:
        return [self._model.trail(request.session, request.visitor) for request in requests]

    def predict(self, queries: list[Query], wishes: list[Wish]) -> list[Predictions]:
        alike = defaultdict(list)
        for number, wish in enumerate(wishes):
            alike[wish].append(number)
        found: dict[int, Predictions] = {}
        for wish, numbers in alike.items():
            answers = self._model.predict_many([queries[n] for n in numbers], wish.k, *wish[2:])
            found.update(zip(numbers, answers))
        return [found[number] for number in range(len(queries))]

    def popular(self, queries: list[Query], wishes: list[Wish]) -> list[Predictions]:
        return [self._model.popular(q, wish.k, *wish[2:]) for q, wish in zip(queries, wishes)]

    def onward(self, queries: list[Query]) -> list[float]:
        return list(map(self._model.chance_of_going_on, queries))

    def knows(self, query: Query) -> bool:
        return any(str(item) in self._model.store.vocabulary for item in query)


def queries_of(shards: Shards, requests: Sequence[Request]) -> list[Query]:
    """What each request asks about: the session that it names, if any, and then its items."""
    queries = [request.items or [] for request in requests]
    named = [n for n, r in enumerate(requests) if r.session is not None or r.visitor is not None]
    if named:
        for number, trail in zip(named, shards.trails([requests[n] for n in named])):
            queries[number] = _joined(trail, list(map(str, queries[number])))
    return queries


def replies_to(
    shards: Shards, requests: Sequence[Request], queries: list[Query], min_visitors: int
) -> list[Reply]:
    wishes = [_wish(request, min_visitors) for request in requests]
    answers = shards.predict(queries, wishes)
    sources: list[Source] = ["model"] * len(answers)
    if thin := [
        n for n, each in enumerate(answers) if _is_thin(shards, queries[n], wishes[n], each)
    ]:
        spares = shards.popular([queries[n] for n in thin], [wishes[n] for n in thin])
        for n, popular in zip(thin, spares):
            is_known = shards.knows(queries[n])
            answers[n], sources[n] = _filled(answers[n], popular, wishes[n].k, is_known)
    return [
        Reply(request.id, list(starmap(Scored, answer)), source, shards.partial)
        for request, answer, source in zip(requests, answers, sources)
    ]


def _joined(trail: list[str], items: list[str]) -> Query:
    """The topic lags the page, so it may or may not have the request's items yet."""
    longest = min(len(trail), len(items), MAX_OVERLAP)
    overlap = next((n for n in range(longest, 0, -1) if trail[-n:] == items[:n]), 0)
    joined: Query = [*trail, *items[overlap:]]
    return joined[-MAX_SESSION_LENGTH:]


def _wish(request: Request, min_visitors: int) -> Wish:
    only = None if request.only is None else tuple(request.only)
    return Wish(request.k, min_visitors, tuple(request.exclude), only, request.exclude_seen)


def _is_thin(shards: Shards, query: Query, wish: Wish, answer: Predictions) -> bool:
    """Whether the model only handed back the query's items, for want of anything to go on."""
    if len(answer) > len(query):
        return False
    own = set(map(str, query))
    is_echo = all(item in own for item, _ in answer)
    return is_echo and (len(answer) < wish.k or not shards.knows(query))


def _filled(
    own: Predictions, popular: Predictions, k: int, is_known: bool
) -> tuple[Predictions, Source]:
    offered = {item for item, _ in own}
    if spare := [each for each in popular if each.item not in offered]:
        return sorted([*own, *spare][:k], key=lambda each: -each.score), "popular"
    return (own, "model") if own and is_known else ([], "none")
