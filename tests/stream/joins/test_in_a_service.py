"""Experiments through a running service: over HTTP, standalone, and on Kafka with the monitor."""

import json
import sqlite3
import time
from contextlib import closing
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from click.testing import CliRunner
from confluent_kafka import OFFSET_BEGINNING, TopicPartition

from foretree.records import Record, fingerprint
from foretree.snapshots.directory import StateDirectory
from foretree_stream import Client
from foretree_stream.bridge.users import forget_user
from foretree_stream.cli import main
from foretree_stream.client.futures import FutureClient
from foretree_stream.client.http import HttpTransport
from foretree_stream.client.kafka import KafkaTransport
from foretree_stream.demo.shoppers import Shoppers
from foretree_stream.joins import local
from foretree_stream.log.kafka import Connection, take
from foretree_stream.log.local import LocalLog
from foretree_stream.protocol.outcomes import participant_hash
from foretree_stream.telemetry.experiment import Experiment
from tests.stream.http.sites import BROWSER, TOKEN, metric, running, teach
from tests.stream.monitor.test_monitor import Monitor
from tests.support import Server, wait_for
from tests.support.services import caught_up, files_hold

SITE = "https://shop.example"
GROUPS = Experiment(None, 0.5, None)
CONTROL, MODEL = (
    next(name for n in range(99) if GROUPS.is_control(name := f"visitor-{n}") is wanted)
    for wanted in (True, False)
)
PRODUCTS = [
    {"item": "tent", "category": "Camping", "price": 200},
    {"item": "pegs", "category": "Camping", "price": 5},
    {"item": "stove", "category": "Camping", "price": 40},
    {"item": "socks", "category": "Clothing", "price": 9},
]


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """Pegs follow a tent, and socks and stoves are what most people look at."""
    monkeypatch.setenv("FORETREE_ADDRESS_KEY", "a key for the tests alone")
    with running(None, None, tmp_path, control_share=0.5, origin=[SITE], outcomes_share=1) as shop:
        shop.log.set_items(PRODUCTS).result()
        teach(shop, ["tent", "pegs"], *[["stove"]] * 2, *[["socks"]] * 3, times=20)
        wait_for(lambda: len(shop.model.catalogue) == len(PRODUCTS))
        yield shop


def post(service, path, headers=None, **body):
    url, headers = service.listeners.public.url + path, headers or {}
    request = Request(
        url, json.dumps(body).encode(), {"Content-Type": "application/json"} | headers
    )
    with build_opener(ProxyHandler({})).open(request, None, 60) as response:
        return json.load(response)


def as_backend(service, path, **body):
    return post(service, path, {"Authorization": f"Bearer {TOKEN}"}, **body)


def as_browser(service, path, address="203.0.113.7", **body):
    headers = {"Origin": SITE, "User-Agent": BROWSER, "X-Forwarded-For": address}
    return post(service, path, headers, **body)


def count(service, name, group="model"):
    return metric(service, f"foretree_experiment_{name}_total", shelf="any", group=group)


def entry_key(visitor):
    return b"%016x" % participant_hash(fingerprint(visitor))


def test_the_share_of_the_control_group_is_as_asked_and_each_share_draws_anew():
    small, half = (
        {n for n in range(10_000) if Experiment(None, share, None).is_control(n)}
        for share in (0.1, 0.5)
    )
    assert 900 < len(small) < 1_100
    assert 400 < len(small & half) < 600


def test_the_control_group_gets_trending_under_the_same_filters(shop):
    shop.send([Record(["tent"], visitor=each) for each in (MODEL, CONTROL)]).result()
    caught_up(shop)
    found = {}
    for visitor in (MODEL, CONTROL):
        where = {"category": {"same": True}}
        reply = as_backend(shop, "/v1/recommend", visitor=visitor, k=1, where=where)
        found[reply["group"]] = reply["predictions"][0]["item"]
    assert found == {"model": "pegs", "control": "stove"}
    assert "group" not in as_backend(shop, "/v1/predict", visitor=CONTROL)


def test_a_browsers_shelf_is_counted_by_its_signed_id_and_uses_no_history(shop):
    def beacon(address, **fields):
        return as_browser(shop, "/v1/events", address, page=f"{SITE}/p", **fields)["visitor"]

    addresses = (f"203.0.113.{n}" for n in range(99))
    signed = next(s for s in map(beacon, addresses) if not GROUPS.is_control(s.split(".")[0]))
    beacon("198.51.100.1", visitor=signed, products=["tent"], action="purchase")
    caught_up(shop)
    shelf = {"shelf": "trending", "where": {"purchased": False, "price": {"gt": 100}}}
    reply = as_browser(shop, "/v1/recommend", "198.51.100.2", visitor=signed, **shelf)
    assert (reply["group"], reply["predictions"][0]["item"]) == ("model", "tent")
    for action in ("view", "cart", "purchase", "purchase"):
        order = {"order": "A1"} if action == "purchase" else {}
        beacon("198.51.100.3", visitor=signed, products=["tent", "socks"], action=action, **order)
    as_browser(shop, "/v1/recommend", visitor=signed, **shelf)
    wait_for(lambda: count(shop, "shelves") == 2 and count(shop, "orders"))
    names = "visitors", "clicks", "carts", "orders", "offered_revenue", "buyers"
    assert [count(shop, name) for name in names] == [1, 1, 1, 1, 200, 1]


