"""What the engine asks of each process's shards. Items go by name, as ids differ by process."""

from typing import Generic, Protocol, TypeVar

from msgspec import Struct

from foretree.answering.top_items import TopItems
from foretree.catalogue.catalogue import Catalogue
from foretree.store.store import Store

Reply = TypeVar("Reply")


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
