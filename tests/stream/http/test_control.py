import pytest

from foretree import Model
from tests.stream.http.calls import call
from tests.stream.http.sites import TOKEN, stored, teach


@pytest.fixture(scope="module")
def service(start):
    return start(model={"frozen": True})


def admin(service, route, body=None):
    return call(service.listeners.admin, f"/v1/{route}", body, authorization=f"Bearer {TOKEN}")


@pytest.mark.parametrize("route", ["sessions", "forget", "explain", "snapshot", "stats"])
def test_each_route_needs_the_token(service, route):
    body = None if route == "stats" else {}
    assert call(service.listeners.admin, f"/v1/{route}", body).status == 401


def test_a_batch_is_learned_and_its_visitor_can_be_forgotten(service):
    batch = {"sessions": [["a", 1], {"items": ["b", "c"], "visitor": "v1"}]}
    assert admin(service, "sessions", batch).json == {"accepted": 2}
    assert ["a", "1"] in stored(service) and ["b", "c"] in stored(service)
    assert admin(service, "forget", {"visitor": "v1"}).status == 200
    assert ["a", "1"] in stored(service) and ["b", "c"] not in stored(service)


@pytest.mark.parametrize("bad", [[], "a", {"forget": "v1"}, [None]])
def test_a_batch_with_a_bad_session_is_refused_whole(service, bad):
    response = admin(service, "sessions", {"sessions": [["refused"], bad]})
    assert response.status == 400 and "sessions[1]" in response.text
    assert ["refused"] not in stored(service)


def test_an_explanation_is_the_models_own(service):
    teach(service, ["tea", "pot"], times=3)
    (best,) = admin(service, "explain", {"items": ["tea"], "k": 1}).json["explanations"]
    assert best["item"] == "pot" and ["tea", "pot"] in best["sessions"]
    assert best == service.model.explain(["tea"], k=1)[0]._asdict()


def test_a_snapshot_on_request_holds_what_the_statistics_count(service):
    teach(service, ["x", "y", "z"])
    assert admin(service, "snapshot", {}).json["bytes"] > 0
    saved, stats = Model.load(service.settings.state).sessions(), admin(service, "stats").json
    assert ["x", "y", "z"] in saved
    assert (stats["sessions"], stats["events"]) == (len(saved), sum(map(len, saved)))
