"""What is particular to a client at a URL."""

import asyncio
import subprocess
import sys

import pytest
from aiohttp import web

from foretree import InputError
from foretree_stream import AsyncClient, Client, ReplyTimeout, RequestFailed, ServiceUnavailable
from foretree_stream.http.listener import Listener
from foretree_stream.log import DiskFull
from tests.stream.http.calls import call
from tests.stream.http.sites import TOKEN, running
from tests.support import free_port, wait_for
from tests.support.services import caught_up


@pytest.fixture
def service(tmp_path):
    with running(None, None, tmp_path) as service:
        yield service


@pytest.fixture
def client(service):
    with Client(url=service.listeners.admin.url, token=TOKEN) as client:
        yield client


def impostor(handler):
    app = web.Application()
    app.router.add_route("*", "/{path:.*}", handler)
    return Listener(app, ":0")


def test_the_token_comes_from_the_environment_unless_it_is_given(service, monkeypatch):
    monkeypatch.setenv("FORETREE_TOKEN", TOKEN)
    address = f"127.0.0.1:{service.listeners.admin.port}"
    with Client(url=address) as client:
        client.learn(["a"])
    with Client(url=address, token="no") as client, pytest.raises(RequestFailed, match="TOKEN"):
        client.learn(["b"])
    assert caught_up(service) == [["a"]]


def test_the_public_listener_is_named_as_the_likely_mistake(service):
    client = Client(url=service.listeners.public.url, token=TOKEN)
    with client, pytest.raises(RequestFailed, match="admin address"):
        client.learn(["a"])


def test_an_absent_service_is_unavailable():
    with pytest.raises(ServiceUnavailable, match=r"cannot reach.*refused"):
        Client(url=f"http://127.0.0.1:{free_port()}").predict(["a"])


@pytest.mark.parametrize("status", [200, 307, 502])
def test_another_servers_response_is_no_success_and_no_redirect_is_followed(status):
    paths = []

    async def page(request):
        paths.append(request.path)
        return web.Response(text="<h1>Hello", status=status, headers={"Location": "/elsewhere"})

    with impostor(page) as site, pytest.raises(ServiceUnavailable, match="admin address"):
        Client(url=f"{site.url}/foretree/", token=TOKEN).learn(["a"])
    assert paths == ["/foretree/v1/records"]


def test_silence_is_a_timeout_also_for_the_calls_that_wait_their_turn():
    async def slow(request):
        while request.transport:
            await asyncio.sleep(0.01)

    async def ask_together(url):
        async with AsyncClient(url=url, timeout=0.2) as client:
            calls = [client.predict(["a"]) for _ in range(300)]
            return await asyncio.gather(*calls, return_exceptions=True)

    with impostor(slow) as site:
        assert set(map(type, asyncio.run(ask_together(site.url)))) == {ReplyTimeout}


def test_a_full_disk_is_reported_and_later_writes_go_through(service, client, monkeypatch):
    def refuse(records):
        raise DiskFull("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(service.log, "append", refuse)
        with pytest.raises(ServiceUnavailable, match="disk is full"):
            client.learn(["lost"])
        body, owner = {"sessions": [["lost"]]}, f"Bearer {TOKEN}"
        assert (
            call(service.listeners.admin, "/v1/sessions", body, authorization=owner).status == 507
        )
    client.learn(["kept"])
    assert caught_up(service) == [["kept"]]


def test_more_than_one_body_holds_is_sent_in_parts(service, client):
    sessions = [[f"{number:02000}"] * 300 for number in range(30)]
    client.learn_many(sessions)
    assert caught_up(service) == sessions
    with pytest.raises(InputError, match="1,000,000 bytes"):
        client.learn(["a" * 2_000] * 600)


def test_an_entry_that_clashes_with_the_live_catalogue_is_named_by_its_own_row(service, client):
    client.set_items([{"item": "tent", "stock": 5}])
    wait_for(lambda: len(service.model.catalogue))
    entries = [{"item": number, "title": "x" * 500} for number in range(2_500)]
    entries[3], entries[1_900] = None, {"item": "peg", "stock": "many"}
    with pytest.warns(UserWarning, match="peg"):
        loaded = client.set_items(entries)
    assert (loaded.items, [problem.row for problem in loaded.problems]) == (2_498, [3, 1_900])


@pytest.mark.parametrize(
    ("keywords", "complaint"),
    [
        ({"brokers": "http://127.0.0.1:9464"}, "`url=`"),
        ({"token": "t"}, "`url=`"),
        ({"brokers": "kafka:9092", "url": "http://127.0.0.1:9464"}, "either"),
        ({"url": "ftp://host"}, "like http://"),
        ({"url": "http://me:secret@host"}, "like http://"),
        ({"url": ""}, "like http://"),
        ({"url": "http://host", "token": "a\r\nb"}, "printable"),
    ],
)
def test_a_wrong_way_to_name_the_service_is_refused(keywords, complaint):
    with pytest.raises(InputError, match=complaint):
        Client(**keywords)


def test_a_script_needs_no_numba_and_may_fork(service):
    script = f"""if True:
        import os, signal, sys, foretree_stream
        client = foretree_stream.Client(url={service.listeners.admin.url!r}, token={TOKEN!r})
        client.learn(["before"])
        child = os.fork()
        signal.alarm(60)  # A hang must not outlive the test.
        client.learn(["after"])
        client.recommend()
        assert "numba" not in sys.modules and (not child or os.wait() == (child, 0))
    """
    subprocess.run([sys.executable, "-c", script], check=True)
    assert caught_up(service) == [["before"], ["after"], ["after"]]
