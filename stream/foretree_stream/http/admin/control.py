"""The admin routes that look into the model, or save it."""

import asyncio
from typing import Annotated

from aiohttp import web
from msgspec import Meta, Struct

from foretree.answering.requests import Request
from foretree.limits import MAX_K
from foretree_stream.http.backend import Backend
from foretree_stream.http.exchange import json_response, read_body, read_message, read_query
from foretree_stream.protocol import wire


class ExplainRequest(Request):
    k: Annotated[int, Meta(ge=1, le=MAX_K)] = 3


class NoFields(Struct, forbid_unknown_fields=True):
    pass


def control_routes(backend: Backend) -> list[web.RouteDef]:
    async def explain(request: web.Request) -> web.Response:
        backend.require_every_shard("explain")
        backend.require_warm()
        asked = wire.checked_request(await read_message(request, ExplainRequest))
        explanations = await asyncio.to_thread(backend.model.explain_request, asked)
        return json_response({"explanations": [each._asdict() for each in explanations]})

    async def snapshot(request: web.Request) -> web.Response:
        backend.require_warm()
        if await read_body(request):
            await read_message(request, NoFields)
        return json_response({"bytes": await asyncio.to_thread(backend.snapshot)})

    async def stats(request: web.Request) -> web.Response:
        read_query(request, NoFields)
        model, states = backend.model, backend.shards()
        shards = {
            name: sizes._asdict() | (states[name]._asdict() if name in states else {})
            for name, sizes in model.stats().items()
        }
        totals = {key: sum(each[key] for each in shards.values()) for key in ("sessions", "events")}
        vocabulary = model.store.vocabulary
        items = {
            "items": len(vocabulary),
            "unavailable": int(model.catalogue.by_id.unavailable.sum()),
        }
        return json_response({"scorer": model.options.scorer, **totals, **items, "shards": shards})

    return [
        web.post("/v1/explain", explain),
        web.post("/v1/snapshot", snapshot),
        web.get("/v1/stats", stats),
    ]
