import json
import time

import pytest
from confluent_kafka.admin import NewPartitions, NewTopic

from foretree import ForetreeError
from foretree.records import Record
from foretree_stream import Client
from foretree_stream.log.kafka import Connection, embedded_broker
from foretree_stream.protocol import wire
from foretree_stream.service import Service
from foretree_stream.settings import Settings
from tests.stream.service.topics import read, wait_until_holding, write
from tests.support import wait_for


def test_bad_records_are_reported_without_their_content_and_neighbours_learned(start, connection):
    service = start()
    bad = [None, b"private", {"items": "private"}, {"items": []}, {"items": ["private" * 300]}]
    write(connection, connection.topics.sessions, {"items": ["a"]}, *bad, {"items": [7]})

    wait_until_holding(service, [["a"], ["7"]])
    reports = [message.value() for message in read(connection, connection.topics.rejected, 5)]
    assert [json.loads(report)["offset"] for report in reports] == [1, 2, 3, 4, 5]
    assert not any(b"private" in report for report in reports)
    count = service.metrics.registry.get_sample_value
    assert count("foretree_records_rejected_total", {"reason": "invalid"}) == 3


def test_a_time_defaults_to_the_messages_own_timestamp(start, connection):
    service, long_ago = start(), int(time.time()) - 9_000
    write(connection, connection.topics.sessions, {"items": ["a"]}, timestamp=long_ago * 1000)
    wait_until_holding(service, [["a"]])
    assert list(service.model.store.export().times) == [long_ago]


def test_a_new_replica_that_replays_an_erasure_does_not_hold_the_visitor(start, client, state):
    start()
    client.learn(["diagnosis"], visitor="ann")
    client.learn(["home"], visitor="bob")
    client.forget("ann")
    assert start(state=state.with_name("replayed")).model.sessions() == [["home"]]


def test_a_burst_of_sessions_with_no_key_fills_the_shards_evenly(start, client):
    service = start(partitions=6)
    client.learn_many([["a"]] * 12_000)
    wait_until_holding(service, [["a"]] * 12_000)
    assert all(1_700 < shard.sessions < 2_300 for shard in service.model.stats().values())


def test_transactions_neither_hang_catch_up_nor_teach_what_was_aborted(start, connection, prefix):
    start().stop()
    producer = connection.producer({"transactional.id": prefix})
    producer.init_transactions()
    for item, end in ("kept", producer.commit_transaction), ("aborted", producer.abort_transaction):
        producer.begin_transaction()
        producer.produce(connection.topics.sessions, wire.encode({"items": [item]}))
        producer.flush()
        end()

    service = start()
    wait_for(lambda: service.shards()["p0"].offset == 4)
    assert service.model.sessions() == [["kept"]]


def test_an_added_partition_becomes_a_shard_that_forgets_reach(start, connection):
    service, topic = start(), connection.topics.sessions
    connection.admin.create_partitions([NewPartitions(topic, 2)])[topic].result()
    wait_for(lambda: "p1" in service.shards())
    write(connection, topic, {"items": ["a"], "visitor": "ann"}, partition=1)
    wait_for(lambda: service.model.stats()["p1"].sessions == 1)
    service.send([Record(forget="ann")]).result(60)
    wait_until_holding(service, [])


def test_a_compacted_sessions_topic_is_refused(start, connection):
    topic = NewTopic(connection.topics.sessions, 1, config={"cleanup.policy": "compact"})
    connection.admin.create_topics([topic])[topic.topic].result()
    wait_for(lambda: connection.partitions(topic.topic))
    with pytest.raises(ForetreeError, match="is compacted"):
        start()


def test_it_learns_and_answers_on_the_embedded_broker(state):
    with (
        embedded_broker() as brokers,
        Service(Connection(brokers), Settings(state)) as service,
        Client(brokers, timeout=60) as client,
    ):
        service.wait_until_ready()
        client.learn_many([["a", "b"]] * 3)
        wait_until_holding(service, [["a", "b"]] * 3)
        assert client.predict(["a"], k=1)[0].item == "b"
