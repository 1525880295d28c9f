import time

import pytest
from confluent_kafka import Message, TopicPartition
from prometheus_client import CollectorRegistry

from foretree.records import Record
from foretree.scorers.queries import Prediction
from foretree_stream.log.kafka import Connection, ensure_topics
from foretree_stream.protocol import outcomes
from foretree_stream.protocol.outcomes import PATIENCE, Clicked, Served
from foretree_stream.telemetry import sampler as sampling
from foretree_stream.telemetry.sampler import Sampler
from tests.support import free_port, wait_for

OFFER = [Prediction("secret-page", 0.5)]


@pytest.fixture
def connection(brokers, prefix):
    connection = Connection(brokers, prefix)
    ensure_topics(connection, [connection.topics.outcomes], partitions=1)
    return connection


def stamped(seconds):
    return Message(timestamp=(1, int(seconds * 1000)))


def copies(connection, sampler):
    """All that the sampler sent, known to be complete by a last record that follows it."""
    sampler._producer.produce(sampler.topic, b"end")
    consumer, messages = connection.consumer(), []
    consumer.assign([TopicPartition(sampler.topic, 0, 0)])

    def has_ended():
        messages.extend(consumer.consume(10_000, 0.05))
        return messages and messages[-1].value() == b"end"

    wait_for(has_ended)
    consumer.close()
    sampler.close()
    return [(message.key(), message.value()) for message in messages[:-1]]


def test_a_share_of_visitors_is_copied_whole_and_only_as_hashes(connection):
    sampler, now = Sampler(connection, 0.25, "blend", CollectorRegistry()), time.time()
    visitors = [f"secret-{number}" for number in range(1000)]
    for visitor in visitors:
        sampler.served(visitor, ["secret-home"], OFFER, "model", now)
    records = [Record(["secret-page"], session="s", visitor=visitor) for visitor in visitors]
    sampler.clicked(records, [stamped(now + 1)] * len(records))

    sent = copies(connection, sampler)
    assert not any(b"secret" in key + value for key, value in sent)
    decoded = [(key, outcomes.decode(value)) for key, value in sent]
    offered = {key: each.items[0] for key, each in decoded if isinstance(each, Served)}
    assert offered == {key: each.first for key, each in decoded if isinstance(each, Clicked)}
    assert 200 < len(offered) < 300
    assert len(set(offered.values())) == len(offered), "an item's hash differs by visitor"


def test_old_clicks_erasures_and_nameless_sessions_are_not_copied(connection):
    sampler, now = Sampler(connection, 1, "blend", CollectorRegistry()), time.time()
    records = [Record(["a"], visitor="old"), Record(forget="v"), Record(["a"]), Record([7], 42)]
    sampler.clicked(records, [stamped(now - PATIENCE - 1), *[stamped(now)] * 3])
    sampler.served(None, ["a"], OFFER, "model", now)
    sampler.served("42", ["7"], OFFER, "popular", now)

    (key, click), (same_key, reply) = copies(connection, sampler)
    assert key == same_key
    assert outcomes.decode(click).last == outcomes.decode(reply).after
    assert outcomes.decode(reply).confidence is None


def test_with_kafka_away_copies_are_dropped_and_counted(monkeypatch):
    monkeypatch.setitem(sampling.PRODUCER_CONFIG, "queue.buffering.max.messages", 10)
    registry = CollectorRegistry()
    sampler = Sampler(Connection(f"127.0.0.1:{free_port()}"), 1, "blend", registry)
    for visitor in range(25):
        sampler.served(visitor, ["a"], OFFER, "model", time.time())
    assert registry.get_sample_value("foretree_outcomes_dropped_total") == 15
    sampler.close()
