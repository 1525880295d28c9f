"""The catalogue, shelves, rankings and histories over HTTP."""

import pytest

from tests.stream.http.calls import call
from tests.stream.http.sites import TOKEN, stored, teach
from tests.support import wait_for

OWNER = {"authorization": f"Bearer {TOKEN}"}
ITEMS = [
    {"item": "tent", "category": "Camping/Tents", "price": 199, "title": "<b>", "_margin": 0.4},
    {"item": "peg", "category": "Camping/Parts", "price": 2, "_margin": 0.9},
    {"item": "lamp", "category": "Camping", "price": 30, "stock": 5},
    {"item": "kettle", "category": "Kitchen", "price": 25},
]


@pytest.fixture(scope="module")
def service(start):
    service = start(model={"frozen": True})
    report = admin(service, "items", {"items": ITEMS}).json
    assert report == {"items": 4, "skipped": 0, "problems": []}
    wait_for(lambda: len(service.model.catalogue) == 4)
    teach(service, ["tent", "peg"], ["tent", "peg"], ["tent", "lamp"], times=3)
    order = {"items": ["kettle"], "visitor": "ann", "time": 1_700_000_000, "action": "purchase"}
    admin(service, "sessions", {"sessions": [order]})
    stored(service)
    return service


def admin(service, route, body):
    return call(service.listeners.admin, f"/v1/{route}", body, **OWNER)


def public(service, route, body, **headers):
    return call(service.listeners.public, f"/v1/{route}", body, **headers)


def test_a_shelf_is_the_models_own_and_has_the_fields_that_were_asked_for(service):
    shelf = {"items": ["tent"], "where": {"category": "Camping"}}
    reply = public(service, "recommend", shelf | {"id": 7, "fields": ["price", "stock"]}).json
    peg, lamp = service.model.recommend(**shelf)
    assert (reply["id"], reply["predictions"]) == (
        7,
        [
            {"item": "peg", "score": peg.score, "attributes": {"price": 2}},
            {"item": "lamp", "score": lamp.score, "attributes": {"price": 30, "stock": 5}},
        ],
    )


def test_a_ranking_returns_every_candidate(service):
    body = {"candidates": ["kettle", "new", "peg"], "items": ["tent"], "fields": ["price"]}
    ranked = public(service, "rank", body).json["predictions"]
    prices = {each["item"]: each["attributes"].get("price") for each in ranked}
    assert prices == {"peg": 2, "kettle": 25, "new": None} and ranked[0]["item"] == "peg"


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("recommend", '{"fields": ["NAME"]}'),
        ("recommend", '{"where": {"NAME": {"gt": 0.5}}}'),
        ("recommend", '{"boost": [{"where": {"NAME": 0.9}, "by": 9}]}'),
        ("recommend", '{"distinct": "NAME"}'),
        ("rank", '{"candidates": ["peg"], "fields": ["NAME"]}'),
        ("predict", '{"items": [], "where": {"NAME": 0.9}}'),
        ("predict/batch", '{"requests": [{"items": [], "distinct": "NAME"}]}'),
    ],
)
def test_a_private_attribute_needs_the_token_and_a_refusal_does_not_confirm_it(
    service, route, body
):
    real, invented = (body.replace("NAME", name).encode() for name in ("_margin", "_other"))
    refusal = public(service, route, real)
    assert refusal.status == 400 and "token" in refusal.text
    assert refusal.text.replace("_margin", "_other") == public(service, route, invented).text
    assert public(service, route, real, **OWNER).status == 200


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("recommend", {"shelf": "personal"}),
        ("rank", {"candidates": ["peg"]}),
        ("predict", {"history": True}),
    ],
)
def test_a_visitor_needs_the_token(service, route, body):
    for headers in {}, {"authorization": "Bearer wrong"}:
        refusal = public(service, route, body | {"visitor": "ann"}, **headers)
        assert refusal.status == 400 and "needs the token" in refusal.text
    assert public(service, route, body | {"visitor": "ann"}, **OWNER).status == 200


@pytest.mark.parametrize(
    ("route", "body", "named"),
    [
        ("recommend", {"shelf": "similar"}, "similar"),
        ("recommend", {"were": {}}, "`were`"),
        ("recommend", {"where": {"colour": "red"}}, "colour"),
        ("recommend", {"where": {"price": {"below": 5}}}, "below"),
        ("recommend", {"where": {"price": {"lt": "cheap"}}}, "cheap"),
        ("recommend", {"fields": ["titel"]}, "titel"),
        ("rank", {"items": ["tent"]}, "`candidates`"),
        ("rank", {"candidates": ["peg"], "k": 1}, "`k`"),
    ],
)
def test_a_mistake_is_named(service, route, body, named):
    response = public(service, route, body)
    assert response.status == 400 and named in response.json["error"]["message"]


def test_a_bad_entry_is_named_and_its_neighbours_load(service):
    entries = [{"item": "peg", "stock": "many"}, "peg", {"item": "kettle", "title": "Kettle"}]
    report = admin(service, "items", {"items": entries}).json
    assert (report["items"], report["skipped"]) == (1, 2)
    assert [(each["row"], each["item"]) for each in report["problems"]] == [(0, "peg"), (1, None)]
    wait_for(lambda: service.model.catalogue.describe(["kettle"], ["title"]) != [{}])


def test_a_history_has_times_and_actions(service):
    session = {"time": 1_700_000_000, "items": ["kettle"], "actions": ["purchase"]}
    assert admin(service, "history", {"visitor": "ann"}).json == {"sessions": [session]}
    assert admin(service, "history", {"visitor": "bob"}).json == {"sessions": []}


def test_a_shelf_is_explained(service):
    shelf = {"items": ["tent"], "shelf": "next", "where": {"price": {"gt": 10}}}
    explained = admin(service, "explain", shelf).json["explanations"]
    assert explained[0]["item"] == "lamp"
    assert explained == [each._asdict() for each in service.model.explain(**shelf)]