def test_a_stranger_cannot_name_a_visitor_that_the_service_did_not_sign(shop):
    for visitor, status in ((MODEL, 400), (f"{MODEL}.{'0' * 32}", 403)):
        with pytest.raises(HTTPError) as refusal:
            as_browser(shop, "/v1/recommend", visitor=visitor)
        assert refusal.value.code == status


def test_a_prediction_over_http_is_judged_by_the_next_view_and_not_by_a_cart(shop):
    as_backend(shop, "/v1/predict", items=["tent"], visitor=MODEL)
    shop.send([Record(["socks"], visitor=MODEL, action="cart")]).result()
    shop.send([Record(["pegs"], visitor=MODEL)]).result()
    labels = {"partition": "0", "scorer": "blend", "group": "none"}
    wait_for(lambda: metric(shop, "foretree_monitor_judged_total", **labels))
    assert metric(shop, "foretree_monitor_reciprocal_ranks_total", **labels) == 1


def test_the_holdouts_page_wait_gets_a_lift(shop):
    for n in range(60):
        group, wait = ("live", 50 + n) if n % 2 else ("holdout", 400 + n)
        as_browser(shop, "/v1/events", f"203.0.113.{n}", page=f"{SITE}/a", group=group, wait=wait)
    wait_for(lambda: metric(shop, "foretree_lift_verdict", measure="page_wait") == 1)
    assert -0.85 < metric(shop, "foretree_lift", measure="page_wait", bound="estimate") < -0.75


def test_forgetting_a_visitor_takes_them_out_of_the_experiments_file(shop):
    file = shop.settings.state / local.FILE
    as_backend(shop, "/v1/recommend", visitor=MODEL)
    wait_for(lambda: count(shop, "visitors") and entry_key(MODEL) in file.read_bytes())
    shop.send([Record(forget=MODEL)]).result()
    wait_for(lambda: entry_key(MODEL) not in file.read_bytes())
    assert count(shop, "visitors") == 1


def test_forgetting_an_account_takes_its_visitors_out_and_spares_a_visitor_of_the_same_name(shop):
    def are_kept():
        stored = (shop.settings.state / local.FILE).read_bytes()
        return [entry_key(visitor) in stored for visitor in accounts]

    accounts = {"laptop": "7", "phone": "7", "7": "another"}
    shop.send([Record(["tent"], visitor=v, user=user) for v, user in accounts.items()]).result()
    for visitor in accounts:
        as_backend(shop, "/v1/recommend", visitor=visitor)
    wait_for(lambda: count(shop, "visitors") + count(shop, "visitors", "control") == 3)
    assert are_kept() == [True, True, True]
    shop.send([Record(forget="7", user="7")]).result()
    wait_for(lambda: are_kept() == [False, False, True])


@pytest.fixture
def stopped(tmp_path):
    """The directory of a service that had a catalogue, and served one shelf to Ada."""
    with running(None, None, tmp_path, control_share=0.5) as service:
        service.log.set_items(PRODUCTS).result()
        service.send([Record(["pegs"], visitor=MODEL, user="ada")]).result()
        caught_up(service)
        as_backend(service, "/v1/recommend", visitor=MODEL)
    return tmp_path


@pytest.mark.parametrize("whom", [[MODEL], ["--user", "ada"]])
def test_forget_on_a_stopped_services_directory_reaches_the_experiments_file(stopped, whom):
    assert files_hold(stopped, entry_key(MODEL))
    assert CliRunner().invoke(main, ["forget", *whom, "--state", str(stopped)]).exit_code == 0
    assert not files_hold(stopped, entry_key(MODEL))


def test_an_order_from_before_a_start_has_its_price_though_the_catalogue_is_slow_to_load(
    stopped, monkeypatch
):
    with closing(LocalLog(stopped)) as log:
        log.append([Record(["tent"], visitor=MODEL, action="purchase")]).result()
    monkeypatch.setattr(StateDirectory, "restore_catalogue", lambda *_: time.sleep(0.3))
    with running(None, None, stopped, control_share=0.5) as service:
        wait_for(lambda: count(service, "buyers"))
        assert count(service, "revenue") == 200


def test_a_file_that_cannot_be_used_stops_no_answer_and_is_counted(shop):
    with closing(sqlite3.connect(shop.settings.state / local.FILE)) as other:
        other.execute("CREATE TABLE entries (something_else)")
    assert as_backend(shop, "/v1/recommend", visitor=MODEL)["predictions"]
    wait_for(lambda: metric(shop, "foretree_outcomes_dropped_total"))
    assert not shop.unready()


def shop_until_the_lift_shows(client, server):
    shoppers = Shoppers(client)
    for _ in range(400):
        shoppers.step(100)
        if server.metric("foretree_lift_verdict", measure="conversion"):
            break
    wait_for(lambda: server.metric("foretree_lift_verdict", measure="conversion") == 1)
    assert 0 < server.metric("foretree_lift", measure="conversion", bound="low") < 1


