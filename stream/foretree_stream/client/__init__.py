"""Teach and ask a running service from Python."""

from foretree_stream.client.asker import Answer, ReplyTimeout, RequestFailed
from foretree_stream.client.clients import AsyncClient, Client
from foretree_stream.log.kafka import KafkaUnavailable

__all__ = ["Answer", "AsyncClient", "Client", "KafkaUnavailable", "ReplyTimeout", "RequestFailed"]
