"""An aiohttp application on a thread of its own, beside the consumers' threads."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from threading import Thread
from typing import Any, NamedTuple, Self

import uvloop
from aiohttp import web
from yarl import URL

from foretree.errors import InputError
from foretree_stream.http.connections import Connections

LOOPBACK = "127.0.0.1"
SHUTDOWN_SECONDS = 3
IDLE_SECONDS = 75

# aiohttp logs a traceback and the client's address for each malformed request.
_quiet = logging.getLogger(f"{__name__}.protocol")
_quiet.setLevel(logging.CRITICAL)


def parse_address(address: str) -> tuple[str, int]:
    """`HOST:PORT`, or `:PORT` or `PORT` for loopback."""
    host, _, port = address.rpartition(":")
    if not (port.isdecimal() and int(port) < 1 << 16):
        raise InputError(f"{address!r} is not an address to listen on: write it as HOST:PORT")
    return host.strip("[]") or LOOPBACK, int(port)


class BareApp(NamedTuple):
    """One handler for every request, with none of the machinery of a `web.Application`."""

    handler: Callable[[Any], Awaitable[web.StreamResponse]]
    max_body: int


class Listener:
    """Serves `app` from `start` until `stop`. Port 0 takes a free one, which `url` then names."""

    def __init__(self, app: web.Application | BareApp, address: str) -> None:
        self.host, self.port = parse_address(address)
        self._server: asyncio.Server | None = None
        self._loop = uvloop.new_event_loop()
        self._runner = _runner(app, self._loop)
        self._thread = Thread(target=self._loop.run_forever, name="foretree-http", daemon=True)

    @property
    def url(self) -> str:
        return str(URL.build(scheme="http", host=self.host, port=self.port))

    def start(self) -> Self:
        self._thread.start()
        try:
            self._run(self._bind())
        except OSError as error:
            self.stop()
            reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise InputError(f"cannot listen on {self.host}:{self.port}: {reason}") from None
        return self

    def stop(self) -> None:
        if self._thread.is_alive():
            self._run(self._close())
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
        self._loop.close()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    async def _bind(self) -> None:
        await self._runner.setup()
        assert self._runner.server
        connections = Connections(
            self._runner.server, access_log=None, logger=_quiet, keepalive_timeout=IDLE_SECONDS
        )
        loop = asyncio.get_running_loop()
        self._server = await loop.create_server(connections, self.host, self.port)
        self.port = self._server.sockets[0].getsockname()[1]

    async def _close(self) -> None:
        if self._server:
            self._server.close()
        await self._runner.cleanup()

    def _run(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()


def _runner(app: web.Application | BareApp, loop: asyncio.AbstractEventLoop) -> web.BaseRunner:
    if isinstance(app, web.Application):
        return web.AppRunner(app, shutdown_timeout=SHUTDOWN_SECONDS)
    requests = partial(web.Request, loop=loop, client_max_size=app.max_body)
    server = web.Server(app.handler, request_factory=requests, loop=loop)
    return web.ServerRunner(server, shutdown_timeout=SHUTDOWN_SECONDS)
