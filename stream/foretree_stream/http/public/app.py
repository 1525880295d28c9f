"""The public listener: predictions, prefetch plans, beacons and the script."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from importlib.resources import files
from typing import TYPE_CHECKING

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from foretree.errors import InputError
from foretree.web.prefetching import PrefetchPolicy, speculation_rules
from foretree.web.urls import Dropped, Site
from foretree_stream.http.admin.app import has_token
from foretree_stream.http.backend import Asker
from foretree_stream.http.exchange import json_response, read_body, read_json, read_query
from foretree_stream.http.public.aliases import answer_strangers
from foretree_stream.http.public.beacons import Beacons, page_of
from foretree_stream.http.public.gate import Gate
from foretree_stream.http.public.messages import CANDIDATES, Plan, Trail
from foretree_stream.http.public.openapi import description
from foretree_stream.protocol import wire

if TYPE_CHECKING:
    from foretree_stream.service import Service

MAX_BODY = 128 << 10
LISTS = frozenset({"items", "exclude", "only"})


def public_app(service: "Service") -> web.Application:
    gate = Gate(service.settings, service.metrics.registry)
    site = Site(gate.origins, service.settings.keep_query)
    answers = Answers(service, site)
    script = files(__package__).joinpath("foretree.js").read_bytes()
    app = web.Application(middlewares=[gate.admit], client_max_size=MAX_BODY)
    app.add_routes(
        [
            web.get("/v1/predict", answers.predict),
            web.post("/v1/predict", answers.predict),
            web.post("/v1/prefetch", answers.prefetch),
            web.get("/v1/speculation-rules", answers.rules),
            web.post("/v1/events", Beacons(service, site, gate).receive),
            web.get("/foretree.js", _fixed(script, "text/javascript")),
            web.get(
                "/openapi.json", _fixed(msgspec.json.encode(description()), "application/json")
            ),
        ]
    )
    return app


class Answers:
    def __init__(self, service: "Service", site: Site) -> None:
        self._site, self._token = site, service.settings.token
        self._for_strangers = Asker(service, partial(answer_strangers, service))
        self._for_plans = Asker(service, partial(_with_onward, service))
        self._for_owner = Asker(service, service.answer)
        self._policy = PrefetchPolicy(service.settings.keep_query, service.settings.no_prefetch)

    async def predict(self, request: web.Request) -> web.Response:
        body = None
        if request.method == "POST":
            asked = wire.decode_request(body := await read_body(request))
        else:
            asked = read_query(request, wire.Request, LISTS)
            asked.items = asked.items or []
        if asked.session is not None or asked.visitor is not None:
            raise InputError("send the trail as `items`: this listener looks up no one's session")
        asker = self._for_owner if has_token(request, self._token) else self._for_strangers
        reply = await asker.ask(asked)
        as_json = wire.is_json(body)
        kind = "application/json" if as_json else "application/msgpack"
        return web.Response(body=wire.encode(reply, as_json), content_type=kind)

    async def prefetch(self, request: web.Request) -> web.Response:
        return json_response(await self._plan(await read_json(request, Trail)))

    async def rules(self, request: web.Request) -> web.Response:
        plan = await self._plan(read_query(request, Trail, LISTS))
        response = json_response(speculation_rules([page.item for page in plan.pages]))
        response.content_type = "application/speculationrules+json"
        if plan.partial:
            response.headers["Foretree-Partial"] = "true"
        return response

    async def _plan(self, trail: Trail) -> Plan:
        seen: list[str | int] = list(self._pages(trail.items))
        reply, onward = await self._for_plans.ask(wire.Request(items=seen, k=CANDIDATES))
        # A popular item's score is its share of all views, and says nothing of this click.
        likely = reply.predictions if reply.source == "model" else []
        pages = [
            page
            for page in (wire.Scored(each.item, onward * each.score) for each in likely)
            if page.score >= trail.threshold
            and page.item not in seen[-1:]
            and self._policy.allows(page.item)
        ]
        return Plan(reply.predictions, reply.source, onward, pages[: trail.budget], reply.partial)

    def _pages(self, urls: list[str]) -> Iterator[str]:
        for url in urls:
            with suppress(Dropped):
                yield page_of(self._site, url)


def _with_onward(service: "Service", asked: list[wire.Request]) -> list[tuple[wire.Reply, float]]:
    shards = service.whole_model()
    onward = shards.onward([request.items or [] for request in asked])
    return list(zip(answer_strangers(service, asked, shards), onward))


def _fixed(body: bytes, kind: str) -> Handler:
    """A file that is the same for everyone."""
    headers = {"Cache-Control": "public, max-age=3600", "Access-Control-Allow-Origin": "*"}

    async def serve(request: web.Request) -> web.Response:
        response = web.Response(body=body, content_type=kind, charset="utf-8", headers=headers)
        response.headers["Vary"] = "Accept-Encoding"
        response.enable_compression()
        return response

    return serve
