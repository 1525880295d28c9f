"""A service's two listeners, as its settings ask for them."""

import logging
import os
from contextlib import ExitStack

from aiohttp import web

from foretree.errors import InputError
from foretree.web.addresses import KEY_VARIABLE, address_key
from foretree_stream.http.admin.app import admin_app
from foretree_stream.http.admin.control import control_routes
from foretree_stream.http.admin.mining import mining_routes
from foretree_stream.http.admin.status import add_status_page
from foretree_stream.http.admin.visitors import visitor_routes
from foretree_stream.http.admin.writes import write_routes
from foretree_stream.http.answers import Answers
from foretree_stream.http.backend import Backend
from foretree_stream.http.connections import raise_descriptor_limit
from foretree_stream.http.listener import Listener, parse_address
from foretree_stream.http.public.app import public_app
from foretree_stream.settings import Settings

LOOPBACK = frozenset({"127.0.0.1", "::1", "localhost"})

log = logging.getLogger(__name__)


class Listeners:
    def __init__(self, backend: Backend) -> None:
        settings = backend.settings
        check_beacon_key(settings)
        self.admin = Listener(_admin_app(backend), settings.admin) if settings.admin else None
        self.public = Listener(public_app(backend), settings.http) if settings.http else None
        self._running = ExitStack()

    def start(self) -> None:
        raise_descriptor_limit()
        with ExitStack() as started:
            for role, listener in ("admin", self.admin), ("public", self.public):
                if listener:
                    started.enter_context(listener)
                    log.info("the %s listener is at %s", role, listener.url)
            self._running = started.pop_all()

    def stop(self) -> None:
        self._running.close()


def _admin_app(backend: Backend) -> web.Application:
    app = admin_app(
        backend.registry,
        lambda: "\n".join(backend.faults()),
        lambda: "\n".join(backend.unready()),
        backend.settings.token,
        [
            *Answers(backend).routes(),
            *write_routes(backend),
            *visitor_routes(backend),
            *control_routes(backend),
            *mining_routes(backend),
        ],
    )
    add_status_page(app, backend)
    return app


def check_beacon_key(settings: Settings) -> None:
    """A key that is made on the spot would differ between hosts, and go with its container."""
    if not (settings.http and settings.origin):
        return
    host, _ = parse_address(settings.http)
    if host not in LOOPBACK and KEY_VARIABLE not in os.environ:
        raise InputError(
            f"to take beacons on {host}, set {KEY_VARIABLE} to a secret that all "
            "replicas share, such as the output of `openssl rand -hex 32`"
        )
    address_key()
