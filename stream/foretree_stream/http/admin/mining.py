"""The admin routes that mine the live model."""

import asyncio
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from threading import Event, Lock
from typing import Any

from aiohttp import web

from foretree import Model
from foretree.errors import InputError
from foretree.mining.queries import DEFAULT_LIMIT, Query, TooManyResultsError
from foretree_stream.http.backend import Backend
from foretree_stream.http.exchange import Refusal, read_message
from foretree_stream.protocol.findings import ROUTES, to_json

TURN_SECONDS = 1
"""How long to wait for the search before, which may be on its way out."""


def mining_routes(backend: Backend) -> list[web.RouteDef]:
    searching = Lock()
    spare_cores = max(1, (os.cpu_count() or 1) - 1)  # One is left to the predictions.

    def search(query: Query, request: web.Request, abandoned: Event) -> Sequence[Any]:
        def check_wanted(_done: float, _found: int) -> None:
            if abandoned.is_set() or request.transport is None:
                raise Refusal(503, "abandoned", "the search was stopped")

        if not searching.acquire(timeout=TURN_SECONDS):
            raise Refusal(429, "busy", "another search is running", Retry_After="5")
        try:
            return backend.model.mine(query, spare_cores, check_wanted)
        except TooManyResultsError as error:
            raise Refusal(422, "too_many_results", str(error)) from None
        finally:
            searching.release()

    async def mine(kind: type[Query], request: web.Request) -> web.StreamResponse:
        backend.require_every_shard("mining")
        backend.require_warm()
        require_caught_up(backend.model)
        query, abandoned = await read_message(request, kind), Event()
        if getattr(query, "limit", 0) > DEFAULT_LIMIT:
            raise InputError(f"a service's limit is at most {DEFAULT_LIMIT:,}: mine its snapshot")
        try:
            results = await asyncio.to_thread(search, query, request, abandoned)
        finally:
            abandoned.set()
        return await send_pieces(request, to_json(query.noun, results))

    return [web.post(path, partial(mine, kind)) for kind, path in ROUTES.items()]


def require_caught_up(model: Model) -> None:
    """A shard that is replaying shows none of its sessions, so every support would be too low."""
    if not all(shard.active for shard in model.store.shards.values()):
        raise Refusal(503, "replaying", "a shard is still catching up", Retry_After="5")


async def send_pieces(request: web.Request, pieces: Iterator[bytes]) -> web.StreamResponse:
    """Encoding all at once would keep the interpreter from the predictions for seconds."""
    headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
    response = web.StreamResponse(headers=headers | {"Content-Type": "application/json"})
    with suppress(ConnectionError):
        await response.prepare(request)
        while piece := await asyncio.to_thread(next, pieces, b""):
            await response.write(piece)
    return response
