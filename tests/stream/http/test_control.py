import pytest

from foretree import Model
from foretree_stream.http.admin.status import FILES
from foretree_stream.http.listeners import _admin_app
from tests.stream.http.calls import call
from tests.stream.http.sites import TOKEN, stored, teach


@pytest.fixture(scope="module")
def service(start):
    return start(model={"frozen": True})


def admin(service, route, body=None):
    return call(service.listeners.admin, f"/v1/{route}", body, authorization=f"Bearer {TOKEN}")


def test_without_the_token_only_figures_and_the_status_page_are_open(service):
    answered = {
        (route.method, route.resource.canonical)
        for route in _admin_app(service.backend()).router.routes()
        if route.method != "HEAD"
        if call(service.listeners.admin, route.resource.canonical, method=route.method).status
        != 401
    }
    figures = ["/metrics", "/healthz", "/readyz", "/status/figures"]
    assert answered == {("GET", path) for path in [*figures, *FILES]}


def test_a_batch_is_learned_and_its_visitor_can_be_forgotten(service):
    batch = {"sessions": [["a", 1], {"items": ["b", "c"], "visitor": "v1"}]}
    assert admin(service, "sessions", batch).json == {"accepted": 2}
    assert ["a", "1"] in stored(service) and ["b", "c"] in stored(service)
    assert admin(service, "forget", {"visitor": "v1"}).status == 200
    assert ["a", "1"] in stored(service) and ["b", "c"] not in stored(service)


@pytest.mark.parametrize("bad", [[], "a", {"forget": "v1"}, [None], {"items": ["a"], "usr": "v1"}])
def test_a_batch_with_a_bad_session_is_refused_whole(service, bad):
    response = admin(service, "sessions", {"sessions": [["refused"], bad]})
    assert response.status == 400 and "sessions[1]" in response.text
    assert ["refused"] not in stored(service)


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("sessions", {"sessions": [["a"]], "typo": 1}),
        ("forget", {"visitor": "v1", "typo": 1}),
        ("explain", {"items": ["a"], "typo": 1}),
        ("snapshot", {"typo": 1}),
        ("stats?typo=1", None),
    ],
)
def test_an_unknown_field_is_refused_by_name(service, route, body):
    response = admin(service, route, body)
    assert response.status == 400 and "`typo`" in response.text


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
