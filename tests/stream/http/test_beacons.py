import time
from concurrent.futures import Future
from types import SimpleNamespace

import pytest

from foretree.errors import InputError
from foretree_stream.http.listeners import check_beacon_key
from foretree_stream.log.kafka import KafkaUnavailable
from foretree_stream.settings import Settings
from tests.stream.http.calls import call
from tests.stream.http.sites import BROWSER, stored
from tests.support import free_port

SHOP = "https://shop.example"


@pytest.fixture(scope="module")
def service(start):
    return start(origin=[SHOP], keep_query=["page"])


def view(service, page, address="192.0.2.1", headers=None, **fields):
    usual = {"origin": SHOP, "user_agent": BROWSER, "x_forwarded_for": address}
    body = {"page": page, **fields}
    return call(service.listeners.public, "/v1/events", body, **usual | (headers or {}))


def offered(service, page):
    reply = call(service.listeners.public, f"/v1/predict?items={page}").json
    return [prediction["item"] for prediction in reply["predictions"]]


def test_a_view_is_learned_under_its_canonical_path(service):
    visitor = view(service, f"{SHOP}/tea?page=2&token=abc#top", session="one").json["visitor"]
    view(service, "/./pot", "192.0.2.200", session="one", visitor=visitor)
    assert ["/tea?page=2", "/pot"] in stored(service)


def test_a_beacon_cannot_set_the_time_erase_or_extend_anothers_session(service):
    victim = view(service, "/mine", "192.0.2.10", session="tab").json["visitor"].split(".")[0]
    for field in {"forget": victim}, {"time": 4e9}, {"items": ["x"]}:
        assert view(service, "/theirs", "192.0.2.11", session="tab", **field).status == 400
    view(service, "/theirs", "192.0.2.11", session="tab")
    assert ["/mine"] in stored(service) and ["/theirs"] in stored(service)
    assert all((shard.newest or 0) <= time.time() for shard in service.shards().values())


def test_one_persons_secret_is_not_offered_however_often_they_start_afresh(service):
    def visit(address, session):
        for page in ("/inbox", "/reset/8c1f"):
            view(service, page, address, session=session)
        stored(service)

    for tab in range(5):
        visit(f"2001:db8::{tab}", f"tab{tab}")
    assert "/reset/8c1f" not in offered(service, "/inbox")
    visit("192.0.2.21", None)
    visit("192.0.2.22", None)
    assert "/reset/8c1f" in offered(service, "/inbox")


@pytest.mark.parametrize(
    ("page", "headers", "reason"),
    [
        ("/dropped", {"sec_purpose": "prefetch;prerender"}, "prefetch"),
        ("/dropped", {"user_agent": "Googlebot/2.1"}, "bot"),
        ("https://other.example/dropped", {}, "foreign host"),
        ("//other.example/dropped", {}, "foreign host"),
        ("/dropped.png", {}, "asset"),
        ("javascript:dropped", {}, "invalid URL"),
        ("/dropped" + "é" * 1000, {}, "invalid URL"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_is_no_page_view_is_dropped_with_its_reason(service, page, headers, reason):
    assert view(service, page, headers=headers).json == {"dropped": reason}
    assert "dropped" not in str(stored(service))


def test_a_beacon_needs_an_allowed_origin_and_no_id_but_a_signed_one(service):
    visitor, signature = view(service, "/tea").json["visitor"].split(".")
    for origin in (None, "https://other.example"):
        assert view(service, "/refused", headers={"origin": origin}).status == 403
    for forged in (visitor, f"{visitor}.", f"other.{signature}", "", "é.é"):
        assert view(service, "/refused", visitor=forged).json["error"]["code"] == "unsigned"
    assert "refused" not in str(stored(service))


def test_beacons_are_off_until_an_origin_is_set(start):
    service = start()
    assert view(service, "/tea").status == 403
    assert view(service, "/tea", headers={"origin": None}).json["error"]["code"] == "closed"


def test_a_signed_id_outlives_a_restart(serve, tmp_path):
    def send(**fields):
        listener = SimpleNamespace(host="127.0.0.1", port=free_port())
        flags = "--http", f"127.0.0.1:{listener.port}", "--origin", SHOP
        server = serve(*flags, env={"XDG_CONFIG_HOME": str(tmp_path)})
        body = {"page": "/tea", **fields}
        response = call(listener, "/v1/events", body, origin=SHOP, user_agent=BROWSER)
        server.stop()
        return response

    visitor = send().json["visitor"]
    assert send(visitor=visitor).json == {"visitor": visitor}


def test_beacons_from_the_network_need_a_key_that_was_set_on_purpose(monkeypatch):
    monkeypatch.delenv("FORETREE_ADDRESS_KEY")
    with pytest.raises(InputError, match="FORETREE_ADDRESS_KEY"):
        check_beacon_key(Settings(None, http="0.0.0.0:8080", origin=[SHOP]))


def test_a_beacon_that_kafka_did_not_take_is_not_acknowledged(service, monkeypatch):
    refusal = Future()
    refusal.set_exception(KafkaUnavailable("Kafka did not take a record"))
    monkeypatch.setattr(service.log, "append", lambda records: refusal)
    assert view(service, "/tea").status == 503


def test_an_order_counts_once_and_nobody_can_make_anothers_pass_for_a_repeat(service):
    def buy(address, *products):
        view(
            service, "/thanks", address, session="s", products=products, action="purchase", order=7
        )

    buy("192.0.2.31", "kettle")
    buy("192.0.2.32", "teapot", f"{SHOP}/cups?token=abc")
    buy("192.0.2.32", "teapot", "/cups")
    assert ["kettle"] in stored(service) and ["teapot", "/cups"] in stored(service)


@pytest.mark.parametrize(
    "fields",
    [
        {"action": "cart"},
        {"products": ["a"], "action": "refund"},
        {"products": ["a"] * 101},
        {"products": ["a"], "action": "purchase", "order": 10**2_040},
    ],
    ids=["no products", "no such action", "too many", "an order id that no record can hold"],
)
def test_a_beacon_about_products_is_refused_beyond_its_limits(service, fields):
    assert view(service, "/tea", **fields).status == 400


def test_a_bots_order_is_dropped(service):
    bot = {"user_agent": "Googlebot/2.1"}
    receipt = view(service, "/thanks", headers=bot, products=["a"], action="purchase").json
    assert receipt == {"dropped": "bot"}
