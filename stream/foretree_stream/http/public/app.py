"""The public listener: predictions, prefetch plans, beacons and the script."""

from importlib.resources import files

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from foretree.web.actions import ACTION_LABEL, ACTION_SIGN, MARKED_LINKS
from foretree.web.urls import Site
from foretree_stream.http.answers import Answers
from foretree_stream.http.backend import Backend
from foretree_stream.http.listener import BareApp
from foretree_stream.http.public.beacons import Beacons
from foretree_stream.http.public.gateway import Gateway
from foretree_stream.http.public.openapi import description
from foretree_stream.http.public.pages import Pages
from foretree_stream.http.public.plans import Plans
from foretree_stream.http.public.visits import Visits

MAX_BODY = 128 << 10
LINK_RULES = {"label": ACTION_LABEL, "sign": ACTION_SIGN, "marked": MARKED_LINKS}


def public_app(backend: Backend) -> BareApp:
    gateway = Gateway(backend.settings, backend.registry)
    pages, visits = Pages(Site(gateway.origins, backend.settings.keep_query)), Visits()
    plans = Plans(backend, pages, visits)
    script = files(__package__).joinpath("foretree.js").read_bytes()
    gateway.add_routes(
        [
            *Answers(backend, gateway.charge, gateway.identify).routes(),
            web.post("/v1/prefetch", plans.prefetch),
            web.get("/v1/speculation-rules", plans.rules),
            web.post("/v1/events", Beacons(backend, gateway, pages, visits).receive),
            web.get("/foretree.js", _fixed(script, "text/javascript")),
            web.get(
                "/link-rules.json", _fixed(msgspec.json.encode(LINK_RULES), "application/json")
            ),
            web.get(
                "/openapi.json", _fixed(msgspec.json.encode(description()), "application/json")
            ),
        ]
    )
    return BareApp(gateway.handle, MAX_BODY)


def _fixed(body: bytes, kind: str) -> Handler:
    """A file that is the same for everyone."""
    headers = {"Cache-Control": "public, max-age=3600", "Access-Control-Allow-Origin": "*"}

    async def serve(request: web.Request) -> web.Response:
        response = web.Response(body=body, content_type=kind, charset="utf-8", headers=headers)
        response.headers["Vary"] = "Accept-Encoding"
        response.enable_compression()
        return response

    return serve
