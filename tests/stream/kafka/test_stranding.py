"""What librdkafka does by chance when a cluster goes down, these settings make it do each time."""

import gc
import json
import weakref
from contextlib import ExitStack

import pytest
from confluent_kafka.admin import NewTopic

from foretree import ForetreeError
from foretree_stream import Client
from foretree_stream.log.kafka import Connection
from foretree_stream.log.kafka.stranding import StrandingDetector
from foretree_stream.service import Service
from foretree_stream.serving import HttpService
from foretree_stream.settings import Settings
from tests.support import Broker, Process, Server, wait_for

FRAGILE = {"metadata.recovery.strategy": "none", "topic.metadata.refresh.interval.ms": 1000}
FLAGS = [word for pair in FRAGILE.items() for word in ("--kafka", "{}={}".format(*pair))]


@pytest.mark.slow
def test_a_service_a_bridge_and_a_client_that_were_stranded_go_on(tmp_path):
    with ExitStack() as stack:
        broker = stack.enter_context(Broker(tmp_path / "kafka"))
        connection = Connection(broker.address)
        connection.admin.create_topics([NewTopic("events", 1)])["events"].result()
        server = Server(broker.address, "foretree", tmp_path / "state", "--split", *FLAGS)
        stack.enter_context(server).wait_until_ready()
        reading = "--topic", "events", "--item", "item", "--visitor", "who", "--disorder", 0.1
        bridge = Process("bridge", "--brokers", broker.address, *reading, *FLAGS)
        stack.enter_context(bridge).wait_for(lambda: bridge.output.count("assigned") == 2)
        client = stack.enter_context(Client(broker.address, timeout=3, kafka=FRAGILE))
        client.learn_many([["a", "before"]] * 3)
        wait_for(lambda: sequel(client, "a") == "before")

        broker.unregister()
        wait_for(lambda: "lists no brokers" in sequel(client, "a"))
        bridge.wait_for(lambda: bridge.output.count("going back") >= 2)
        server.wait_for_output("stranded")
        assert server.get("/healthz") is not None
        broker.kill()
        server.wait_for(lambda: "foretree_log_connected 0.0" in server.get("/metrics"))
        broker.start()

        server.wait_for_output("starting over")
        client.learn_many([["b", "after"]] * 3)
        wait_for(lambda: sequel(client, "b") == "after")
        with connection.producer() as producer:
            producer.produce("events", json.dumps({"item": "c", "who": "ann"}))
        bridge.wait_for(lambda: server.metric("foretree_events") == 13)
        assert server.metric("foretree_log_connected") == 1
        assert server.stop() == 0


def sequel(client, item):
    try:
        return "".join(each.item for each in client.predict([item], k=1))
    except ForetreeError as error:
        return str(error)


@pytest.mark.parametrize("split", [False, True], ids=["replica", "split"])
def test_the_detector_hears_from_each_client_of_an_idle_service(
    brokers, prefix, tmp_path, monkeypatch, split
):
    """A client that nobody polls could be stranded unnoticed, and its reports would pile up."""
    made, heard, make = set(), set(), Connection._client

    def named(connection, kind, defaults, needs):
        name = {"client.id": f"client-{len(made)}"}
        if defaults:  # The probes have none, and are gone at once.
            made.add(name["client.id"])
        return make(connection, kind, defaults, {**(needs or {}), **name})

    def note(_, report):
        heard.add(json.loads(report)["client_id"])

    connection, settings = Connection(brokers, prefix), Settings(tmp_path, split=split)
    Service(connection, settings).start().stop()  # Making topics takes more short-lived clients.
    monkeypatch.setattr(Connection, "_client", named)
    monkeypatch.setattr(StrandingDetector, "_inspect", note)
    with Service(connection, settings):
        wait_for(lambda: heard == made)
    assert len(made) > 5


def test_a_stopped_service_leaves_room_for_the_next_ones_model(brokers, prefix, tmp_path):
    settings = Settings(tmp_path, split=True, admin="127.0.0.1:0", http="127.0.0.1:0")
    with HttpService(Connection(brokers, prefix), settings) as service:
        store = weakref.ref(service.wait_until_ready().model.store)
    del service
    gc.collect()
    assert store() is None
