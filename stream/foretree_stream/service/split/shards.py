"""The whole model as one batch of requests sees it, when its shards are spread over processes."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from foretree.answering import Wish
from foretree.records import Item
from foretree.scorers.blend import Blend
from foretree.scorers.blend.split.ballots import Ballot, Census, Exits
from foretree.scorers.blend.split.tally import Tally
from foretree_stream.replies import Predictions, Query
from foretree_stream.service.split.questions import (
    AskCensus,
    AskExits,
    AskPopular,
    AskTrails,
    AskVotes,
    Question,
)
from foretree_stream.service.split.voter import Voter
from foretree_stream.wire import Request

SPARE_NOMINEES = 200
"""Popular items that each process names beyond those wanted, since their favourites differ."""


class SplitShards:
    """A shard that misses one question is not waited for again, so a batch has one long wait."""

    def __init__(self, voter: Voter, deadline: float) -> None:
        self._voter, self._model, self._deadline = voter, voter.model, deadline
        self._present = voter.all_shards
        self._counted: list[Tally] = []
        self.partial = False

    def trails(self, requests: Sequence[Request]) -> Sequence[list[str]]:
        keys = [(_name(request.session), _name(request.visitor)) for request in requests]
        return [max(found, key=len) for found in zip(*self._ask(AskTrails(keys), list[list[str]]))]

    def predict(self, queries: list[Query], wishes: list[Wish]) -> list[Predictions]:
        answers: list[Predictions] = [[] for _ in queries]
        if numbers := [number for number, query in enumerate(queries) if query]:
            asked: list[Query] = [list(map(str, queries[number])) for number in numbers]
            tally = self._tally(asked)
            tally.add(self._ask(AskVotes(asked), Ballot))
            self._count(tally)
            assert isinstance(self._model.scorer, Blend)
            weights, sessions = self._model.scorer.network.weights, self._voter.sessions
            for place, number in enumerate(numbers):
                answers[number] = tally.predict(place, wishes[number], weights, sessions)
        return answers

    def popular(self, queries: list[Query], wishes: list[Wish]) -> list[Predictions]:
        tally = self._tally(queries)
        tally.enter(map(str, chain(*(wish.only or () for wish in wishes))))
        if unrestricted := [(w, query) for w, query in zip(wishes, queries) if w.only is None]:
            wanted = max(2 * w.k + len(w.exclude) + len(query) for w, query in unrestricted)
            tally.enter(chain(*self._ask(AskPopular(wanted + SPARE_NOMINEES), list[str])))
        if not tally.names:
            return [[] for _ in queries]
        self._count(tally)
        return [tally.popular(number, wish) for number, wish in enumerate(wishes)]

    def onward(self, queries: list[Query]) -> list[float]:
        # Only a query's last item counts, and whether it is the first too.
        tally = self._tally([query[-1:] * min(len(query), 2) for query in queries])
        if not tally.names:
            return [1.0] * len(queries)
        question = AskExits(tally.names, self._model.options.min_visitors, self._voter.shards)
        return tally.onward(self._ask(question, Exits))

    def knows(self, query: Query) -> bool:
        return any(tally.is_stored(str(item)) for tally in self._counted for item in query)

    def _tally(self, queries: list[Query]) -> Tally:
        return Tally(queries, self._model.store.vocabulary.unavailable_names)

    def _count(self, tally: Tally) -> None:
        question = AskCensus(tally.names, self._model.options.min_visitors, tally.hops)
        tally.count(self._ask(question, Census))
        self._counted.append(tally)

    def _ask(self, question: Question, kind: Any) -> list[Any]:
        answers, heard = self._voter.gather(question, kind, self._present, self._deadline)
        self.partial |= not self._present <= heard
        self._present &= heard
        return answers


def _name(id: Item | None) -> str | None:
    """Questions carry only strings, since a request in JSON may hold integers of any size."""
    return None if id is None else str(id)
