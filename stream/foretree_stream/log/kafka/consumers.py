"""What every loop over a consumer needs."""

import logging
from threading import Thread
from typing import Any

from confluent_kafka import Consumer, Message

from foretree_stream.log.kafka.connection import TIMEOUT_SECONDS

log = logging.getLogger(__name__)


def take(consumer: Consumer, limit: int, timeout: float) -> list[Any]:
    """Wait for one message, and add those that are ready. `consume` alone waits for all `limit`."""
    first = consumer.poll(timeout)
    return [] if first is None else [first, *consumer.consume(limit - 1, 0)]


def place(message: Message) -> dict[str, Any]:
    """The fields of a log line that say where a message lies."""
    return {"topic": message.topic(), "partition": message.partition(), "offset": message.offset()}


def leave(member: Consumer, patience: float = 2 * TIMEOUT_SECONDS) -> None:
    """Close a group's member. Amid a rebalance, librdkafka now and then never returns from that."""
    closer = Thread(target=member.close, name="foretree-leave", daemon=True)
    closer.start()
    closer.join(patience)
    if closer.is_alive():
        log.warning("gave up waiting to leave a consumer group")
