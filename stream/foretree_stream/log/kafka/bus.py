"""Messages of any size between the processes, over the votes topic.

Everybody reads partition 0, and one of the other partitions as an inbox.
"""

import logging
import secrets
from contextlib import suppress
from struct import Struct
from threading import Lock
from time import time

from confluent_kafka import KafkaException, TopicPartition

from foretree_stream.log.kafka.connection import Connection
from foretree_stream.log.kafka.consumers import take
from foretree_stream.log.kafka.topics import bounds, ensure_topics

EVERYBODY = 0
PARTITIONS = 32
PIECE_BYTES = 900_000
STALE_SECONDS = 10
"""Nobody waits for the answer to an older message. It is generous, since clocks differ."""

KEY = Struct(">QQII")
"""The sender, the addressee, the piece's number and how many pieces there are."""
PRODUCER = {
    "linger.ms": 0,
    "acks": 0,
    "enable.idempotence": False,
    "message.timeout.ms": STALE_SECONDS * 1000,
    "delivery.report.only.error": True,
}

log = logging.getLogger(__name__)


class Bus:
    """Any thread may send, and one receives. A message may be lost, so waits have deadlines."""

    def __init__(self, connection: Connection) -> None:
        self._address = 1 + secrets.randbits(63)
        self._topic = topic = connection.topics.votes
        self._partitions = ensure_topics(connection, [topic], PARTITIONS)[topic]
        self._sending = Lock()
        self._pieces: dict[tuple[int, int], list[bytes]] = {}
        own = {"compression.type": connection.compression("lz4"), "on_delivery": _report}
        self._producer = connection.producer(PRODUCER | own)
        self._consumer = connection.consumer({"auto.offset.reset": "latest"})
        with connection.explained(f"read the topic {topic}"):
            mine = {self._inbox(EVERYBODY), self._inbox(self._address)}
            ends = {partition: bounds(self._consumer, topic, partition)[1] for partition in mine}
        self._consumer.assign([TopicPartition(topic, *end) for end in ends.items()])

    def send(self, content: bytes, to: int = EVERYBODY) -> None:
        pieces = [content[at : at + PIECE_BYTES] for at in range(0, len(content), PIECE_BYTES)]
        with self._sending, suppress(BufferError, KafkaException):
            for number, piece in enumerate(pieces):
                key = KEY.pack(self._address, to, number, len(pieces))
                self._producer.produce(self._topic, piece, key, self._inbox(to))

    def receive(self, timeout: float) -> list[tuple[int, bytes]]:
        """What others sent to this process or to everybody, each with its sender."""
        received = []
        for message in take(self._consumer, 64, timeout):
            key, is_stale = message.key(), message.timestamp()[1] / 1000 < time() - STALE_SECONDS
            if message.error() or is_stale or len(key or b"") != KEY.size:
                continue
            sender, to, number, count = KEY.unpack(key)
            if sender == self._address or to not in (EVERYBODY, self._address):
                continue
            pieces = self._pieces.pop((sender, to), [])[:number]
            if len(pieces) == number:
                pieces.append(message.value() or b"")
                if len(pieces) == count:
                    received.append((sender, b"".join(pieces)))
                else:
                    self._pieces[sender, to] = pieces
        return received

    def poll(self) -> None:
        """Hear the producer's reports."""
        self._producer.poll(0)

    def close(self) -> None:
        self._consumer.close()
        self._producer.purge()

    def _inbox(self, address: int) -> int:
        inboxes = self._partitions - 1
        return 1 + address % inboxes if address and inboxes else 0


def _report(error: object, _message: object) -> None:
    if error:
        log.debug("a message to the other processes was lost", extra={"reason": error})
