"""Calls to a service's admin listener."""

from typing import Any, TypeVar

import msgspec
import urllib3
from urllib3.exceptions import HTTPError, LocationParseError, ReadTimeoutError

from foretree.errors import ForetreeError, InputError
from foretree_stream.protocol import wire
from foretree_stream.protocol.bodies import Error
from foretree_stream.protocol.errors import ReplyTimeout, RequestFailed, ServiceUnavailable

CONNECT_SECONDS = 5
CONNECTIONS = 16

Shape = TypeVar("Shape")


class Admin:
    """Any thread may call. The token goes to no proxy, and follows no redirect."""

    def __init__(self, url: str, token: str | None) -> None:
        self.url, token = admin_url(url), (token or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise InputError("the token must be printable ASCII")
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._pool = urllib3.PoolManager(headers=headers, maxsize=CONNECTIONS, retries=False)

    def call(self, path: str, message: object, shape: type[Shape], seconds: float | None) -> Shape:
        """POST the message, or GET if it is None. Wait up to `seconds` for that shape."""
        timeout = urllib3.Timeout(total=seconds, connect=CONNECT_SECONDS, read=None)
        url, body = self.url + path, None if message is None else wire.encode(message)
        method = "POST" if body else "GET"
        try:
            response = self._pool.urlopen(method, url, redirect=False, body=body, timeout=timeout)
        except ReadTimeoutError:
            raise ReplyTimeout(f"no reply from {self.url} within {seconds:g} s") from None
        except HTTPError as error:
            reason = error.__cause__ or error.__context__ or error
            raise ServiceUnavailable(f"cannot reach {self.url}: {reason}") from None
        if response.status != 200:
            raise self._refusal(response.status, self._decoded(response, Error).error)
        return self._decoded(response, shape)

    def close(self) -> None:
        self._pool.clear()

    def _decoded(self, response: urllib3.BaseHTTPResponse, shape: type[Shape]) -> Shape:
        codec: Any = msgspec.json if wire.is_json(response.data) else msgspec.msgpack
        try:
            return codec.decode(response.data, type=shape)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise ServiceUnavailable(
                f"{self.url} answered with status {response.status}, and not as foretree does. "
                "Is that a service's admin address?"
            ) from None

    def _refusal(self, status: int, problem: wire.Problem) -> ForetreeError:
        if status >= 500:
            return ServiceUnavailable(f"{self.url} is unavailable: {problem.message}")
        if status == 401:
            problem.message = "set FORETREE_TOKEN to its admin token"
        elif status == 404:
            problem.message += ". Is that its admin address?"
        return RequestFailed(problem)


def admin_url(address: str) -> str:
    """`HOST:PORT` means plain HTTP. A path is kept, for a listener behind a reverse proxy."""
    try:
        url = urllib3.util.parse_url(address if "://" in address else f"http://{address}")
    except (LocationParseError, TypeError):
        url = urllib3.util.Url()
    # The address is not shown, since it may hold a password.
    if url.scheme not in ("http", "https") or not url.host or url.auth or url.query or url.fragment:
        raise InputError("write the service's admin address like http://127.0.0.1:9464")
    return url.url.rstrip("/")
