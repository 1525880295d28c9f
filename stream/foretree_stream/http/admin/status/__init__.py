"""The status page of the admin listener. Its figures are sums and counts, so they need no token."""

import asyncio
from collections.abc import AsyncIterator
from importlib.resources import files
from typing import Any

from aiohttp import web

from foretree_stream.http.admin.app import open_route
from foretree_stream.http.admin.status.health import health
from foretree_stream.http.admin.status.history import READING_SECONDS, History, Reading
from foretree_stream.http.admin.status.query import Query, try_query
from foretree_stream.http.backend import Backend
from foretree_stream.http.exchange import json_response, read_message

SCRIPTS = "page", "chart", "experiment", "query", "dom"
FILES = {
    "/": ("page.html", "text/html"),
    "/status/page.css": ("page.css", "text/css"),
    **{f"/status/{name}.js": (f"{name}.js", "text/javascript") for name in SCRIPTS},
}
POLICY = "default-src 'self'; img-src data:; form-action 'none'; frame-ancestors 'none'"


def add_status_page(app: web.Application, backend: Backend) -> None:
    history = History()

    async def keep_history(_: web.Application) -> AsyncIterator[None]:
        """Read the metrics with no page open, so that one which opens knows what went before."""

        async def read() -> None:
            while True:
                history.add(await asyncio.to_thread(Reading.of, backend.registry))
                await asyncio.sleep(READING_SECONDS)

        task = asyncio.create_task(read())
        yield
        task.cancel()

    @open_route
    async def figures(request: web.Request) -> web.Response:
        return json_response(await asyncio.to_thread(_figures, backend, history))

    async def query(request: web.Request) -> web.Response:
        backend.require_warm()
        items = (await read_message(request, Query)).items
        return json_response(await asyncio.to_thread(try_query, backend, items))

    app.cleanup_ctx.append(keep_history)
    app.add_routes([web.get("/status/figures", figures), web.post("/status/query", query)])
    app.add_routes(_file(path, *FILES[path]) for path in FILES)


def _file(path: str, name: str, kind: str) -> web.RouteDef:
    text = files(__name__).joinpath(name).read_text("utf-8")

    @open_route
    async def send(request: web.Request) -> web.Response:
        headers = {"Content-Security-Policy": POLICY}
        return web.Response(text=text, content_type=kind, headers=headers)

    return web.get(path, send)


def _figures(backend: Backend, history: History) -> dict[str, Any]:
    now = Reading.of(backend.registry)
    totals = now.totals()
    return {
        "scorer": backend.model.options.scorer,
        "health": health(backend, totals, history),
        "points": [*history.points, history.point(totals)],
        "shards": {name: state._asdict() for name, state in backend.shards().items()},
        "samples": now.samples,
    }
