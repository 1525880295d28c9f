"""The admin routes for one visitor's data: to export it, and to erase it."""

import asyncio

from aiohttp import web
from msgspec import Struct

from foretree.answering.requests import Request
from foretree.errors import ForetreeError, InputError
from foretree.records import Item, Items, Record
from foretree.web.addresses import is_address, not_found, unchecked, visitor_ids
from foretree_stream.http.answers import reply_or_raise
from foretree_stream.http.backend import Backend
from foretree_stream.http.exchange import Refusal, read_message, respond
from foretree_stream.protocol.bodies import Accepted, History


class Visitor(Struct, forbid_unknown_fields=True):
    visitor: Item | Items


class Erasure(Struct, forbid_unknown_fields=True):
    visitor: Item | None = None
    user: Item | None = None


def visitor_routes(backend: Backend) -> list[web.RouteDef]:
    async def history_of(names: list[Item]) -> History:
        backend.require_warm()
        ids = dict.fromkeys(id for name in names for id in visitor_ids(str(name)))
        requests = [Request(visitor=id, history=True) for id in ids]
        answers = await asyncio.to_thread(backend.answer, requests, True, False)
        return History.of(list(map(reply_or_raise, requests, answers)))

    async def history(request: web.Request) -> web.Response:
        named = (await read_message(request, Visitor)).visitor
        return await respond(
            request, await history_of(named if isinstance(named, list) else [named])
        )

    async def forget(request: web.Request) -> web.Response:
        erasure = await read_message(request, Erasure)
        if (erasure.visitor is None) is (erasure.user is None):
            raise InputError("an erasure names either a `visitor` or a `user`")
        if erasure.user is not None:
            visitors = await asyncio.to_thread(backend.forget_user, str(erasure.user))
            return await respond(request, Accepted(visitors))
        name = str(erasure.visitor)
        try:
            is_missed = is_address(name) and not (await history_of([name])).sessions
        except ForetreeError as error:
            raise unchecked(error) from None
        finally:
            await backend.write([Record(forget=id) for id in visitor_ids(name)])
        if is_missed:
            raise Refusal(422, "address_not_found", str(not_found([name])))
        return await respond(request, Accepted(1))

    return [web.post("/v1/history", history), web.post("/v1/forget", forget)]
