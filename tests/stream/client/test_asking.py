"""The clients on real Kafka, with the test in the service's place, so that it can misbehave."""

import asyncio
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewTopic

from foretree import InputError
from foretree_stream import AsyncClient, Client, KafkaUnavailable, ReplyTimeout, RequestFailed
from foretree_stream.log.kafka import Connection, ensure_topics, take
from foretree_stream.protocol import wire
from tests.support import free_port, wait_for


class Counterpart:
    def __init__(self, connection):
        self.topics = topics = connection.topics
        ensure_topics(connection, [topics.sessions, topics.requests, topics.replies], 2)
        self._producer, self._consumer = connection.producer(), connection.consumer()
        read = topics.sessions, topics.requests
        self._consumer.assign([TopicPartition(name, n, 0) for name in read for n in range(2)])

    def receive(self, count):
        messages = []
        wait_for(lambda: messages.extend(take(self._consumer, 1000, 1)) or len(messages) >= count)
        return messages

    def reply(self, message, value):
        partition = int.from_bytes(dict(message.headers())[wire.REPLY_PARTITION], "big")
        self._producer.produce(self.topics.replies, value, partition=partition)

    def echo(self, message):
        request = wire.decode_request(message.value())
        scored = [wire.Scored(item, 0.5) for item in request.items]
        self.reply(message, wire.encode(wire.Reply(request.id, scored, "popular", partial=True)))

    def close(self):
        self._consumer.close()


@pytest.fixture
def other(brokers, prefix):
    with closing(Counterpart(Connection(brokers, prefix))) as counterpart:
        yield counterpart


@pytest.fixture
def client(brokers, prefix):
    with Client(brokers, prefix, timeout=120) as client:
        yield client


@pytest.fixture
def background():
    with ThreadPoolExecutor(1) as pool:
        yield pool.submit


def test_replies_find_their_requests_despite_disorder_repeats_and_litter(background, other, client):
    asked = background(client.predict_many, [[number] for number in range(50)])
    for message in reversed(other.receive(50)):
        other.reply(message, b"\xc1 not a reply")
        other.reply(message, wire.encode(wire.Reply("of-another-client", [], "none")))
        other.echo(message)
        other.echo(message)
    answers = asked.result()
    assert answers == [[(str(number), 0.5)] for number in range(50)]
    assert (answers[0].source, answers[0].partial, answers[0][0].item) == ("popular", True, "0")


def test_every_argument_reaches_the_request(background, other, client):
    background(client.predict, np.array([7]), 3, {"x"}, ["y"], True, session="s", visitor=9)
    request = wire.decode_request(other.receive(1)[0].value())
    expected = wire.Request(request.id, ["7"], 3, ["x"], ["y"], True, "s", 9)
    assert wire.encode(request) == wire.encode(expected)


def test_an_error_reply_is_raised_with_its_code(background, other, client):
    asked = background(client.predict, ["a"])
    (message,) = other.receive(1)
    failure = wire.Failure(wire.request_id(message.value()), wire.Problem("stale", "too late"))
    other.reply(message, wire.encode(failure))
    with pytest.raises(RequestFailed, match="too late") as raised:
        asked.result()
    assert raised.value.code == "stale"


def test_silence_is_a_timeout_that_names_the_prefix(other, brokers, prefix):
    with Client(brokers, prefix, timeout=0.3) as client, pytest.raises(ReplyTimeout, match=prefix):
        client.predict(["a"])


def test_asking_where_no_service_ever_ran_says_so(client):
    with pytest.raises(KafkaUnavailable, match="start `foretree serve`"):
        client.predict(["a"])


@pytest.mark.parametrize("user", [False, True])
def test_erasing_where_no_service_ever_ran_is_an_error(client, user):
    with pytest.raises(InputError, match="there is no topic"):
        client.forget("ann", user=user)


def test_closing_ends_the_calls_that_wait_and_refuses_new_ones(background, other, client):
    asked = background(client.predict, ["a"])
    other.receive(1)
    client.close()
    with pytest.raises(KafkaUnavailable, match="closed"):
        asked.result()
    with pytest.raises(KafkaUnavailable, match="closed"):
        client.learn(["a"])


def test_what_the_broker_refuses_is_an_error_not_a_silent_loss(brokers, prefix, client):
    connection = Connection(brokers, prefix)
    tiny = [
        NewTopic(name, 1, config={"max.message.bytes": "200"}) for name in connection.topics[:3]
    ]
    for creation in connection.admin.create_topics(tiny).values():
        creation.result()
    wait_for(lambda: all(connection.partitions(topic.topic) for topic in tiny))
    for call in client.learn, client.predict, lambda items: client.learn_many([items]):
        with pytest.raises(KafkaUnavailable, match=r"did not take.*too large"):
            call(["x" * 500])


@pytest.mark.slow
def test_many_calls_to_an_unreachable_broker_share_one_wait():
    async def call_together():
        async with AsyncClient(f"127.0.0.1:{free_port()}") as client:
            calls = [call(["a"]) for call in (client.learn, client.predict) for _ in range(200)]
            return await asyncio.wait_for(asyncio.gather(*calls, return_exceptions=True), 300)

    for error in asyncio.run(call_together()):
        assert isinstance(error, KafkaUnavailable) and "cannot reach Kafka" in str(error)


@pytest.mark.parametrize(
    ("method", "arguments", "complaint"),
    [
        ("learn", {"items": "home"}, "must be a list of items"),
        ("learn", {"items": []}, "at least one item"),
        ("learn", {"items": ["a"], "time": time.time() * 1000}, "time"),
        ("predict", {"items": [None]}, "string or an integer"),
        ("predict", {"items": ["a"], "k": 0}, "`k`"),
        ("predict", {"items": ["a"], "exclude": "ab"}, "exclude must be a list"),
        ("forget", {"visitor": ""}, "characters"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_arguments_are_refused_before_anything_connects(method, arguments, complaint):
    with pytest.raises(InputError, match=complaint):
        getattr(Client(f"127.0.0.1:{free_port()}"), method)(**arguments)


def test_a_list_of_brokers_is_refused_with_the_way_to_write_it():
    with pytest.raises(InputError, match="'a:9092,b:9092'"):
        Client(["a:9092", "b:9092"])


def test_a_request_too_large_for_kafka_is_the_callers_mistake(other, brokers, prefix):
    with Client(brokers, prefix) as client, pytest.raises(InputError, match="1,000,000 bytes"):
        client.predict(["a" * 2_000] * 600)


def test_a_script_needs_no_numba_and_ends_cleanly_without_close(other, brokers, prefix):
    script = f"""if True:
        import sys, foretree_stream
        client = foretree_stream.Client({brokers!r}, {prefix!r}, timeout=0.1)
        client.learn(["a", "b"])
        try:
            client.predict(["a"])
        except TimeoutError:
            print("numba" in sys.modules)
    """
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "False\n"), result.stderr


def test_a_client_that_was_used_before_a_fork_works_in_both_processes(other, brokers, prefix):
    script = f"""if True:
        import os, signal, foretree_stream
        client = foretree_stream.Client({brokers!r}, {prefix!r})
        client.learn(["before"])
        child = os.fork()
        signal.alarm(60)  # A hang must not outlive the test.
        client.learn(["after"])
        assert not child or os.wait() == (child, 0)
    """
    subprocess.run([sys.executable, "-c", script], check=True)
    assert len(other.receive(3)) == 3
