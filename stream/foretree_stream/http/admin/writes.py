"""The admin routes that teach the model. Each change goes through the log."""

import asyncio
from typing import Any

from aiohttp import web
from msgspec import Struct

from foretree.errors import InputError
from foretree.records import Items, Record
from foretree.web.addresses import visitor_ids
from foretree_stream.http.backend import Backend
from foretree_stream.http.exchange import read_message, respond
from foretree_stream.protocol.bodies import Accepted, ItemsReport, Records


class Sessions(Struct, forbid_unknown_fields=True):
    sessions: list[Items | Record]


class Entries(Struct, forbid_unknown_fields=True):
    items: list[Any]


def write_routes(backend: Backend) -> list[web.RouteDef]:
    async def sessions(request: web.Request) -> web.Response:
        given = (await read_message(request, Sessions)).sessions
        records = [Record(each) if isinstance(each, list) else each for each in given]
        for place, record in enumerate(records):
            if not record.items or record.forget is not None:
                raise InputError(f"`sessions[{place}]` needs at least one item, and no `forget`")
        await backend.write(records)
        return await respond(request, Accepted(len(records)))

    async def records(request: web.Request) -> web.Response:
        given, records = (await read_message(request, Records)).records, []
        for place, record in enumerate(given):
            if (not record.items) is (record.forget is None):
                raise InputError(f"`records[{place}]` has either `items` or `forget`")
            records += [record] if record.items else _under_each_id(record)
        await backend.write(records)
        return await respond(request, Accepted(len(given)))

    async def items(request: web.Request) -> web.Response:
        given = (await read_message(request, Entries)).items
        if problem := backend.model.catalogue.overrun():
            raise InputError(problem)
        entries, loaded = await asyncio.to_thread(backend.model.catalogue.screen, given)
        await asyncio.wrap_future(await asyncio.to_thread(backend.log.set_items, entries))
        return await respond(request, ItemsReport.of(loaded))

    return [
        web.post("/v1/sessions", sessions),
        web.post("/v1/records", records),
        web.post("/v1/items", items),
    ]


def _under_each_id(erasure: Record) -> list[Record]:
    """An address is stored as a hash under this service's key, which the caller may not have."""
    hashes = visitor_ids(str(erasure.forget))[1:]
    return [erasure, *(Record(forget=each, time=erasure.time) for each in hashes)]
