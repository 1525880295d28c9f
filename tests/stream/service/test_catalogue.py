import random

import pytest
from confluent_kafka.admin import NewTopic

from foretree import InputError, Model
from foretree.answering.requests import Request
from foretree.records import Record
from foretree_stream import Client
from foretree_stream.log.kafka import KafkaUnavailable
from foretree_stream.protocol import catalogue
from foretree_stream.protocol.errors import RequestFailed
from foretree_stream.service import Service
from foretree_stream.settings import Settings
from tests.stream.service.conftest import on_both_logs
from tests.stream.service.topics import write
from tests.support import foretree, wait_for
from tests.support.services import caught_up

TOKEN = "a token for the tests"


def taught(service):
    service.send([Record(["tea", "pot"]), Record(["tea", "cup"])] * 5).result(60)
    caught_up(service)
    return service


def offered(service):
    """By the model, by the fallback, and as an echo of the request."""
    requests = [Request(items=trail) for trail in (["tea"], [], ["pot", "unknown"])]
    return {each.item for reply in service.answer(requests) for each in reply.predictions}


def described(service, item):
    return service.model.catalogue.describe([item])[0]


@on_both_logs
def test_an_unavailable_item_leaves_every_answer_and_can_come_back(start):
    service = taught(start())
    assert "pot" in offered(service)
    service.log.set_items([{"item": "pot", "available": False}]).result(60)
    wait_for(lambda: "pot" not in offered(service))
    assert "cup" in offered(service)
    service.log.set_items([{"item": "pot", "available": True}]).result(60)
    wait_for(lambda: "pot" in offered(service))


@on_both_logs
def test_an_update_changes_only_what_it_names_also_after_a_restart(start):
    service = start()
    updates = [{"price": 20, "brand": "Fern", "title": "Pot"}, {"price": 15}, {"title": None}]
    for update in updates:
        service.log.set_items([{"item": "pot", **update}]).result(60)
    expected = {"available": True, "price": 15, "brand": "Fern"}
    wait_for(lambda: described(service, "pot") == expected)
    service.stop()
    assert described(start(), "pot") == expected


@on_both_logs
def test_the_catalogue_holds_from_the_first_answer_after_a_restart(start, connection, state):
    service = taught(start())
    service.stopping.set()  # It follows the log no more, and can still write to it.
    gone = [{"item": item, "available": False} for item in [*range(30_000), "pot"]]
    service.log.set_items(gone).result(60)
    service.stop()
    with Service(connection, Settings(state)) as service:
        wait_for(service.warm.is_set, interval=0.001)
        assert offered(service) >= {"cup"} and "pot" not in offered(service)


@on_both_logs
def test_the_catalogue_is_saved_with_the_model_and_the_log_updates_a_saved_one(start, state):
    trained = Model().fit([["tea", "pot"]])
    trained.set_items([{"item": "pot", "price": 20, "brand": "Fern"}])
    trained.save(state)
    service = start(partitions=2)
    service.log.set_items([{"item": "pot", "price": 15}]).result(60)
    expected = {"available": True, "price": 15, "brand": "Fern"}
    wait_for(lambda: described(service, "pot") == expected)
    service.stop()
    assert Model.load(state).catalogue.describe(["pot"]) == [expected]


def test_compaction_of_any_part_of_the_topic_leaves_the_same_catalogue():
    dice, items = random.Random(0), ["a", "b"]
    values = {"price": [1, 2, None], "brand": ["x", "y", None], "available": [True, False]}

    def update():
        names = dice.sample(sorted(values), dice.randint(0, 3))
        changes = {name: dice.choice(values[name]) for name in names}
        return {
            "item": dice.choice(items),
            **({"removed": True} if dice.random() < 0.1 else changes),
        }

    def loaded(messages):
        model = Model(shards=0)
        model.set_items([catalogue.decode(*message) for message in messages])
        return model.catalogue.describe(items, None)

    for _ in range(30):
        messages = [catalogue.encode(update()) for _ in range(40)]
        last = {key: place for place, (key, _) in enumerate(messages)}
        kept = [m for n, m in enumerate(messages) if last[m[0]] == n or dice.random() < 0.3]
        assert loaded(kept) == loaded(messages)


