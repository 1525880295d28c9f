import logging

import pytest
from aiokafka.partitioner import murmur2

from foretree import InputError
from foretree.records import Record
from foretree_stream.log.kafka import Connection, KafkaUnavailable, Sender, ensure_topics
from foretree_stream.log.kafka import connection as module
from foretree_stream.protocol import wire
from tests.stream.service.topics import read
from tests.support import free_port, wait_for


def test_an_unreachable_broker_is_named_with_the_cause(monkeypatch):
    monkeypatch.setattr(module, "TIMEOUT_SECONDS", 2)
    address = f"127.0.0.1:{free_port()}"
    with pytest.raises(KafkaUnavailable, match=f"cannot reach Kafka at {address}: .*refused"):
        Connection(address).check()


def test_a_wrong_setting_is_named(brokers):
    with pytest.raises(InputError, match=r"sasl\.pasword"):
        Connection(brokers, settings={"sasl.pasword": "x"}).check()


def test_no_log_line_or_error_shows_a_secret(brokers, caplog):
    caplog.set_level(logging.DEBUG)
    # A secret that librdkafka is sure to print, since it is also the client's name.
    settings = {"sasl.password": "hunter2", "client.id": "hunter2", "debug": "all"}
    connection = Connection(brokers, settings=settings)
    producer = connection.producer()
    wait_for(lambda: producer.poll(0.1) is None or "[redacted]" in caplog.text)
    with pytest.raises(InputError, match="redacted") as refusal:
        Connection(brokers, settings={**settings, "security.protocol": "hunter2"}).producer()
    assert "hunter2" not in f"{caplog.text} {connection} {refusal.value}"


def test_keys_fall_where_javas_do_and_a_forget_everywhere(brokers, prefix):
    connection = Connection(brokers, prefix)
    topic = connection.topics.sessions
    assert ensure_topics(connection, [topic], 5) == ensure_topics(connection, [topic]) == {topic: 5}
    sender = Sender(connection)
    clicks = [Record(["a"], session="s", visitor=number) for number in range(20)]
    sender.append([*clicks, Record(forget="ann")]).result(60)
    sender.close()

    placed = [(wire.decode_record(m.value()), m.partition()) for m in read(connection, topic, 25)]
    assert sorted(partition for record, partition in placed if record.forget) == list(range(5))
    assert {record.visitor: partition for record, partition in placed if record.items} == {
        number: (murmur2(str(number).encode()) & 0x7FFFFFFF) % 5 for number in range(20)
    }
