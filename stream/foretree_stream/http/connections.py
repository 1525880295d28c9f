"""A bound on open connections, so that idle ones cannot use up the process's file descriptors."""

import asyncio
import resource
from collections import OrderedDict
from typing import Any

from aiohttp import web

MAX_CONNECTIONS = 20_000


def raise_descriptor_limit() -> None:
    """The usual soft limit is 1,024, and the hard one far higher."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 3 * MAX_CONNECTIONS)), hard))


def _connection_limit() -> int:
    """Two listeners at their limit leave a third of the descriptors to the log and snapshots."""
    descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return min(descriptors // 3, MAX_CONNECTIONS)


class Connections:
    """A protocol factory. At the limit, a new connection replaces the longest silent one."""

    def __init__(self, server: web.Server, **options: Any) -> None:
        self._server, self._options, self._limit = server, options, _connection_limit()
        self._open: OrderedDict[_Connection, asyncio.Transport] = OrderedDict()

    def __call__(self) -> web.RequestHandler:
        if len(self._open) >= self._limit:
            _, transport = self._open.popitem(last=False)
            transport.abort()
        connection = _Connection(self._server, loop=asyncio.get_running_loop(), **self._options)
        connection.all_open = self._open
        return connection


class _Connection(web.RequestHandler):
    all_open: OrderedDict["_Connection", Any]
    """The listener's connections, in the order in which they last sent something."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.all_open[self] = transport
        super().connection_made(transport)

    def data_received(self, data: bytes) -> None:
        if self in self.all_open:
            self.all_open.move_to_end(self)
        super().data_received(data)

    def connection_lost(self, exc: BaseException | None) -> None:
        self.all_open.pop(self, None)
        super().connection_lost(exc)
