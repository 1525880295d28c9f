"""The whole model as one batch of requests sees it, when its shards are spread over processes."""

from collections.abc import Sequence
from typing import Any

from foretree.answering.requests import Request
from foretree.records import Prediction
from foretree.scorers.blend import Blend
from foretree_stream.service.split.peers import Peers
from foretree_stream.service.split.prediction import predict


class SplitShards:
    """A shard that misses one question is not waited for again, so a batch has one long wait."""

    def __init__(self, peers: Peers, deadline: float) -> None:
        self._peers, self._scorer, self._deadline = peers, peers.model.scorer, deadline
        self.store, self.min_visitors = peers.model.store, peers.model.options.min_visitors
        self.catalogue = peers.model.catalogue
        self._present = peers.all_shards
        self.partial = False

    @property
    def count(self) -> int:
        return self._peers.shards

    def gather(self, question: Any) -> list[Any]:
        replies, heard = self._peers.gather(question, self._present, self._deadline)
        self.partial |= not self._present <= heard
        self._present &= heard
        return replies

    def predict(self, requests: Sequence[Request]) -> list[list[Prediction]]:
        assert isinstance(self._scorer, Blend)
        return predict(self, self._scorer.network.weights, requests)
