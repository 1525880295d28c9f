import re
import socket
from concurrent.futures import ThreadPoolExecutor
from email.utils import parsedate_to_datetime
from time import time

import msgspec
import pytest
from openapi_spec_validator import validate

from foretree.errors import InputError
from foretree_stream.http.public.app import MAX_BODY
from tests.stream.http.calls import call
from tests.stream.http.sites import TOKEN, teach
from tests.support import wait_for

SHOP = "https://shop.example"
FROZEN = {"frozen": True}


@pytest.fixture(scope="module")
def service(start):
    service = start(origin=["HTTPS://Shop.example:443/"], no_prefetch=["/orders"], model=FROZEN)
    teach(service, ["/", "/tea", "/pot"], ["/", "/tea", "/cup"], ["/", "/tea", "/pot"], times=10)
    teach(service, ["/me", "/orders"], ["a,b &c", "42"], times=10)
    return service


@pytest.fixture
def public(service):
    return service.listeners.public


def items(response):
    return [prediction["item"] for prediction in response.json["predictions"]]


def test_get_and_post_give_the_models_answer(service, public):
    got = call(public, "/v1/predict?items=/&items=/tea&k=2&id=7")
    posted = call(public, "/v1/predict", {"items": ["/", "/tea"], "k": 2, "id": "7"})
    expected = [prediction._asdict() for prediction in service.model.predict(["/", "/tea"], 2)]
    assert got.json == posted.json == {"id": "7", "predictions": expected, "source": "model"}
    assert items(got) == ["/pot", "/cup"]


def test_a_get_takes_filters_and_any_text_as_an_item(public):
    assert items(call(public, "/v1/predict?items=/tea&only=/cup&only=/pot&exclude=/pot")) == [
        "/cup"
    ]
    assert items(call(public, "/v1/predict?items=a,b%20%26c&k=1&exclude_seen=true")) == ["42"]


def test_a_msgpack_request_gets_a_msgpack_reply(public):
    response = call(public, "/v1/predict", msgspec.msgpack.encode({"items": ["/"], "k": 1}))
    assert response.headers["Content-Type"] == "application/msgpack"
    assert msgspec.msgpack.decode(response.body)["predictions"][0]["item"] == "/tea"


def test_a_batch_gets_the_replies_that_its_requests_get_one_by_one(public):
    requests = [
        {"id": 1, "items": ["/"], "k": 1},
        {"items": ["/", "/tea"], "exclude": ["/pot"]},
        {"items": ["/tea"], "only": ["/cup"]},
        {"items": []},
    ]
    replies = call(public, "/v1/predict/batch", {"requests": requests}).json["replies"]
    assert replies == [call(public, "/v1/predict", request).json for request in requests]


def test_a_generic_answer_says_so(public):
    assert call(public, "/v1/predict").json["source"] == "popular"


@pytest.mark.parametrize(
    "split", [False, pytest.param(True, marks=pytest.mark.slow)], ids=["whole", "split"]
)
def test_asking_about_one_visitors_own_page_tells_a_stranger_nothing(start, split):
    service = start(split=split, model=FROZEN)
    teach(service, ["/", "/tea"], ["/", "/pot"], ["/clinic"], times=5)
    teach(service, ["/users/alice", "/clinic"])

    def answer(name, path, body=None, **headers):
        path, body = (each and each.replace("NAME", name) for each in (path, body))
        response = call(service.listeners.public, path, body and body.encode(), **headers)
        return response.text.replace(name, "NAME")

    wait_for(lambda: "partial" not in answer("bob", "/v1/predict?items=/"))
    for question in [
        ["/v1/predict?items=/users/NAME"],
        ["/v1/predict?items=/users/NAME&items=/&only=/users/NAME&only=/clinic"],
        ["/v1/predict", '{"items": ["/", "/users/NAME"], "exclude": ["/users/NAME"]}'],
        ["/v1/prefetch", '{"items": ["/users/NAME"]}'],
        ["/v1/speculation-rules?items=/users/NAME"],
    ]:
        assert answer("alice", *question) == answer("bob", *question)
        assert "u0000" not in answer("alice", *question)
    owners = answer("alice", "/v1/predict?items=/users/NAME&k=1", authorization=f"Bearer {TOKEN}")
    assert "/clinic" in owners and '"source":"model"' in owners


