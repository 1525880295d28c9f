import json
from contextlib import ExitStack, closing

import pytest
from confluent_kafka import OFFSET_BEGINNING, TopicPartition
from confluent_kafka.admin import NewTopic

from foretree_stream.log.kafka import Connection, ensure_topics
from foretree_stream.protocol import wire
from tests.support import Process, wait_for


class Tracker:
    """A user's own topic, and the records that the bridge makes of it."""

    def __init__(self, connection, consumer):
        self.connection, self.topic = connection, f"{connection.prefix}-events"
        connection.admin.create_topics([NewTopic(self.topic, 4)])[self.topic].result()
        wait_for(lambda: connection.partitions(self.topic))
        sessions = connection.topics.sessions
        count = ensure_topics(connection, [sessions])[sessions]
        consumer.assign([TopicPartition(sessions, n, OFFSET_BEGINNING) for n in range(count)])
        self._producer, self._consumer, self._records = connection.producer(), consumer, []
        self._sent = 0
        self.flags = ["--topic", self.topic, "--brokers", connection.brokers]
        self.flags += ["--prefix", connection.prefix]

    def send(self, events, partitions=3):
        """Deal the events over the partitions, of which the last usually stays empty."""
        for event in events:
            value = json.dumps(event) if isinstance(event, dict) else event
            self._producer.produce(self.topic, value, partition=self._sent % partitions)
            self._sent += 1
        assert self._producer.flush(60) == 0

    def records(self):
        """All that are committed so far."""
        while messages := self._consumer.consume(10_000, 0):
            self._records += [wire.decode_record(m.value()) for m in messages if not m.error()]
        return self._records


@pytest.fixture
def tracker(brokers, prefix):
    connection = Connection(brokers, prefix)
    with closing(connection.consumer()) as consumer:
        yield Tracker(connection, consumer)


@pytest.fixture
def bridge(tracker):
    """`bridge(*flags)` starts `foretree bridge` on the tracker's topic."""
    with ExitStack() as processes:
        yield lambda *flags: processes.enter_context(Process("bridge", *tracker.flags, *flags))
