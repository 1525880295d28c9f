"""`forget` reaches the data, or says that it cannot: on a state, through Kafka, and at a URL."""

import json
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from foretree import Model
from foretree.web.addresses import KEY_VARIABLE, address_key
from tests.stream.http.calls import call
from tests.stream.http.sites import BROWSER, TOKEN, running
from tests.support import foretree
from tests.support.services import caught_up

KEY, OTHER_KEY = "the key of the service", "the key of somebody's laptop"
SHOP = "https://shop.example"
ACCESS_LOG = "".join(
    f'{client} - - [01/May/2024:10:00:00 +0000] "GET {page} HTTP/1.1" 200 5 "-" "{BROWSER}"\n'
    for client, page in [("203.0.113.7", "/a"), ("2001:db8::1", "/b"), ("pc.example.org", "/c")]
)
BOTH_IDS = """\
anonymous_id,user_id,item,time
phone,,/before-signing-in,2024-05-01 10:00:00
phone,u7,/account,2024-05-01 12:00:00
laptop,u7,/orders,2024-05-01 14:00:00
other,u8,/kept,2024-05-01 16:00:00
"""


@pytest.fixture(autouse=True)
def use_key(monkeypatch):
    def use(key):
        monkeypatch.setenv(KEY_VARIABLE, key)
        address_key.cache_clear()

    use(KEY)
    yield use
    address_key.cache_clear()


@pytest.fixture(params=["state", "url", pytest.param("kafka", marks=pytest.mark.slow)])
def place(request, command, tmp_path):
    """Where the sessions are: how to teach it a file, the flags that name it, and its pages."""
    with ExitStack() as stack:
        if request.param == "state":
            service, flags = None, "--state s"
        elif request.param == "url":
            service = stack.enter_context(running(None, None, tmp_path / "s", origin=[SHOP]))
            flags = f'--url {service.listeners.admin.url} --token "{TOKEN}"'
        else:
            brokers, prefix = map(request.getfixturevalue, ("brokers", "prefix"))
            service = stack.enter_context(running(brokers, prefix, tmp_path / "s", origin=[SHOP]))
            flags = f"--brokers {brokers} --prefix {prefix} --timeout 120"

        def pages():
            sessions = caught_up(service) if service else Model.load("s").sessions()
            return sorted(page for session in sessions for page in session)

        def teach(name, text):
            Path(name).write_text(text)
            verb = "replay" if service else "train"
            command(f"{verb} {name} {flags.removesuffix(' --timeout 120')}")
            return pages()

        yield SimpleNamespace(service=service, flags=flags, teach=teach, pages=pages)


def test_a_client_of_an_access_log_is_exported_and_erased_by_its_address(command, place):
    assert place.teach("access.log", ACCESS_LOG) == ["/a", "/b", "/c"]
    history = command(f"history 203.0.113.7 {place.flags}").stdout
    assert history == "2024-05-01T10:00:00Z  /a\n"
    command(f"forget 203.0.113.7 {place.flags}")
    assert place.pages() == ["/b", "/c"]
    command(f"forget 2001:db8::2 PC.example.org {place.flags}")
    assert place.pages() == []


def test_under_another_key_an_address_is_an_error_and_the_other_ids_are_erased(
    command, place, use_key
):
    place.teach("access.log", ACCESS_LOG)
    place.teach("clicks.csv", BOTH_IDS)
    use_key(OTHER_KEY)
    error = command(f"forget 203.0.113.7 other {place.flags}", fails=True).stderr
    assert "203.0.113.7" in error and KEY_VARIABLE in error
    assert "/a" in place.pages() and "/kept" not in place.pages()


def test_an_account_is_erased_with_every_visitor_that_a_file_shows_with_it(command, place):
    assert len(place.teach("clicks.csv", BOTH_IDS)) == 4
    note = command(f"forget --user u7 {place.flags}").stderr
    assert place.pages() == ["/kept"]
    assert ("0.1.0 stored have no account" in note) is bool(place.service)


def test_an_account_is_an_error_in_a_state_that_knows_no_accounts(command):
    Path("visitors.csv").write_text("anonymous_id,item\nphone,/account\n")
    command("train visitors.csv --state s")
    assert "name the account's visitors" in command("forget --user u7 --state s", fails=True).stderr
    Path("clicks.csv").write_text(BOTH_IDS)
    command("train clicks.csv --state s")
    assert command("forget --user u9 --state s").stdout == "Sessions erased from s: 0\n"


@pytest.fixture
def viewed(tmp_path):
    """A service that has had a beacon from each of two addresses."""
    with running(None, None, tmp_path / "s", origin=[SHOP]) as service:
        for address, page in ("203.0.113.7", "/a"), ("203.0.113.8", "/b"):
            headers = {"origin": SHOP, "user_agent": BROWSER, "x_forwarded_for": address}
            call(service.listeners.public, "/v1/events", {"page": page}, **headers)
        assert caught_up(service) == [["/a"], ["/b"]]
        yield service


@pytest.mark.slow
def test_at_a_url_beacons_are_erased_without_the_services_key(viewed):
    env = {"FORETREE_TOKEN": TOKEN, KEY_VARIABLE: OTHER_KEY}
    result = foretree(
        "forget", "203.0.113.7", "--url", viewed.listeners.admin.url, "--json", env=env
    )
    assert json.loads(result.stdout) == {"visitors": 1}
    assert caught_up(viewed) == [["/b"]]


def test_the_route_erases_an_address_and_refuses_one_that_reaches_nothing(viewed):
    def forget(address):
        body, owner = {"visitor": address}, f"Bearer {TOKEN}"
        return call(viewed.listeners.admin, "/v1/forget", body, authorization=owner)

    assert forget("203.0.113.7").json == {"accepted": 1}
    assert caught_up(viewed) == [["/b"]]
    assert forget("203.0.113.9").json["error"]["code"] == "address_not_found"


def test_a_browsers_signed_id_exports_and_erases_its_visitor(viewed):
    def post(route):
        body, owner = {"visitor": signed}, f"Bearer {TOKEN}"
        return call(viewed.listeners.admin, route, body, authorization=owner).json

    headers = {"origin": SHOP, "user_agent": BROWSER, "x_forwarded_for": "203.0.113.9"}
    signed = call(viewed.listeners.public, "/v1/events", {"page": "/c"}, **headers).json["visitor"]
    caught_up(viewed)
    assert [session["items"] for session in post("/v1/history")["sessions"]] == [["/c"]]
    post("/v1/forget")
    assert caught_up(viewed) == [["/a"], ["/b"]]
