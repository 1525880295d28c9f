"""The whole model as one batch of requests sees it, when its shards are spread over processes."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from foretree.answering import Trail, Wish
from foretree.records import Item
from foretree.scorers.blend import Blend
from foretree.scorers.blend.split.ballots import Ballot, Census, Exits, Nominees
from foretree.scorers.blend.split.tally import Tally
from foretree.scorers.blend.voting import TRAIL_LENGTH
from foretree.scorers.popular import SHORTLIST
from foretree_stream.protocol.wire import Request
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
        return [max(found).items for found in zip(*self._ask(AskTrails(keys), list[Trail]))]

    def predict(self, queries: list[Query], wishes: list[Wish]) -> list[Predictions]:
        answers: list[Predictions] = [[] for _ in queries]
        if numbers := [number for number, query in enumerate(queries) if query]:
            asked: list[Query] = [list(map(str, queries[number])) for number in numbers]
            tally = self._tally(asked)
            tally.add(self._ask(AskVotes([query[-TRAIL_LENGTH:] for query in asked]), Ballot))
            self._count(tally)
            assert isinstance(self._model.scorer, Blend)
            weights, sessions = self._model.scorer.network.weights, self._voter.sessions
            for place, number in enumerate(numbers):
                answers[number] = tally.predict(place, wishes[number], weights, sessions)
        return answers

    def popular(self, queries: list[Query], wishes: list[Wish]) -> list[Predictions]:
        """The processes' first nominees nearly always settle it, and cost far less to count."""
        wanted = [
            2 * w.k + len(w.exclude) + len(q) for w, q in zip(wishes, queries) if w.only is None
        ]
        count = min(max(wanted) + SPARE_NOMINEES, SHORTLIST) if wanted else 0
        answers, is_settled = self._elect(queries, wishes, count)
        if is_settled or count == SHORTLIST:
            return answers
        return self._elect(queries, wishes, SHORTLIST)[0]

    def onward(self, queries: list[Query]) -> list[float]:
        # Only a query's last item counts, and whether it is the first too.
        tally = self._tally([query[-1:] * min(len(query), 2) for query in queries])
        if not tally.names:
            return [1.0] * len(queries)
        question = AskExits(tally.names, self._model.options.min_visitors, self._voter.shards)
        return tally.onward(self._ask(question, Exits))

    def knows(self, query: Query) -> bool:
        return any(tally.is_stored(str(item)) for tally in self._counted for item in query)

    def _elect(
        self, queries: list[Query], wishes: list[Wish], count: int
    ) -> tuple[list[Predictions], bool]:
        """The most popular of `count` nominees from each process, and whether no other could be."""
        tally = self._tally(queries)
        nominees = self._ask(AskPopular(count), Nominees) if count else []
        named = chain(*(each.names for each in nominees), *(wish.only or () for wish in wishes))
        tally.enter(map(str, named))
        if not tally.names:
            return [[] for _ in queries], True
        self._count(tally)
        answers = [tally.popular(number, wish) for number, wish in enumerate(wishes)]
        rival = tally.share_of(sum(each.runner_up for each in nominees))
        return answers, not rival or all(
            wish.only is not None or (len(answer) == wish.k and answer[-1].score > rival)
            for answer, wish in zip(answers, wishes)
        )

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
