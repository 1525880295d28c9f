"""foretree on Kafka and HTTP: the service, its clients and the command line."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from foretree_stream.client import (
        Answer,
        AsyncClient,
        Client,
        KafkaUnavailable,
        ReplyTimeout,
        RequestFailed,
        ServiceUnavailable,
    )

__all__ = [
    "Answer",
    "AsyncClient",
    "Client",
    "KafkaUnavailable",
    "ReplyTimeout",
    "RequestFailed",
    "ServiceUnavailable",
]


def __getattr__(name: str) -> Any:
    # The commands that work on files have no need of Kafka's library.
    if name in __all__:
        return getattr(import_module("foretree_stream.client"), name)
    raise AttributeError(f"module 'foretree_stream' has no attribute {name!r}")
