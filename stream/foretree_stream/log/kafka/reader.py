"""Reading a Kafka topic from offsets that the caller keeps, as runs of plain values."""

import logging
from itertools import groupby
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Message, TopicPartition

from foretree.limits import MAX_TIME
from foretree_stream.log.interface import RUN_LENGTH, Layout, Run
from foretree_stream.log.kafka.connection import TIMEOUT_SECONDS, Connection, KafkaUnavailable
from foretree_stream.log.kafka.consumers import take
from foretree_stream.log.kafka.topics import bounds, describe

GAPS = KafkaError._AUTO_OFFSET_RESET, KafkaError._LOG_TRUNCATION

log = logging.getLogger(__name__)


class KafkaReader:
    """`on_gap` is librdkafka's `auto.offset.reset`."""

    def __init__(self, connection: Connection, topic: str, on_gap: str) -> None:
        self.topic, self._connection = topic, connection
        self.problem: str | None = None
        self._cluster, self._layout = connection.check(), Layout("", ())
        needs = {"auto.offset.reset": on_gap, "enable.partition.eof": True}
        self._consumer = connection.consumer(needs)
        self._idle: Consumer | None = None
        """For questions, which would wait behind the fetches of the busy one."""

    def layout(self) -> Layout:
        if self._idle is not None:
            self._idle.poll(0)  # For the connection's detector.
        try:
            identity, partitions = describe(self._connection, self.topic, self._cluster)
            layout = Layout(identity, tuple(f"p{number}" for number in range(partitions)))
            if layout != self._layout:
                with self._connection.explained(f"look up the topic {self.topic}"):
                    self._consumer.list_topics(self.topic, TIMEOUT_SECONDS)  # Renews its cache.
        except KafkaUnavailable as error:
            self.problem = str(error)
            raise
        self._layout, self.problem = layout, None
        return layout

    def bounds(self, partition: int) -> tuple[int, int]:
        if self._idle is None:
            self._idle = self._connection.consumer()
        with self._connection.explained(f"read the topic {self.topic}"):
            return bounds(self._idle, self.topic, partition)

    def follow(self, partition: int, offset: int | None = None) -> None:
        self.unfollow(partition)
        start = OFFSET_BEGINNING if offset is None else offset
        self._consumer.incremental_assign([TopicPartition(self.topic, partition, start)])

    def unfollow(self, partition: int) -> None:
        assigned = self._consumer.assignment()
        self._consumer.incremental_unassign([p for p in assigned if p.partition == partition])

    def read(self, timeout: float) -> list[Run]:
        partition_of: Any = Message.partition
        messages = sorted(take(self._consumer, RUN_LENGTH, timeout), key=partition_of)
        runs = (self._run(number, list(run)) for number, run in groupby(messages, partition_of))
        return [run for run in runs if run]

    def close(self) -> None:
        self._consumer.close()

    def _run(self, partition: int | None, messages: list[Any]) -> Run | None:
        # Transaction markers and compaction leave offsets that no message has, so the end of a
        # partition is known by librdkafka's notice, and not by its last message.
        ends, is_gap = [], False
        if notices := list(filter(Message.error, messages)):
            messages = [message for message in messages if not message.error()]
        for notice in notices:
            if (error := notice.error()).code() == KafkaError._PARTITION_EOF:
                ends.append(notice.offset())
            else:
                log.warning("cannot read a topic", extra={"topic": self.topic, "reason": error})
                is_gap |= error.code() in GAPS
        if partition is None or not (messages or ends or is_gap):
            return None
        asked = TopicPartition(self.topic, partition)
        stamps = map(Message.timestamp, messages)
        return Run(
            partition,
            values=list(map(Message.value, messages)),
            keys=map(Message.key, messages),
            offsets=map(Message.offset, messages),  # type: ignore[arg-type]
            times=[ms / 1000 if 0 < ms < MAX_TIME * 1000 else 0 for _, ms in stamps],
            next_offset=max([0, *ends, *(last.offset() + 1 for last in messages[-1:])]),
            end=self._consumer.get_watermark_offsets(asked, cached=True)[1],
            is_at_end=bool(ends),
            is_gap=is_gap,
        )
