"""Reading requests and writing responses, the same way on both listeners."""

import asyncio
import logging
from codecs import BOM_UTF8
from typing import TypeVar

import msgspec
from aiohttp import web

from foretree.errors import ForetreeError, InputError
from foretree_stream.protocol.wire import BadMessage

Shape = TypeVar("Shape", bound=msgspec.Struct)
BODY_SECONDS = 30
LISTS = frozenset({"items", "exclude", "only"})

log = logging.getLogger(__name__)


class Refusal(ForetreeError):
    """Ends a request with this status and an error object."""

    def __init__(self, status: int, code: str, message: str, **headers: str) -> None:
        super().__init__(message)
        self.status, self.code = status, code
        self.headers = {name.replace("_", "-"): value for name, value in headers.items()}


def json_response(value: object, status: int = 200) -> web.Response:
    """Anything that msgspec encodes. A named tuple would become an array: pass `_asdict()`."""
    body = msgspec.json.encode(value)
    return web.Response(body=body, status=status, content_type="application/json")


async def read_body(request: web.Request) -> bytes:
    try:
        async with asyncio.timeout(BODY_SECONDS):
            return await request.read()
    except (TimeoutError, ConnectionError, web.RequestPayloadError):
        raise InputError("the body did not arrive whole") from None


async def read_json(request: web.Request, shape: type[Shape]) -> Shape:
    """The body as `shape`, whatever its Content-Type says."""
    body = await read_body(request)
    try:
        return msgspec.json.decode(body.removeprefix(BOM_UTF8), type=shape)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(str(error).replace("$.", "")) from None


def read_query(request: web.Request, shape: type[Shape]) -> Shape:
    """The query string as `shape`. The parameters that are lists may be repeated."""
    query, known = request.query, shape.__struct_fields__
    if unknown := [name for name in query if name not in known]:
        raise InputError(f"there is no parameter `{unknown[0]:.60}`")
    fields = {name: query.getall(name) if name in LISTS else query[name] for name in set(query)}
    try:
        return msgspec.convert(fields, shape, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError(str(error).replace("$.", "")) from None


def error_response(request: web.Request, error: Exception) -> web.Response:
    """Every failure leaves as `{"error": {"code", "message"}}`."""
    refusal = _as_refusal(request, error)
    body = {"error": {"code": refusal.code, "message": str(refusal)}}
    response = json_response(body, refusal.status)
    response.headers.update(refusal.headers)
    return response


def _as_refusal(request: web.Request, error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case BadMessage():
            return Refusal(400, error.code, str(error))
        case InputError():
            return Refusal(400, "invalid", str(error))
        case ForetreeError():
            return Refusal(503, "unavailable", str(error))
        case web.HTTPNotFound():  # Most often the other listener was meant.
            paths = sorted({each.canonical for each in request.app.router.resources()})
            routes = ", ".join(path for path in paths if not path.startswith("/status/"))
            return Refusal(404, "not_found", f"this listener has only {routes}")
        case web.HTTPRequestEntityTooLarge():
            return Refusal(413, "too_large", error.text or error.reason)
        case web.HTTPException():
            allow = {"Allow": error.headers["Allow"]} if "Allow" in error.headers else {}
            code = error.reason.lower().replace(" ", "_")
            return Refusal(error.status, code, error.reason, **allow)
    log.error("An HTTP request failed", exc_info=error)
    return Refusal(500, "internal", "the service failed: its log says why")