def test_an_items_updates_stay_in_order_on_a_topic_of_several_partitions(start, connection):
    topic = NewTopic(connection.topics.catalogue, 5, config={"cleanup.policy": "compact"})
    connection.admin.create_topics([topic])[topic.topic].result()
    wait_for(lambda: connection.partitions(topic.topic))
    service = start()
    write(connection, topic.topic, {"price": 0}, key="pot")
    service.log.set_items({"item": "pot", "price": n, f"a{n % 9}": n} for n in range(99)).result(60)
    reader = service.log.read_catalogue()
    assert sorted(reader.bounds(n)[1] for n in range(5)) == [0, 0, 0, 0, 100]
    reader.close()


def test_entries_keyed_by_the_item_alone_are_read_and_a_bad_one_stops_nothing(
    start, connection, caplog
):
    service, gone = taught(start()), b'{"available": false}'
    bad = (b"cup", b"false"), (b"cup", b'{"available": "no"}'), (b"\xff", gone)
    for key, value in *bad, (b"pot", gone):
        write(connection, connection.topics.catalogue, value, key=key)
    wait_for(lambda: "pot" not in offered(service))
    assert "cup" in offered(service)
    skipped = [line for line in caplog.records if line.message == "catalogue entry skipped"]
    assert sorted(line.offset for line in skipped) == [0, 1, 2]
    write(connection, connection.topics.catalogue, None, key=b"pot")
    wait_for(lambda: "pot" in offered(service))


def test_a_topic_whose_entries_would_expire_is_refused(start, connection):
    topic = connection.topics.catalogue
    connection.admin.create_topics([NewTopic(topic, 1)])[topic].result()
    wait_for(lambda: connection.partitions(topic))
    with pytest.raises(KafkaUnavailable, match="compact"):
        start()


def test_the_command_refuses_a_prefix_that_no_service_uses(brokers, prefix):
    where = "--brokers", brokers, "--prefix", prefix
    assert "no topic" in foretree("catalogue", "unavailable", "pot", *where, check=False).stderr


def test_an_item_that_is_not_unicode_is_named():
    with pytest.raises(InputError, match=r"caf.* is not valid Unicode"):
        catalogue.encode({"item": "caf\udce9"})


def products(count):
    return [{"item": f"sku-{n:05}", "title": "A tent"} for n in range(count)]


@on_both_logs
def test_a_full_catalogue_refuses_entries_before_they_reach_the_log(start):
    service = start(model={"max_catalogue_bytes": 50_000}, admin="127.0.0.1:0", token=TOKEN)
    with Client(url=service.listeners.admin.url, token=TOKEN) as client:
        with pytest.warns(UserWarning, match="the catalogue is full.*--max-catalogue-bytes"):
            loaded = client.set_items(products(500))
        wait_for(lambda: len(service.model.catalogue) == loaded.items)
        with pytest.raises(InputError, match="the catalogue is full"):
            client.set_available(["one", "more"], False)
    assert 0.99 < service.metrics.registry.get_sample_value("foretree_catalogue_full_ratio") <= 1
    service.stop()
    assert len(start().model.catalogue) == loaded.items < 500


@on_both_logs
def test_a_log_far_past_the_cap_halts_the_catalogue_and_a_higher_cap_reads_the_rest(start, caplog):
    service = start(model={"max_catalogue_bytes": 50_000}, admin="127.0.0.1:0", token=TOKEN)
    service.log.set_items(products(500)).result(60)
    wait_for(service.model.catalogue.overrun)
    service.log.set_items([{"item": "late", "price": 1}]).result(60)
    wait_for(lambda: "catalogue halted" in caplog.text)
    assert "pot" in offered(taught(service)) and not described(service, "late")
    with (
        Client(url=service.listeners.admin.url, token=TOKEN) as client,
        pytest.raises(RequestFailed, match="higher --max-catalogue-bytes"),
    ):
        client.set_available(["pot"], False)
    service.stop()
    assert len(start().model.catalogue) == 501
