"""Everything that knows how foretree's clients are set up and its topics are made."""

from foretree_stream.log.kafka.connection import Connection, KafkaUnavailable, embedded_broker
from foretree_stream.log.kafka.consumers import leave, place, take
from foretree_stream.log.kafka.sender import Sender
from foretree_stream.log.kafka.topics import ensure_topics

__all__ = [
    "Connection",
    "KafkaUnavailable",
    "Sender",
    "embedded_broker",
    "ensure_topics",
    "leave",
    "place",
    "take",
]
