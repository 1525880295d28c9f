import json
import time

import pytest
from confluent_kafka.admin import NewPartitions, NewTopic

from foretree import ForetreeError
from foretree.records import Record, fingerprint
from foretree_stream import Client
from foretree_stream.log import LogUnavailable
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


def test_erasing_an_account_reaches_what_its_visitor_left_in_another_partition(start, connection):
    service, topic = start(partitions=2), connection.topics.sessions
    write(connection, topic, {"items": ["signed out"], "visitor": "laptop"}, partition=0)
    wait_until_holding(service, [["signed out"]])
    service.stop()
    # The service meets the link and the erasure in one batch.
    erasure = {"forget": "ann", "user": "ann"}
    link = {"items": ["signed in"], "visitor": "laptop", "user": "ann"}
    write(connection, topic, link, erasure, {"items": ["home"]}, partition=1)
    write(connection, topic, erasure, partition=0)
    wait_until_holding(start(), [["home"]])


def test_an_erasure_that_another_replica_passes_on_late_spares_a_visitor_who_came_back(start):
    service, now = start(), time.time()
    passed_on = Record(forget=fingerprint("laptop"), by_hash=True, time=now - 1)
    before, after = (Record([f"{n}"], visitor="laptop", time=now - n) for n in (2, 0))
    service.send([before, passed_on, after, passed_on, Record(["home"])]).result(60)
    wait_until_holding(service, [["0"], ["home"]])


def test_an_erasure_that_cannot_be_passed_on_is_tried_again_after_a_restart(start, connection):
    def refuse(_records):
        refusals.append(LogUnavailable("Kafka did not take a record"))
        raise refusals[-1]

    service, topic, refusals = start(partitions=2), connection.topics.sessions, []
    write(connection, topic, {"items": ["a"], "visitor": "laptop"}, partition=0)
    write(connection, topic, {"items": ["b"], "visitor": "laptop", "user": "ann"}, partition=1)
    wait_until_holding(service, [["a"], ["b"]])
    send, service.log.append = service.log.append, refuse
    send([Record(forget="ann", user="ann")]).result(60)
    wait_for(lambda: len(refusals) > 1)
    service.stop()
    wait_until_holding(start(), [])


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
