"""One caller must not hurt the rest."""

import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.client import HTTPConnection
from threading import Event
from types import SimpleNamespace

import pytest

from tests.stream.http.calls import call
from tests.support import Process, free_port

HEAVY = {"items": list(range(10_000)), "only": list(range(10_000)), "k": 1_000}


@pytest.fixture(scope="module")
def service(start):
    return start(rate_limit=20)


def ask(service, address, body, path="/v1/predict"):
    return call(service.listeners.public, path, body, x_forwarded_for=address)


def test_of_many_heavy_requests_at_once_one_address_gets_one_through(service):
    with ThreadPoolExecutor(20) as pool:
        statuses = pool.map(lambda _: ask(service, "192.0.2.1", HEAVY).status, range(20))
        assert sorted(statuses) == [200] + [429] * 19
    assert ask(service, "192.0.2.2", {"items": ["a"]}).status == 200


def test_a_batch_costs_as_much_as_its_requests(service):
    batch = {"requests": [{"items": ["a"]}] * 1_000}
    assert ask(service, "192.0.2.3", batch, "/v1/predict/batch").status == 200
    assert 30 < int(ask(service, "192.0.2.3", {"items": ["a"]}).headers["Retry-After"]) <= 50


def test_large_bodies_are_charged_even_if_they_are_refused(service):
    statuses = [ask(service, "192.0.2.4", {**HEAVY, "k": 0}).status for _ in range(10)]
    assert statuses[0] == 400 and 429 in statuses


def test_others_are_answered_while_a_heavy_request_is(service, monkeypatch):
    answer, began, may_end = service.engine.answer, Event(), Event()

    def slow_if_heavy(requests, *others):
        if requests[0].only:
            began.set()
            assert may_end.wait(20)
        return answer(requests, *others)

    monkeypatch.setattr(service.engine, "answer", slow_if_heavy)
    with ThreadPoolExecutor(1) as pool:
        heavy = pool.submit(ask, service, "192.0.2.5", HEAVY)
        assert began.wait(20)
        assert ask(service, "192.0.2.6", {"items": ["a"]}).status == 200
        may_end.set()
        assert heavy.result().status == 200


def test_a_request_that_the_engine_refuses_fails_alone(service):
    def shelf(number):
        body = {"where": {"typo": 1}} if number % 2 else {}
        return ask(service, f"198.51.100.{number}", body, "/v1/recommend").status

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(shelf, range(64))) == [200, 400] * 32


def test_each_condition_of_a_shelf_is_charged(service):
    service.model.set_items([{"item": "peg", "price": 5}])
    body = {"where": {"price": {"gt": 1, "lt": 9}}, "boost": [{"where": {"price": 5}, "by": 2}] * 8}
    statuses = [ask(service, "192.0.2.7", body, "/v1/recommend").status for _ in range(50)]
    assert statuses[:9] == [200] * 9 and 429 in statuses


LISTENERS = """
import resource, signal, sys
from prometheus_client import CollectorRegistry
from foretree_stream.http.admin.app import admin_app
from foretree_stream.http.listener import Listener

resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
for port in sys.argv[1:]:
    Listener(admin_app(CollectorRegistry(), lambda: None, lambda: None), port).start()
print("listening", flush=True)
signal.pause()
"""


@pytest.mark.parametrize("sent", [b"", b"GET /healthz HTTP/1.1\r\nHo"], ids=["idle", "stalled"])
def test_1100_silent_connections_to_each_listener_leave_both_answering(sent):
    places = [SimpleNamespace(host="127.0.0.1", port=free_port()) for _ in range(2)]
    ports = [place.port for place in places]
    with Process("-c", LISTENERS, *ports, program=[sys.executable]) as process, ExitStack() as held:
        process.wait_for_output("listening")
        for place in places:
            active = HTTPConnection(place.host, place.port, timeout=60)
            held.callback(active.close)
            for number in range(1_100):
                held.enter_context(socket.create_connection((place.host, place.port))).send(sent)
                if number % 50 == 0:  # A connection that is in use stays open.
                    active.request("GET", "/healthz")
                    assert active.getresponse().read() == b"ok\n"
        assert [call(place, "/healthz").status for place in places] == [200, 200]
