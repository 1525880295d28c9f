import json
from http.client import HTTPConnection
from random import Random
from select import select
from types import SimpleNamespace

import pytest

from foretree import Model
from tests.stream.http.calls import call
from tests.stream.mining.test_commands import SHOP, run
from tests.support import Server, free_port, unique_prefix, wait_for

TOKEN = "a-token-for-the-tests"
ENDLESS = json.dumps({"min_support": 50, "min_length": 120})


@pytest.fixture(scope="module")
def service(brokers, tmp_path_factory):
    state, random = tmp_path_factory.mktemp("state"), Random(0)
    noise = [random.choices("abcdefgh", k=400) for _ in range(50)]
    Model("cpt").fit([*SHOP, *noise]).save(state)
    env = {"FORETREE_TOKEN": TOKEN}
    with (
        unique_prefix(brokers) as prefix,
        Server(brokers, prefix, state, "--scorer", "cpt", env=env) as server,
    ):
        host, port = server.wait_until_ready().admin.split(":")
        yield SimpleNamespace(host=host, port=int(port), admin=server.admin, state=state)


def post(service, path, body):
    return call(service, path, body, authorization=f"Bearer {TOKEN}")


@pytest.mark.parametrize(
    "arguments",
    [
        "patterns --min-support 1 --max-length 4",
        "patterns --top 3 --contains /cart --closed --json",
        "patterns --matching /faq --output csv",
        "rules --min-support 2 --max-length 3 --output spmf",
        "rules --min-support 2 --itemsets",
    ],
)
def test_a_service_answers_as_its_snapshot_does(service, arguments):
    live = run(*arguments.split(), "--service", service.admin, env={"FORETREE_TOKEN": TOKEN})
    assert "/" in live.stdout
    assert live.stdout == run(*arguments.split(), "--state", service.state).stdout


@pytest.mark.parametrize("route", ["patterns", "itemsets", "rules", "matching"])
def test_nothing_is_mined_without_the_token(service, route):
    assert call(service, f"/v1/{route}", {"min_support": 1}).status == 401


@pytest.mark.parametrize(
    ("body", "status", "complaint"),
    [
        ({}, 400, "give a minimum support"),
        ({"top": 1, "max_gaps": 0}, 400, "max_gaps"),
        ({"top": 1, "regex": "a )"}, 400, "position 3"),
        ({"top": 1, "limit": 10**9}, 400, "at most 2,000,000"),
        ({"min_support": 1, "limit": 10}, 422, "Raise the minimum support"),
    ],
)
def test_a_bad_query_is_refused_with_the_reason(service, body, status, complaint):
    response = post(service, "/v1/patterns", body)
    assert response.status == status
    assert complaint in response.json["error"]["message"]


def test_the_command_explains_a_refusal_and_an_absent_service(service):
    ask = "patterns", "--min-support", 1, "--limit", 10, "--service"
    assert "FORETREE_TOKEN" in run(*ask, service.admin, status=1).stderr
    assert "limit of 10" in run(*ask, service.admin, "--token", TOKEN, status=1).stderr
    assert "cannot reach" in run(*ask, f"127.0.0.1:{free_port()}", status=1).stderr


def test_a_long_search_holds_up_only_other_searches_and_ends_when_its_caller_leaves(service):
    def short_search():
        return post(service, "/v1/patterns", {"top": 1}).status

    def long_search_has_begun():
        if not caller.sock or select([caller.sock], [], [], 0)[0]:  # A short one got in its way.
            caller.close()
            caller.request("POST", "/v1/patterns", ENDLESS, {"Authorization": f"Bearer {TOKEN}"})
        return short_search() == 429 and not select([caller.sock], [], [], 2)[0]

    caller = HTTPConnection(service.host, service.port)
    wait_for(long_search_has_begun)
    assert post(service, "/v1/explain", {"items": ["a"]}).json["explanations"]
    assert post(service, "/v1/sessions", {"sessions": [["new"]]}).status == 200
    wait_for(
        lambda: post(service, "/v1/stats", None).json["sessions"] == 54, "the session to be learned"
    )
    assert short_search() == 429

    caller.close()
    wait_for(lambda: short_search() == 200, "the long search to end")


def test_a_flow_page_from_a_service_names_it_and_its_sessions(service, tmp_path):
    flags = "--top", 1, "--contains", "/cart", "--flow", tmp_path / "flow.html"
    run("patterns", *flags, "--service", service.admin, env={"FORETREE_TOKEN": TOKEN})
    page = (tmp_path / "flow.html").read_text("utf-8")
    assert f"the service at {service.admin}" in page
    assert f"<b>{post(service, '/v1/stats', None).json['sessions']} sessions</b>" in page
