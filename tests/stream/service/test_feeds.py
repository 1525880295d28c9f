"""A log that no longer matches its shard."""

import time

import pytest
from confluent_kafka import TopicPartition

from foretree import Model
from foretree_stream.halts import Halt, Halts
from foretree_stream.log.kafka import Connection, embedded_broker, ensure_topics
from foretree_stream.service import Service
from foretree_stream.settings import Settings
from tests.stream.service.topics import wait_until_holding, write
from tests.support import foretree, wait_for

OLD = [["a", "b"]] * 3


def teach(connection, *items):
    write(connection, connection.topics.sessions, *({"items": [item]} for item in items))


def expire(connection, before):
    cut = TopicPartition(connection.topics.sessions, 0, before)
    for deletion in connection.admin.delete_records([cut]).values():
        deletion.result()


def taught(start, client):
    service = start()
    client.learn_many(OLD)
    wait_until_holding(service, OLD)
    return service


def test_expired_offsets_halt_learning_but_not_answers_until_resume(
    start, client, connection, state
):
    taught(start, client).stop()
    teach(connection, "lost", "lost", "kept")
    expire(connection, before=5)

    service = start()
    shard = service.shards()["p0"]
    assert shard.phase == "halted"
    assert "offsets 3 to 4 expired" in shard.problem and "foretree resume" in shard.problem
    assert client.predict(["a"], k=1)[0].item == "b"
    assert service.model.sessions() == OLD

    service.stop()
    assert "p0" in foretree("resume", "--state", state).stdout
    service = start()
    assert service.model.sessions() == [*OLD, ["kept"]]
    assert service.shards()["p0"].phase == "live"
    assert "no shard" in foretree("resume", "--state", state, check=False).stderr


def test_offsets_that_expire_under_a_paused_service_halt_it(serve, connection):
    server = serve("--partitions", 1)
    server.pause()
    teach(connection, *["long" * 500] * 2_000)  # More than a fetch that is under way can get.
    expire(connection, before=1_500)
    server.resume()
    server.wait_for(lambda: server.metric("foretree_halted"))
    assert "is no longer in the log" in server.output
    assert server.get("/readyz")


def test_a_topic_made_again_under_a_running_service_is_not_read_on(
    start, client, connection, state
):
    service, topic = taught(start, client), connection.topics.sessions
    connection.admin.delete_topics([topic])[topic].result()
    wait_for(lambda: not connection.partitions(topic))
    ensure_topics(connection, [topic], partitions=1)
    teach(connection, *"vwxyz")

    assert "made again" in wait_for(lambda: service.shards()["p0"].problem)
    assert service.model.sessions() == OLD
    foretree("resume", "--state", state)
    wait_until_holding(service, OLD + [[item] for item in "vwxyz"])


def test_a_wrong_cluster_with_fewer_partitions_does_the_shards_no_harm(start, connection, state):
    first = start(partitions=6)
    write(connection, connection.topics.sessions, {"items": ["old"]}, partition=5)
    wait_until_holding(first, [["old"]])
    first.stop()
    with embedded_broker() as brokers, Service(Connection(brokers), Settings(state)) as astray:
        assert "another cluster" in astray.wait_until_ready().shards()["p0"].problem
        assert astray.model.sessions() == [["old"]]
    write(connection, connection.topics.sessions, {"items": ["new"]}, partition=5)
    assert start().model.sessions() == [["old"], ["new"]]


def test_resuming_at_the_newest_record_passes_over_a_copied_log(start, client, connection, state):
    taught(start, client).stop()
    with embedded_broker() as brokers, Service(Connection(brokers), Settings(state)) as service:
        topic = service.wait_until_ready().connection.topics.sessions
        write(service.connection, topic, {"items": ["copy"]}, partition=0)
        foretree("resume", "--state", state, "--at", "newest")
        wait_for(lambda: service.shards()["p0"].phase == "live")
        write(service.connection, topic, {"items": ["new"]}, partition=0)
        wait_until_holding(service, [*OLD, ["new"]])


@pytest.mark.parametrize("at", ["oldest", "newest"])
@pytest.mark.parametrize("is_running", [True, False], ids=["running", "stopped"])
def test_a_forget_that_comes_while_a_shard_is_halted_erases(
    start, client, connection, state, at, is_running
):
    trained = Model()
    trained.add(["trained"], visitor="ann")
    trained.save(state)
    service = start()
    client.learn(["private"], visitor="ann")
    wait_until_holding(service, [["trained"], ["private"]])
    service.stop()
    teach(connection, "lost", "kept")
    expire(connection, before=2)
    service = start()
    assert service.shards()["p0"].phase == "halted"

    if is_running:
        client.forget("ann")
        wait_until_holding(service, [])
    service.stop()
    if not is_running:
        client.forget("ann")
    foretree("resume", "--state", state, "--at", at)
    service = start()
    assert service.model.sessions() == ([["kept"]] if at == "oldest" else [])
    assert service.shards()["p0"].phase == "live"


def test_a_halted_shard_does_not_erase_again_a_visitor_who_came_back(start, client, state):
    service = start()
    client.forget("ann")
    client.learn(["back"], visitor="ann", time=time.time() + 1)
    wait_until_holding(service, [["back"]])
    service.stop()
    Halts(state).write("p0", Halt(service.model.store.shards["p0"].position.log, "cut short"))
    service = start()
    assert service.shards()["p0"].phase == "halted" and service.model.sessions() == [["back"]]
