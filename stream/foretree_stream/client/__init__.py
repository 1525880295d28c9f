"""Teach and ask a running service from Python."""

from foretree_stream.client.clients import AsyncClient, Client
from foretree_stream.client.futures import Answer
from foretree_stream.log.kafka import KafkaUnavailable
from foretree_stream.protocol.errors import ReplyTimeout, RequestFailed, ServiceUnavailable

__all__ = [
    "Answer",
    "AsyncClient",
    "Client",
    "KafkaUnavailable",
    "ReplyTimeout",
    "RequestFailed",
    "ServiceUnavailable",
]
