"""A service in this process, and a slow web site that uses it."""

import asyncio
from contextlib import contextmanager
from typing import NamedTuple

from aiohttp import web

from foretree.records import Record
from foretree_stream.http.listener import Listener
from foretree_stream.log.kafka import Connection
from foretree_stream.serving import HttpService
from foretree_stream.settings import Settings
from tests.support.services import caught_up as stored

TOKEN = "the admin's token"
BROWSER = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/140.0.0.0 Safari/537.36"
DELAY = 0.1


@contextmanager
def running(brokers, prefix, state, wait=True, **settings):
    """With no `brokers` it is standalone."""
    anywhere = ":0"
    usual = {"http": anywhere, "admin": anywhere, "token": TOKEN, "partitions": 2, "rate_limit": 0}
    with HttpService(
        brokers and Connection(brokers, prefix), Settings(state, **usual | settings)
    ) as service:
        if wait:
            service.wait_until_ready(400)
        yield service


def teach(service, *sessions, times=1):
    """Each copy of a session is a visitor of its own. Returns once the model has them."""
    service.send([Record(list(session)) for session in sessions * times]).result()
    stored(service)


def metric(service, name, **labels):
    return service.metrics.registry.get_sample_value(name, labels) or 0


class Fetch(NamedTuple):
    path: str
    purpose: str | None


class SlowSite(Listener):
    """Answers any path, late. `pages` holds bodies and statuses, and `fetches` what was asked."""

    def __init__(self):
        self.pages, self.statuses, self.head = {}, {}, ""
        self.fetches, self.answered = [], []
        app = web.Application()
        app.router.add_get("/favicon.ico", self._no_icon)
        app.router.add_get("/{path:.*}", self._page)
        super().__init__(app, ":0")

    async def _no_icon(self, request):
        return web.Response(status=204)

    async def _page(self, request):
        purpose = request.headers.get("Sec-Purpose") or request.headers.get("Purpose")
        self.fetches.append(fetch := Fetch(request.raw_path, purpose))
        await asyncio.sleep(DELAY)
        self.answered.append(fetch)
        body = f"<!doctype html><meta charset=utf-8>{self.head}<h1>A page</h1>"
        body += self.pages.get(request.path, "")
        status = self.statuses.get(request.path, 200)
        return web.Response(text=body, status=status, content_type="text/html")
