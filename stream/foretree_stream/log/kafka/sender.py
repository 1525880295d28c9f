"""Writing session records and catalogue updates to Kafka."""

import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future
from operator import itemgetter
from threading import Event, Thread
from typing import Any

from confluent_kafka import KafkaError
from msgspec.structs import replace

from foretree.records import Record
from foretree_stream.log.kafka.connection import TIMEOUT_SECONDS, Connection, KafkaUnavailable
from foretree_stream.log.kafka.topics import ensure_topics
from foretree_stream.protocol import catalogue, wire

DELIVERY_SECONDS = 30
ANY_PARTITION = -1
PRODUCER = {
    "message.timeout.ms": DELIVERY_SECONDS * 1000,
    # Records with no key would go to one partition in bursts, and leave the shards uneven.
    "sticky.partitioning.linger.ms": 0,
}

Outgoing = tuple[bytes | None, bytes | None, int]
"""A message's value, key and partition."""


class Sender:
    """Any thread may send. Records with one key arrive in the order in which they were sent."""

    def __init__(self, connection: Connection) -> None:
        self.connection, self._topic = connection, connection.topics.sessions
        ensure_topics(connection, [self._topic])
        self._producer = connection.producer(PRODUCER)
        # What it queues before it knows the partitions may all go to the first.
        self._count_partitions()
        self.is_stranded = False
        self._closing = Event()
        self._reporter = Thread(target=self._report, name="sender", daemon=True)
        self._reporter.start()

    def append(self, records: Iterable[Record]) -> Future[None]:
        """Queue the records, waiting if the queue is full. The future ends when Kafka has all."""
        messages: list[Outgoing] = []
        records, partitions = list(records), None
        for record, value in zip(records, wire.encode_all(records)):
            key = wire.record_key(record)
            if record.forget is None:
                messages.append((value, key, ANY_PARTITION))
            else:
                if record.user is not None and record.time is None:
                    # Shards know an account's visitors by this time, so all copies must share it.
                    value = wire.encode(replace(record, time=time.time()))
                partitions = partitions or self._every_partition()
                messages += [(value, key, partition) for partition in partitions]
        return self.deliver(self._topic, messages)

    def set_items(self, items: Iterable[Mapping[str, Any]]) -> Future[None]:
        topic = self.connection.topics.catalogue
        count = ensure_topics(self.connection, [topic])[topic]
        updates = map(catalogue.encode, items)
        return self.deliver(topic, [(value, key, _home(key, count)) for key, value in updates])

    def deliver(self, topic: str, messages: Sequence[Outgoing]) -> Future[None]:
        """Like `append`, for messages of any topic."""
        wire.check_size(max(filter(None, map(itemgetter(0), messages)), key=len, default=None))
        receipt = _Receipt(len(messages))
        produce, note = self._producer.produce, receipt.note
        with self.connection.explained(f"write to {topic}"):
            for value, key, partition in messages:
                while True:
                    try:
                        produce(topic, value, key, partition, note)
                        break
                    except BufferError:
                        time.sleep(0.01)
        return receipt

    def close(self) -> None:
        """Wait for what was sent to arrive or fail."""
        self._closing.set()
        self._reporter.join()
        self._producer.flush()

    def _every_partition(self) -> range:
        """For an erasure. Keys move when partitions are added, so any shard may hold a visitor."""
        if not (count := self._count_partitions()):
            raise KafkaUnavailable(f"the topic {self._topic} is gone")
        return range(count)

    def _count_partitions(self) -> int:
        with self.connection.explained(f"look up the topic {self._topic}"):
            found = self._producer.list_topics(self._topic, TIMEOUT_SECONDS).topics[self._topic]
        return len(found.partitions)

    def _report(self) -> None:
        while not self._closing.is_set():
            self._producer.poll(0.05)
            self.is_stranded = self.connection.is_stranded()


def _home(key: bytes, partitions: int) -> int:
    """An item's updates have several keys, and all go where the item alone would."""
    if partitions == 1:
        return 0
    from aiokafka.partitioner import murmur2

    return (murmur2(key.partition(b"\0")[0]) & 0x7FFFFFFF) % partitions


class _Receipt(Future[None]):
    def __init__(self, awaited: int) -> None:
        super().__init__()
        self.set_running_or_notify_cancel()
        self._awaited = awaited
        if not awaited:
            self.set_result(None)

    def note(self, error: KafkaError | None, _message: object) -> None:
        self._awaited -= 1
        if error and not self.done():
            self.set_exception(KafkaUnavailable(f"Kafka did not take a record: {error.str()}"))
        elif not self._awaited and not self.done():
            self.set_result(None)
