"""The status page of the admin listener. It shows sums and counts, so it needs no token."""

import asyncio
from collections import defaultdict
from importlib.resources import files
from time import time
from typing import Any

from aiohttp import web

from foretree_stream.http.admin.app import open_route
from foretree_stream.http.backend import Backend

FILES = {
    "/": ("page.html", "text/html"),
    "/status/page.css": ("page.css", "text/css"),
    "/status/page.js": ("page.js", "text/javascript"),
    "/status/chart.js": ("chart.js", "text/javascript"),
    "/status/query.js": ("query.js", "text/javascript"),
    "/status/dom.js": ("dom.js", "text/javascript"),
}
POLICY = "default-src 'self'; img-src data:; form-action 'none'; frame-ancestors 'none'"


def status_routes(backend: Backend) -> list[web.RouteDef]:
    @open_route
    async def figures(request: web.Request) -> web.Response:
        return web.json_response(await asyncio.to_thread(_figures, backend))

    return [web.get("/status/figures", figures), *(_file(path, *FILES[path]) for path in FILES)]


def _file(path: str, name: str, kind: str) -> web.RouteDef:
    text = files(__name__).joinpath(name).read_text("utf-8")

    @open_route
    async def send(request: web.Request) -> web.Response:
        headers = {"Content-Security-Policy": POLICY}
        return web.Response(text=text, content_type=kind, headers=headers)

    return web.get(path, send)


def _figures(backend: Backend) -> dict[str, Any]:
    """The very samples that Prometheus gets, and what only words can say."""
    samples = defaultdict(list)
    for family in backend.registry.collect():
        for sample in family.samples:
            name = sample.name.removeprefix("foretree_")
            samples[name].append({**sample.labels, "value": float(sample.value)})
    return {
        "time": time(),
        "scorer": backend.model.options.scorer,
        "unready": backend.unready(),
        "shards": {name: state._asdict() for name, state in backend.shards().items()},
        "samples": samples,
    }
