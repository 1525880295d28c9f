"""The same requests get the same replies, whichever way they take and wherever the shards are."""

import random
import time
from contextlib import ExitStack, closing

import msgspec

from foretree import Model
from foretree.answering.requests import Boost, Request
from foretree.records import Record
from foretree_stream.client.http import HttpTransport
from foretree_stream.client.kafka import KafkaTransport
from foretree_stream.protocol import wire
from tests.stream.http.calls import call
from tests.stream.http.sites import TOKEN, running
from tests.support import unique_prefix, wait_for
from tests.support.services import caught_up

OPTIONS = {"frozen": True, "min_visitors": 3}
ITEMS = [
    {"item": f"i{n}", "category": f"c{n % 3}/d{n % 6}", "price": n, "group": f"g{n // 2}"}
    | {"available": n != 4, "_margin": n % 5}
    for n in range(40)
]
PUBLIC = [
    Request(items=["i1"]),
    Request(items=["i1", "i3", "i2"], k=30),
    Request(items=["i1"], exclude=["i2", "i3"], exclude_seen=True),
    Request(items=["i1"], only=["i4", "i5", "secret"]),
    Request(items=["secret"]),
    Request(items=["never seen"]),
    Request(items=[]),
    *(Request(items=["i2"], shelf=shelf) for shelf in ("next", "together", "personal", "trending")),
    Request(items=["i1"], where={"category": "c1", "price": {"lt": 30}}, distinct="group"),
    Request(items=["i1"], pin=["i39"], boost=[Boost({"category": "c2"}, 4)]),
    Request(items=["i39"], where={"category": {"same": True}}),
    Request(items=["i1"], candidates=["i30", "i2", "new", "i3"]),
]
TRUSTED = [
    Request(items=["i5"], visitor="ann", session="today"),
    Request(visitor="ann", shelf="personal"),
    Request(items=["i1"], visitor="ann", shelf="together", where={"purchased": False}),
    Request(items=["i1"], where={"_margin": {"ge": 3}}),
    Request(visitor="ann", candidates=["i30", "i9", "i7"]),
    Request(visitor="ann", history=True),
]
REQUESTS = PUBLIC + TRUSTED


def visits():
    """A minute apart, so that every log and every shard gives them the same order."""
    dice, start = random.Random(0), int(time.time()) - 86_400
    walks = [
        [f"i{first + dice.randrange(6)}" for _ in range(dice.randint(1, 6))]
        for first in (int(dice.paretovariate(0.7)) % 25 for _ in range(600))
    ]
    actions = dice.choices(["view", "cart", "purchase"], [6, 1, 2], k=len(walks))
    records = [Record(w, "s", f"v{n}", action=a) for n, (w, a) in enumerate(zip(walks, actions))]
    records.append(Record(["i7", "i8"], "earlier", "ann", action="purchase"))
    records.append(Record(["i1", "secret", "i9"], "today", "ann"))
    for number, record in enumerate(records):
        record.time = start + 60 * number
    return records


def plain(replies):
    """Without the ids, which a Kafka client sets for itself."""
    return [{k: v for k, v in each.items() if k != "id"} for each in msgspec.to_builtins(replies)]


def from_engine(engine, requests, trusted=True):
    return plain(list(map(wire.reply_to, requests, engine.answer(requests, trusted))))


def one_by_one(listener, requests, **headers):
    bodies = (wire.encode(each, as_json=True) for each in requests)
    return plain([call(listener, "/v1/predict", body, **headers).json for body in bodies])


def through(transport):
    with closing(transport):
        return plain(transport.ask(list(map(msgspec.structs.replace, REQUESTS))).result(120))


def assert_same_replies(reference, service):
    """Every way to the service gives the owner, and strangers, what the reference engine does."""
    expected, public = from_engine(reference, REQUESTS), service.listeners.public
    assert all(reply["predictions"] or reply["sessions"] for reply in expected)
    ways = {
        "engine": from_engine(service.engine, REQUESTS),
        "HTTP": one_by_one(public, REQUESTS, authorization=f"Bearer {TOKEN}"),
        "URL": through(HttpTransport(service.listeners.admin.url, TOKEN, 120)),
    }
    if service.connection:
        ways["Kafka"] = through(KafkaTransport(service.connection, 120))
    for way, replies in ways.items():
        for request, reply, wanted in zip(REQUESTS, replies, expected, strict=True):
            assert reply == wanted, (way, request)
    for_strangers = from_engine(reference, PUBLIC, trusted=False)
    assert one_by_one(public, PUBLIC) == for_strangers != expected[: len(PUBLIC)]


def test_the_engine_kafka_http_standalone_and_split_give_the_same_replies(brokers, tmp_path):
    """Scores depend on the number of shards, so services are compared with one, and with four."""

    def start(name, brokers, partitions=1, processes=1):
        prefix = brokers and stack.enter_context(unique_prefix(brokers))
        settings = {"partitions": partitions, "split": processes > 1, "vote_deadline": 60}
        services = [
            stack.enter_context(
                running(brokers, prefix, tmp_path / name, model=OPTIONS, **settings)
            )
            for _ in range(processes)
        ]
        services[0].log.set_items(ITEMS).result(60)
        services[0].log.append(records).result(60)
        wait_for(lambda: all(len(each.shards()) == partitions // processes for each in services))
        wait_for(lambda: sum(len(caught_up(each)) for each in services) == len(records))
        wait_for(lambda: all(len(each.model.catalogue) == len(ITEMS) for each in services))
        wait_for(lambda: not any(each.answer(PUBLIC[:1])[0].partial for each in services))
        return services[0]

    records, model = visits(), Model(**OPTIONS)
    model.set_items(ITEMS)
    for each in records:
        model.add(each.items, each.session, each.visitor, each.time, action=each.action)
    with ExitStack() as stack:
        assert_same_replies(model.engine, start("standalone", None))
        assert_same_replies(model.engine, start("one", brokers))
        replica = start("four", brokers, partitions=4)
        assert_same_replies(replica.engine, replica)
        assert_same_replies(replica.engine, start("split", brokers, partitions=4, processes=2))