def order(client, server, visitor):
    """Buy a yacht, and return a function that tells how many the revenue has counted."""

    def revenue():
        return server.metric("foretree_experiment_revenue_total", shelf="any", group="model")

    client.set_items([{"item": "yacht", "price": 1e9}])
    wait_for(lambda: client.recommend(visitor=visitor, where={"price": 1e9}))
    client.learn(["yacht"], visitor=visitor, action="purchase")
    wait_for(lambda: revenue() >= 1e9)
    return lambda: revenue() // 1e9


@pytest.mark.slow
def test_the_demos_shoppers_show_a_lift_standalone_and_a_crash_counts_nothing_twice(tmp_path):
    flags = "--control-share", 0.5, "--token", "secret", "--snapshot-interval", "1h"
    with Server(None, None, tmp_path, *flags) as server:
        url = f"http://{server.wait_until_ready().admin}"
        with closing(FutureClient(HttpTransport(url, "secret", 120))) as client:
            shop_until_the_lift_shows(client, server)
        with Client(url=url, token="secret", timeout=120) as client:
            yachts = order(client, server, MODEL)
        server.kill()
        server.start()
        with Client(url=url, token="secret", timeout=120) as client:
            server.wait_until_ready()
            before = server.metric("foretree_experiment_shelves_total", shelf="any")
            client.recommend(visitor=MODEL)
        wait_for(lambda: server.metric("foretree_experiment_shelves_total", shelf="any") > before)
        assert yachts() == 1


def test_the_demos_shoppers_show_a_lift_on_kafka_and_a_crash_counts_nothing_twice(
    serve, brokers, prefix, tmp_path
):
    flags = "--control-share", 0.5, "--snapshot-interval", "1h", "--partitions", 2
    server, replica = (serve(*flags, state=tmp_path / name) for name in "ab")
    with Monitor(brokers, prefix) as monitor, Client(brokers, prefix, timeout=120) as client:
        with closing(FutureClient(KafkaTransport(Connection(brokers, prefix), 120))) as shoppers:
            shop_until_the_lift_shows(shoppers, server)
        yachts = order(client, server, MODEL)
        for process in (monitor, replica):
            process.kill()
            process.start()
        replica.wait_until_ready()
        client.recommend(visitor=MODEL, shelf="personal")
        for each in (server, replica):
            each.wait_for(
                lambda e=each: e.metric("foretree_experiment_shelves_total", shelf="personal")
            )
        assert yachts() == 1


def wait_until_deleted(connection, key):
    """Returns the keys of all the entries that the monitor has by then deleted from its table."""
    topic, deleted = f"{connection.topics.experiments}-table", set()

    def is_deleted():
        changes = take(consumer, 1000, 0.1)
        deleted.update(each.key().partition(b"/")[2] for each in changes if not each.value())
        return key in deleted

    with connection.consumer() as consumer:
        partitions = range(connection.partitions(topic))
        consumer.assign([TopicPartition(topic, n, OFFSET_BEGINNING) for n in partitions])
        wait_for(is_deleted)
    return deleted


def test_split_processes_run_one_experiment_and_forget_an_account_in_it(brokers, prefix, tmp_path):
    def start():
        return running(brokers, prefix, tmp_path, split=True, control_share=0.5, vote_deadline=60)

    def sessions(service):
        return sum(shard.sessions for shard in service.model.stats().values())

    def totals(name):
        return [count(each, name, group) for each in both for group in ("model", "control")]

    with start() as one, start() as other, Monitor(brokers, prefix):
        both = one, other
        wait_for(lambda: all(len(each.shards()) == 1 and not each.unready() for each in both))
        one.log.set_items(PRODUCTS).result()
        records = [Record(items) for items in [["tent", "pegs"], *[["stove"], ["socks"]] * 2] * 20]
        records += [Record(["tent"], visitor=each, user=f"{each}'s") for each in (MODEL, CONTROL)]
        one.send(records).result()
        wait_for(lambda: sum(map(sessions, both)) == len(records))
        wait_for(lambda: all(len(each.model.catalogue) == len(PRODUCTS) for each in both))

        # One of the two processes lacks the shard with the visitor's trail.
        shelf = {"k": 1, "where": {"category": {"same": True}}}
        for service in both:
            as_backend(service, "/v1/recommend")  # It hears of the other's latest records.
            for visitor, offer in ((MODEL, "pegs"), (CONTROL, "stove")):
                reply = as_backend(service, "/v1/recommend", visitor=visitor, **shelf)
                assert reply["predictions"][0]["item"] == offer
        one.send([Record(["pegs"], visitor=MODEL, action="purchase")]).result()
        wait_for(lambda: totals("shelves") == [2] * 4 and totals("revenue") == [5, 0, 5, 0])
        assert totals("visitors") == [1] * 4

        forget_user(one.connection, f"{MODEL}'s")
        deleted = wait_until_deleted(one.connection, entry_key(MODEL))
        assert entry_key(CONTROL) not in deleted
