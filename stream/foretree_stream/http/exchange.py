"""Reading requests and writing responses, the same way on both listeners."""

import asyncio
import hmac
import logging
import re
from codecs import BOM_UTF8
from typing import Any, TypeVar

import msgspec
from aiohttp import web

from foretree.errors import ForetreeError, InputError
from foretree.limits import MAX_ITEM_LENGTH
from foretree_stream.protocol import wire

Shape = TypeVar("Shape", bound=msgspec.Struct)
BODY_SECONDS = 30
LISTS = frozenset({"items", "exclude", "only"})
LONG_NUMBER = re.compile(rb"(?<!\d)\d{%d}" % (MAX_ITEM_LENGTH + 1))
"""An item may be an integer, and its type cannot limit its digits."""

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
    as_json = request.method != "POST" or wire.is_json(await request.read())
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


async def read_json(request: web.Request, shape: type[Shape]) -> Shape:
    """The body as `shape`, whatever its Content-Type says."""
    return _decode(await read_body(request), shape, as_json=True)


async def read_message(request: web.Request, shape: type[Shape]) -> Shape:
    """Like `read_json`, for a body that may also be msgpack."""
    body = await read_body(request)
    return _decode(body, shape, wire.is_json(body))


def _decode(body: bytes, shape: type[Shape], as_json: bool) -> Shape:
    if not body:
        raise Refusal(400, "malformed", "the body is empty")
    if as_json and len(body) > MAX_ITEM_LENGTH and LONG_NUMBER.search(body):
        raise InputError(f"a number has at most {MAX_ITEM_LENGTH:,} digits")
    decode = msgspec.json.decode if as_json else msgspec.msgpack.decode
    try:
        return decode(body.removeprefix(BOM_UTF8), type=shape)
    except msgspec.ValidationError as error:
        raise InputError(f"{str(error).replace('$.', ''):.300}") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Refusal(400, "malformed", str(error)) from None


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
        case wire.BadMessage():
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
