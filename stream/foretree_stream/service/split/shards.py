"""The whole model as one batch of requests sees it, when its shards are spread over processes."""

from collections.abc import Sequence
from typing import Any

from foretree.answering.requests import Request
from foretree.answering.selection import best_of
from foretree.records import Prediction
from foretree.scorers.blend import Blend
from foretree.scorers.blend.split.tally import Tally
from foretree.scorers.blend.voting import TRAIL_LENGTH
from foretree_stream.service.split.questions import AskCensus, AskVotes
from foretree_stream.service.split.voter import Voter


class SplitShards:
    """A shard that misses one question is not waited for again, so a batch has one long wait."""

    def __init__(self, voter: Voter, deadline: float) -> None:
        self._voter, self._scorer, self._deadline = voter, voter.model.scorer, deadline
        self.store, self.min_visitors = voter.model.store, voter.model.options.min_visitors
        self.catalogue = voter.model.catalogue
        self._present = voter.all_shards
        self.partial = False

    @property
    def count(self) -> int:
        return self._voter.shards

    def gather(self, question: Any) -> list[Any]:
        replies, heard = self._voter.gather(question, self._present, self._deadline)
        self.partial |= not self._present <= heard
        self._present &= heard
        return replies

    def predict(self, requests: Sequence[Request]) -> list[list[Prediction]]:
        answers: list[list[Prediction]] = [[] for _ in requests]
        if numbers := [number for number, request in enumerate(requests) if request.items]:
            queries = [list(map(str, requests[number].items or ())) for number in numbers]
            tally, trails = Tally(queries), [query[-TRAIL_LENGTH:] for query in queries]
            tally.add(self.gather(AskVotes(trails, self._voter.sessions)))
            sessions = self._voter.sessions
            tally.count(
                self.gather(AskCensus(tally.names, self.min_visitors, tally.hops, sessions))
            )
            assert isinstance(self._scorer, Blend)
            for place, number in enumerate(numbers):
                scored = tally.scored(place, self._scorer.network.weights, sessions)
                answers[number] = best_of(self, requests[number], *scored)
        return answers
