import json
import subprocess
import time

import msgpack
import pytest
from confluent_kafka import Consumer, KafkaError, KafkaException

from foretree_stream.log.kafka import Connection, ensure_topics
from foretree_stream.protocol import wire
from foretree_stream.service import Service
from foretree_stream.settings import Settings
from tests.stream.service.topics import read, wait_until_holding, write
from tests.support import needs, wait_for

SESSIONS = [["home", "shoes", "cart"]] * 3


def replies_by_id(connection, count):
    messages = read(connection, connection.topics.replies, count)
    return {wire.decode_reply(message.value()).id: message for message in messages}


def test_replies_use_their_requests_encoding_and_bad_requests_stop_nothing(
    start, connection, client
):
    service = start()
    client.learn_many(SESSIONS)
    wait_until_holding(service, SESSIONS)
    good = {"items": ["home"], "k": 1, "unknown": [1]}
    requests = b"\xff", {"id": "k", "items": [], "k": 0}, {"id": "json", **good}
    write(connection, connection.topics.requests, *requests, msgpack.packb({"id": 7, **good}))

    replies = {id: message.value() for id, message in replies_by_id(connection, 4).items()}
    assert json.loads(replies[None])["error"]["code"] == "malformed"
    assert json.loads(replies["k"])["error"]["code"] == "invalid"
    for reply in json.loads(replies["json"]), msgpack.unpackb(replies[7]):
        assert reply.keys() == {"id", "predictions", "source"}
        assert (reply["source"], reply["predictions"][0]["item"]) == ("model", "shoes")
    assert len(read(connection, connection.topics.rejected, 2)) == 2


def test_springs_headers_route_a_reply_but_only_to_a_replies_topic(start, connection):
    start()
    topics, own = connection.topics, f"{connection.topics.replies}.shop"
    ensure_topics(connection, [own], partitions=3)
    for id, topic in ("nowhere", f"{own}.missing"), ("away", topics.sessions), ("home", own):
        route = {wire.REPLY_TOPIC: topic, wire.REPLY_PARTITION: (2).to_bytes(4, "big")}
        headers = {**route, wire.CORRELATION_ID: b"\x00\xff"}
        write(connection, topics.requests, {"id": id, "items": []}, headers=headers)

    (routed,) = read(connection, own, 1)
    assert (routed.partition(), routed.headers()) == (2, [(wire.CORRELATION_ID, b"\x00\xff")])
    refused = replies_by_id(connection, 1)["away"]
    assert topics.replies in json.loads(refused.value())["error"]["message"]
    assert refused.headers() == routed.headers()


def test_a_header_whose_name_is_not_utf8_gets_an_error_and_stops_nothing(start, connection, client):
    start()
    # Plain requests come first, so that the interpreter has optimised the reading of headers.
    write(connection, connection.topics.requests, *[{"items": []}] * 300)
    read(connection, connection.topics.replies, 300)
    kcat = needs("kcat"), "-P", "-b", connection.brokers, "-t", connection.topics.requests
    subprocess.run([*kcat, "-H", b"\xff=1"], input=b'{"id": 1, "items": []}', check=True)
    assert b"not UTF-8" in replies_by_id(connection, 301)[1].value()
    assert client.predict([]).source == "none"


def test_requests_that_expired_while_it_was_down_are_skipped(start, connection):
    topic, long_ago = connection.topics.requests, int(time.time() - 3_000) * 1000
    ensure_topics(connection, [topic], partitions=1)
    write(connection, topic, *[{"id": "stale", "items": []}] * 100, timestamp=long_ago)
    write(connection, topic, {"id": "fresh", "items": []})
    write(connection, topic, {"id": "late", "items": []}, timestamp=long_ago)
    start(request_ttl=2_000)

    replies = replies_by_id(connection, 2)
    assert replies.keys() == {"fresh", "late"}
    assert wire.decode_reply(replies["late"].value()).error.code == "expired"


def test_requests_are_answered_after_an_assignment_that_found_no_leader(
    start, connection, client, monkeypatch
):
    refused, listed = [], []

    class Leaderless(Consumer):
        def get_watermark_offsets(self, partition, *arguments, **options):
            if partition.topic == connection.topics.requests and not refused:
                refused.append(self)
                raise KafkaException(KafkaError(KafkaError.NOT_LEADER_FOR_PARTITION))
            return super().get_watermark_offsets(partition, *arguments, **options)

        def list_topics(self, *arguments):
            listed.append(self)
            return super().list_topics(*arguments)

    ensure_topics(connection, [connection.topics.requests], partitions=1)
    monkeypatch.setattr("foretree_stream.log.kafka.connection.Consumer", Leaderless)
    start()
    assert client.predict([]).source == "none"
    assert refused[0] not in listed, "in a rebalance callback, that can abort the process"


def test_a_reply_too_large_for_kafka_becomes_an_error(start, connection, client):
    service = start(model={"min_visitors": 1})
    sessions = [[f"{n:02000}"] for n in range(600)]
    client.learn_many(sessions)
    wait_until_holding(service, sessions)
    write(connection, connection.topics.requests, {"id": 1, "items": [], "k": 1000})
    assert wire.decode_reply(replies_by_id(connection, 1)[1].value()).error.code == "too_large"


@pytest.mark.parametrize("split", [False, True], ids=["replica", "split"])
def test_an_eager_assignment_strategy_among_the_settings_is_overruled(
    brokers, prefix, state, client, split
):
    eager = Connection(brokers, prefix, {"partition.assignment.strategy": "range"})
    with Service(eager, Settings(state, partitions=1, split=split)) as service:
        service.wait_until_ready()
        assert client.predict([]).source == "none"


def test_a_request_that_the_engine_fails_on_gets_an_error_and_its_neighbours_answers(
    start, connection, monkeypatch
):
    service = start()
    answer = service.engine.answer

    def failing(requests, *options):
        assert all(request.id != "unlucky" for request in requests)
        return answer(requests, *options)

    monkeypatch.setattr(service.engine, "answer", failing)
    requests = ({"id": id, "items": []} for id in ("before", "unlucky", "after"))
    write(connection, connection.topics.requests, *requests)
    replies = {id: json.loads(each.value()) for id, each in replies_by_id(connection, 3).items()}
    assert replies["unlucky"]["error"]["code"] == "internal"
    assert replies["before"]["source"] == replies["after"]["source"] == "none"


def test_a_request_may_ask_for_a_shelf_a_ranking_or_a_history(start, connection, client):
    service = start()
    client.learn(["home", "shoes"], visitor="ann")
    client.set_items([{"item": "tent", "price": 199}, {"item": "peg", "price": 2}])
    wait_until_holding(service, [["home", "shoes"]])
    wait_for(lambda: len(service.model.catalogue) == 2)
    requests = [
        {"id": "shelf", "shelf": "trending", "where": {"price": {"lt": 50}}},
        {"id": "bad shelf", "where": {"colour": "red"}},
        {"id": "ranking", "candidates": ["peg", "tent"]},
        {"id": "history", "history": True, "visitor": "ann"},
    ]
    write(connection, connection.topics.requests, *requests)
    replies = {id: json.loads(each.value()) for id, each in replies_by_id(connection, 4).items()}
    assert [each["item"] for each in replies["shelf"]["predictions"]] == ["peg"]
    assert "colour" in replies["bad shelf"]["error"]["message"]
    assert {each["item"] for each in replies["ranking"]["predictions"]} == {"peg", "tent"}
    assert replies["history"]["sessions"][0]["items"] == ["home", "shoes"]
