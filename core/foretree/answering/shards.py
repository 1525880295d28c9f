"""How the engine sees the model, wherever its shards are."""

from collections.abc import Sequence
from typing import Protocol, TypeVar

from foretree.answering.questions import Question
from foretree.answering.requests import Request
from foretree.catalogue.catalogue import Catalogue
from foretree.records import Prediction
from foretree.store.store import Store

Reply = TypeVar("Reply")


class Shards(Protocol):
    """All the shards, for the time of one batch of requests."""

    store: Store
    """This process's part of them."""
    catalogue: Catalogue
    """Every process has all of it."""
    min_visitors: int

    @property
    def partial(self) -> bool:
        """Whether some shard had no say in what was asked so far."""

    @property
    def count(self) -> int:
        """How many shards there are in all processes together."""

    def predict(self, requests: Sequence[Request]) -> list[list[Prediction]]:
        """The scorer's best items after each request's `items`, under that request's filters."""

    def gather(self, question: Question[Reply]) -> list[Reply]:
        """One reply from each process, and always from this one."""