def test_an_unknown_item_gets_a_stranger_the_same_reply_as_the_owner(public):
    path = "/v1/predict?items=/&items=/new&items=/tea&items=/newer&exclude=/new"
    owners = call(public, path, authorization=f"Bearer {TOKEN}")
    assert "/newer" in items(owners) and call(public, path).json == owners.json


def test_requests_that_arrive_together_each_get_their_own_answer(public):
    def ask(number):
        reply = call(public, f"/v1/predict?items=/&id={number}&k={number % 2 + 1}").json
        return reply["id"], len(reply["predictions"])

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(ask, range(200))) == [(str(n), n % 2 + 1) for n in range(200)]


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("/v1/predict?items=a&k=0", None, 400, "`k`"),
        ("/v1/predict?items=", None, 400, "items[0]"),
        ("/v1/predict?item=a", None, 400, "`item`"),
        ("/v1/predict?visitor=v1", None, 400, "needs the token"),
        ("/v1/predict", {"items": ["/"], "session": "s1"}, 400, "needs the token"),
        ("/v1/predict", {"items": ["/"], "exclud": ["/tea"]}, 400, "`exclud`"),
        ("/v1/predict", msgspec.msgpack.encode({"items": ["/"], "olny": []}), 400, "`olny`"),
        ("/v1/predict?exclude=/tea", {"items": ["/"]}, 400, "none in the URL"),
        ("/v1/predict?items=/&k=1&k=2", None, 400, "`k` has two values"),
        ("/v1/predict", b'{"items": [%s]}' % (b"9" * 2_049), 400, "digits"),
        ("/v1/predict/batch", {"requests": [{"items": [], "kk": 1}]}, 400, "`kk`"),
        ("/v1/predict/batch", {"requests": [], "k": 1}, 400, "`k`"),
        ("/v1/predict/batch", {"requests": [{"items": []}, {}]}, 400, "`requests[1]`"),
        ("/v1/predict/batch", {"requests": [{"visitor": "v1"}]}, 400, "needs the token"),
        ("/v1/predict/batch", {"requests": [{"items": [], "k": 999}] * 21}, 400, "20,000"),
        ("/v1/prefetch", {"items": ["/"], "treshold": 0.5}, 400, "`treshold`"),
        ("/v1/predict", {"items": "a"}, 400, "items"),
        ("/v1/predict", b"{oops", 400, "JSON"),
        ("/v1/predict", b"", 400, "empty"),
        ("/v1/predict", b" " * (MAX_BODY + 1), 413, "size"),
        ("/v1/prefetch", b'{"x":' + b"[" * 50_000, 400, ""),
        ("/v1/speculation-rules?items=/&threshold=20", None, 400, "threshold"),
        ("/v1/explain", {"items": ["/"]}, 404, "/openapi.json, /v1/"),
        ("/v1/events", None, 405, "Not Allowed"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_told_why(public, path, body, status, words):
    response = call(public, path, body)
    assert response.status == status
    assert words in response.json["error"]["message"]


def test_a_client_that_waits_to_be_asked_for_its_body_is_asked(public):
    body = b'{"items": ["/"]}'
    head = b"POST /v1/predict HTTP/1.1\r\nHost: x\r\nExpect: 100-continue\r\nContent-Length: %d"
    with socket.create_connection((public.host, public.port), 60) as connection:
        connection.sendall(head % len(body) + b"\r\n\r\n")
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(body)
        assert connection.recv(15) == b"HTTP/1.1 200 OK"


@pytest.mark.parametrize("origin", [None, SHOP])
def test_a_connection_that_stays_open_gets_the_same_response_as_one_that_closes(public, origin):
    def response(**headers):
        status, found, body = call(public, "/v1/predict?items=/", origin=origin, **headers)
        assert parsedate_to_datetime(found["Date"]).timestamp() == pytest.approx(time(), abs=60)
        varying = "Date", "Server", "Connection"
        return status, {name: found[name] for name in found if name not in varying}, body

    assert response() == response(connection="close")


def test_requests_that_are_sent_without_waiting_are_answered_in_order(public):
    request = b"GET /v1/predict?items=/&k=%d&id=%d HTTP/1.1\r\nHost: x\r\n%b\r\n"
    requests = [request % (k, n, b"") for n, k in enumerate([500, 1, 0, 1])]
    with socket.create_connection((public.host, public.port), 60) as connection:
        connection.sendall(b"".join(requests) + request % (1, 4, b"Connection: close\r\n"))
        received = b"".join(iter(lambda: connection.recv(1 << 16), b""))
    assert re.findall(rb'"(?:id|code)":"(\w+)"', received) == [b"0", b"1", b"invalid", b"3", b"4"]


def test_head_is_get_without_the_body_and_another_method_is_told_what_is_allowed(public):
    assert call(public, "/foretree.js", method="HEAD")[::2] == (200, b"")
    assert call(public, "/v1/predict", method="PUT").headers["Allow"] == "GET,HEAD,POST"


def test_only_allowed_sites_may_call_and_the_log_names_each_other_once(public, caplog):
    allowed = call(public, "/v1/predict?items=/", origin=SHOP)
    assert allowed.headers["Access-Control-Allow-Origin"] == SHOP
    assert call(public, "/v1/predict", method="OPTIONS", origin=SHOP).status == 204
    others = ["https://shop.example.test", "http://shop.example", "null", ""]
    for origin in others * 2:
        refused = call(public, "/v1/predict?items=/", origin=origin)
        assert refused.status == 403
        assert "Access-Control-Allow-Origin" not in refused.headers
    assert [line.origin for line in caplog.records if line.name.endswith("gateway")] == others


@pytest.mark.parametrize("route", ["predict", "speculation-rules"])
def test_no_cache_may_keep_an_answer(public, route):
    assert call(public, f"/v1/{route}?items=/").headers["Cache-Control"] == "private, no-store"


def test_a_plan_follows_the_canonical_trail_the_threshold_and_the_budget(public):
    def pages(*trail, **options):
        plan = call(public, "/v1/prefetch", {"items": trail, **options}).json
        return [page["item"] for page in plan["pages"]]

    assert pages("/?utm=1", f"{SHOP}/t%65a#top", threshold=0.1) == ["/pot", "/cup"]
    assert pages("/", "/tea", threshold=0.1, budget=1) == ["/pot"]
    assert pages("/", "/tea", threshold=0.95) == []
    assert "/orders" not in pages("/me", threshold=0)
    assert pages("/never-seen", threshold=0) == []


def test_nothing_is_prefetched_from_a_page_where_nearly_every_visit_ends(service, public):
    teach(service, *[["/pay", "/thanks"]] * 30, ["/pay", "/thanks", "/more"], times=3)
    plan = call(public, "/v1/prefetch", {"items": ["/pay", "/thanks"]}).json
    assert plan["predictions"][0]["item"] == "/more" and plan["predictions"][0]["score"] > 0.3
    assert plan["onward"] < 0.1 and plan["pages"] == []


def test_speculation_rules_have_their_own_media_type(public):
    response = call(public, "/v1/speculation-rules?items=/")
    assert response.headers["Content-Type"] == "application/speculationrules+json"
    assert response.json["prefetch"][0]["eagerness"] == "immediate"


def test_the_openapi_description_is_valid_and_its_routes_exist(public):
    description = call(public, "/openapi.json").json
    validate(description)
    for path, operations in description["paths"].items():
        for method in operations:
            assert call(public, path, method=method.upper()).status not in (404, 405)


def test_behind_a_proxy_each_client_has_its_own_rate_and_the_token_has_none(start):
    public = start(rate_limit=0.001).listeners.public

    def ask(forwarded, **headers):
        return call(public, "/v1/predict", x_forwarded_for=forwarded, **headers)

    assert ask("192.0.2.1").status == 200
    limited = ask("192.0.2.7, 192.0.2.1")
    assert limited.status == 429 and int(limited.headers["Retry-After"]) > 0
    assert ask("192.0.2.2").status == 200
    assert ask("192.0.2.1", authorization=f"Bearer {TOKEN}").status == 200


@pytest.mark.parametrize("origin", ["*", "shop.example", "https://shop.example/tea"])
def test_a_wrong_origin_stops_the_start(start, origin):
    with pytest.raises(InputError, match="not an origin"):
        start(origin=[origin])


def test_a_link_is_offered_for_hover_only_if_enough_visitors_were_shown_its_page(service, public):
    teach(service, ["/faq/"], ["/logout"], times=3)
    teach(service, ["/invite/8c1f"])
    links = ["/faq", "/logout", "/invite/8c1f", "/never-shown", "/new"]
    plan = call(public, "/v1/prefetch", {"items": ["/new"], "links": links}).json
    assert plan["hover"] == [{"item": "/faq/"}]
