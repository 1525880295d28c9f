"""Two replicas with a state directory each, or three split processes that share one."""

from contextlib import closing, suppress
from dataclasses import replace

from confluent_kafka import ConsumerGroupState, KafkaException, TopicPartition
from confluent_kafka.admin import OffsetSpec

from foretree_stream.client.kafka import KafkaTransport
from foretree_stream.log.kafka import Connection, ensure_topics
from foretree_stream.log.kafka.sender import ANY_PARTITION
from foretree_stream.protocol import wire
from tests.faults.cluster import SNAPSHOTS, Cluster
from tests.faults.forks import ForkedServer
from tests.faults.load import PATIENCE_SECONDS, REPLY_SECONDS, Load
from tests.support import unique_prefix

PARTITIONS = 6
QUICK_GROUPS = "-X", "session.timeout.ms=1500", "-X", "heartbeat.interval.ms=100"


class KafkaCluster(Cluster):
    def __init__(self, stack, broker, folder, seed, split):
        self.broker, self.split, self._folder = broker, split, folder
        prefix = stack.enter_context(unique_prefix(broker.address))
        self._connection = connection = Connection(broker.address, prefix)
        ensure_topics(connection, connection.topics[:3], PARTITIONS)
        # It is idempotent and never gives up, so the log gets each record once, whatever breaks.
        self._producer = connection.producer({"message.timeout.ms": 0})
        load = Load(KafkaTransport(connection, REPLY_SECONDS), self._write, PARTITIONS, seed)
        self.load = stack.enter_context(closing(load))
        states = ["shared"] * 3 if split else ["first", "second"]
        flags = *SNAPSHOTS, *QUICK_GROUPS, *["--split"] * split
        self.servers = [stack.enter_context(self._serve(state, *flags)) for state in states]

    def group(self):
        """The group that shares out the work, or None while Kafka cannot say."""
        name = self._connection.group("trainers" if self.split else "responders")
        with suppress(KafkaException):
            answers = self._connection.admin.describe_consumer_groups([name], request_timeout=3)
            return answers[name].result()
        return None

    def wait_for_members(self, count):
        def is_stable():
            group = self.group()
            return (
                group and group.state == ConsumerGroupState.STABLE and len(group.members) == count
            )

        self.wait_for(is_stable, f"a group of {count}")

    def check(self):
        super().check()
        self.wait_for_members(len(self.servers))

    def restart_broker(self):
        self.broker.restart()
        # The old admin client may have been stranded.
        self._connection = replace(self._connection)

    def _write(self, records, partition):
        topic, errors = self._connection.topics.sessions, []
        chosen = ANY_PARTITION if partition is None else partition
        for record in records:
            value, key = wire.encode(record), wire.record_key(record)
            for place in range(PARTITIONS) if record.forget else [chosen]:
                self._producer.produce(topic, value, key, place, lambda e, _: errors.append(e))
        assert not self._producer.flush(PATIENCE_SECONDS) and not any(errors), errors

    def _serve(self, state, *flags):
        prefix = self._connection.prefix
        return ForkedServer(self.broker.address, prefix, self._folder / state, *flags)

    def _undisturbed_state(self):
        with self._serve("undisturbed") as server:
            assert server.wait_until_ready().stop() == 0
        return server.state

    def _ends(self):
        topic = self._connection.topics.sessions
        asked = {TopicPartition(topic, number): OffsetSpec.latest() for number in range(PARTITIONS)}
        with suppress(KafkaException):
            answers = self._connection.admin.list_offsets(asked, request_timeout=10)
            return {f"p{place.partition}": end.result().offset for place, end in answers.items()}
        return None
