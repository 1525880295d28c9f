"""Messages that are worth less than a wait: reports of bad messages, and the monitor's sample."""

from collections.abc import Callable

from confluent_kafka import KafkaException

from foretree_stream.log.kafka.connection import Connection

FLUSH_SECONDS = 2
PRODUCER = {
    "enable.idempotence": False,  # Its errors can be fatal, and a repeat does no harm.
    "max.in.flight": 1,
    "acks": 1,
    "allow.auto.create.topics": False,  # The broker's own would keep its records for too long.
    "linger.ms": 50,
    "queue.buffering.max.messages": 50_000,
    "message.timeout.ms": 60_000,
    "delivery.report.only.error": True,
}


class Outbox:
    """Never waits and never raises: it calls `on_loss` for a message that Kafka does not take.

    Each has its own producer, so that a stuck topic fills no other queue. Call `poll` often.
    """

    def __init__(self, connection: Connection, topic: str, on_loss: Callable[[], None]) -> None:
        self._topic, self._on_loss = topic, on_loss
        self._producer = connection.producer(PRODUCER | {"on_delivery": lambda *_: on_loss()})

    def send(self, value: bytes, key: bytes | None = None) -> None:
        try:
            self._producer.produce(self._topic, value, key)
        except (BufferError, KafkaException):
            self._on_loss()

    def poll(self) -> None:
        self._producer.poll(0)

    def close(self) -> None:
        self._producer.flush(FLUSH_SECONDS)
        self._producer.purge()
