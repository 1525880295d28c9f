"""What the engine asks of each process's shards. Items go by name, as ids differ by process."""

from typing import Annotated, Generic, Protocol, TypeVar

from msgspec import Meta, Struct

from foretree.answering.top_items import TopItems
from foretree.catalogue.catalogue import Catalogue
from foretree.limits import MAX_MIN_VISITORS
from foretree.store.store import Store

Reply = TypeVar("Reply")
MinVisitors = Annotated[int, Meta(ge=1, le=MAX_MIN_VISITORS)]
"""It sizes arrays, so another process's question must keep within the limit."""


class OwnShards(Protocol):
    """What one process has to answer from."""

    store: Store
    catalogue: Catalogue
    top_items: TopItems


class Question(Struct, Generic[Reply], tag=True):
    """A process that holds every shard answers directly. Split processes send it to each other."""

    def answer(self, own: OwnShards) -> Reply:
        """The caller holds `own.store.reading`."""
        raise NotImplementedError

    def accepts(self, reply: Reply) -> bool:
        """Whether another process's reply has the shape that was asked for."""
        return True
