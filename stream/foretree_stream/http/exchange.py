"""Reading requests and writing responses, the same way on both listeners."""

import asyncio
import hmac
import logging
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, TypeVar

import msgspec
from aiohttp import web

from foretree.errors import ForetreeError, InputError
from foretree_stream.log import DiskFull
from foretree_stream.protocol import wire
from foretree_stream.protocol.bodies import MAX_ADMIN_BODY

Shape = TypeVar("Shape", bound=msgspec.Struct)
BODY_SECONDS = 30
LISTS = frozenset({"items", "exclude", "only", "pin", "candidates"})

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


async def respond(request: web.Request, value: object) -> web.Response:
    """A response in the encoding of the request's body."""
    return encoded_response(value, wire.is_json(await request.read()))


def encoded_response(value: object, as_json: bool) -> web.Response:
    kind = "application/json" if as_json else "application/msgpack"
    return web.Response(body=wire.encode(value, as_json), content_type=kind)


def has_token(request: web.Request, token: str | None) -> bool:
    if not (token and (header := request.headers.get("Authorization"))):
        return False
    scheme, _, given = header.partition(" ")
    if not given.strip() or scheme.lower() != "bearer":
        return False
    return hmac.compare_digest(given.strip().encode(errors="replace"), token.strip().encode())


async def read_body(request: web.Request) -> bytes:
    if request.query_string:  # It would be ignored, and it may hold a filter.
        raise InputError("a POST takes its fields in the body, and none in the URL")
    try:
        if request.content.is_eof():  # It is all here, so the timer can be saved.
            return await request.read()
        async with asyncio.timeout(BODY_SECONDS):
            return await request.read()
    except (TimeoutError, ConnectionError, web.RequestPayloadError):
        raise InputError("the body did not arrive whole") from None


async def read_message(request: web.Request, shape: type[Shape]) -> Shape:
    """The body as `shape`. Its first byte tells JSON from msgpack, whatever its Content-Type."""
    return _decoder(shape)(await read_body(request))


@cache
def _decoder(shape: type[Shape]) -> Callable[[bytes], Shape]:
    return wire.decoder(shape, max_bytes=MAX_ADMIN_BODY)


def read_query(request: web.Request, shape: type[Shape]) -> Shape:
    """The query string as `shape`. The parameters that are lists may be repeated."""
    fields: dict[str, Any] = {}
    for name, value in request.query.items():
        if name not in shape.__struct_fields__:
            raise InputError(f"there is no parameter `{name:.60}`")
        if name in LISTS:
            fields.setdefault(name, []).append(value)
        elif fields.setdefault(name, value) != value:
            raise InputError(f"the parameter `{name}` has two values")
    try:
        return msgspec.convert(fields, shape, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError(str(error).replace("$.", "")) from None


def no_such_route(paths: Iterable[str]) -> Refusal:
    """Most often the other listener was meant."""
    routes = ", ".join(path for path in sorted(set(paths)) if not path.startswith("/status/"))
    return Refusal(404, "not_found", f"this listener has only {routes}")


def error_response(error: Exception) -> web.Response:
    """Every failure leaves as `{"error": {"code", "message"}}`."""
    refusal = _as_refusal(error)
    body = {"error": {"code": refusal.code, "message": str(refusal)}}
    response = json_response(body, refusal.status)
    response.headers.update(refusal.headers)
    return response


def _as_refusal(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case wire.BadMessage():
            return Refusal(400, error.code, str(error))
        case InputError():
            return Refusal(400, "invalid", str(error))
        case DiskFull():
            return Refusal(507, "disk_full", str(error))
        case ForetreeError():
            return Refusal(503, "unavailable", str(error))
        case web.HTTPRequestEntityTooLarge():
            return Refusal(413, "too_large", error.text or error.reason)
        case web.HTTPException():
            allow = {"Allow": error.headers["Allow"]} if "Allow" in error.headers else {}
            code = error.reason.lower().replace(" ", "_")
            return Refusal(error.status, code, error.reason, **allow)
    log.error("An HTTP request failed", exc_info=error)
    return Refusal(500, "internal", "the service failed: its log says why")
