import pytest
from confluent_kafka.admin import NewTopic

from foretree import InputError, Model
from foretree_stream import Client
from foretree_stream.catalogue import Catalogue, entry
from foretree_stream.log.kafka import Connection, KafkaUnavailable
from foretree_stream.protocol import wire
from tests.stream.http.sites import running, teach
from tests.support import foretree, wait_for


def offered(service):
    """By the model, by the fallback, and as an echo of the request."""
    requests = [wire.Request(items=trail) for trail in (["tea"], [], ["pot", "unknown"])]
    return {each.item for reply in service.answer(requests) for each in reply.predictions}


def test_an_unavailable_item_leaves_every_answer_and_can_come_back(brokers, prefix, tmp_path):
    where = "--brokers", brokers, "--prefix", prefix
    with running(brokers, prefix, tmp_path) as service:
        teach(service, ["tea", "pot"], ["tea", "cup"], times=5)
        assert "pot" in offered(service)
        foretree("catalogue", "unavailable", "pot", *where)
        wait_for(lambda: "pot" not in offered(service))
        assert "cup" in offered(service)
        foretree("catalogue", "available", "pot", *where)
        wait_for(lambda: "pot" in offered(service))


def test_the_catalogue_holds_from_the_first_answer_after_a_restart(brokers, prefix, tmp_path):
    with running(brokers, prefix, tmp_path) as service:
        teach(service, ["tea", "pot"], ["tea", "cup"], times=5)
    with Client(brokers, prefix, timeout=120) as client:
        client.set_available([*range(100_000), "pot"], False)
    with running(brokers, prefix, tmp_path, wait=False) as service:
        wait_for(service.warm.is_set, interval=0.001)
        assert "pot" not in offered(service)
        wait_for(lambda: "cup" in offered(service))


def test_a_bad_entry_is_logged_and_stops_nothing(brokers, prefix, tmp_path, caplog):
    gone = b'{"available": false}'
    entries = [
        (b"cup", b"false"),
        (b"cup", b'{"available": "no"}'),
        (b"\xff", gone),
        (b"pot", gone),
    ]
    with running(brokers, prefix, tmp_path) as service:
        teach(service, ["tea", "pot"], ["tea", "cup"], times=5)
        producer = service.connection.producer()
        for key, value in entries:
            producer.produce(service.connection.topics.catalogue, value, key)
        producer.flush()
        wait_for(lambda: "pot" not in offered(service))
        assert "cup" in offered(service)
    skipped = [line for line in caplog.records if line.message == "catalogue entry skipped"]
    assert len({(line.topic, line.partition, line.offset) for line in skipped}) == 3


def test_a_topic_whose_entries_would_expire_is_refused(brokers, prefix):
    connection = Connection(brokers, prefix)
    topic = connection.topics.catalogue
    connection.admin.create_topics([NewTopic(topic, 1)])[topic].result()
    wait_for(lambda: connection.partitions(topic))
    with pytest.raises(KafkaUnavailable, match="compact"):
        Catalogue(connection, Model())


def test_the_command_refuses_a_prefix_that_no_service_uses(brokers, prefix):
    where = "--brokers", brokers, "--prefix", prefix
    assert "no topic" in foretree("catalogue", "unavailable", "pot", *where, check=False).stderr


def test_an_item_that_is_not_unicode_is_named():
    with pytest.raises(InputError, match=r"caf.* is not valid Unicode"):
        entry("caf\udce9", False)
