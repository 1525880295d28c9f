import pytest
from aiohttp import web
from prometheus_client import CollectorRegistry, Gauge

from foretree.errors import InputError
from foretree_stream.http.admin.app import admin_app
from foretree_stream.http.exchange import json_response
from foretree_stream.http.listener import Listener, parse_address
from tests.stream.http.calls import call


async def secret(request):
    return json_response({"kept": request.query["key"]})


def listen(token=None, unready=lambda: None, address="127.0.0.1:0"):
    registry = CollectorRegistry()
    Gauge("answer", "The answer", registry=registry).set(42)
    app = admin_app(registry, lambda: None, unready, token, [web.get("/secret", secret)])
    return Listener(app, address)


def test_probes_and_metrics_need_no_token():
    reasons = [None, "shard 3 is catching up"]
    with listen("t0ken", reasons.pop) as admin:
        assert "answer 42.0" in call(admin, "/metrics").text
        assert call(admin, "/healthz").status == 200
        assert call(admin, "/readyz")[::2] == (503, b"shard 3 is catching up\n")
        assert call(admin, "/readyz").status == 200


@pytest.mark.parametrize("header", [None, "", "Bearer", "Bearer t0ke", "Basic t0ken", "Bearer é"])
def test_an_added_route_refuses_all_but_the_token(header):
    with listen("t0ken") as admin:
        assert call(admin, "/secret?key=a", authorization=header).status == 401
        assert call(admin, "/secret?key=a", authorization="Bearer t0ken").json == {"kept": "a"}


@pytest.mark.parametrize("token", [None, ""])
def test_without_a_token_an_added_route_is_closed(token):
    with listen(token) as admin:
        assert call(admin, "/secret?key=a", authorization="Bearer ").status == 403


def test_a_failing_handler_is_logged_and_shows_no_detail(caplog):
    with listen("t0ken") as admin:
        response = call(admin, "/secret", authorization="Bearer t0ken")
    assert (response.status, response.json["error"]["code"]) == (500, "internal")
    assert "KeyError" in caplog.text and "KeyError" not in response.text


def test_a_port_in_use_gives_a_plain_message():
    with listen() as first, pytest.raises(InputError, match="Address already in use"):
        listen(address=f":{first.port}").start()


def test_an_address_without_a_host_is_loopback():
    assert parse_address("8080") == parse_address(":8080") == ("127.0.0.1", 8080)
    assert parse_address("[::1]:80") == ("::1", 80)
    with pytest.raises(InputError, match="HOST:PORT"):
        parse_address("localhost")
