"""What every public request passes through: the origin allow-list, the rate limit, the headers."""

import logging
import time
from collections.abc import Iterable
from functools import cache
from math import ceil
from typing import cast

import ada_url
from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CollectorRegistry, Counter

from foretree.errors import InputError
from foretree.records import Item
from foretree_stream.http.costs import extra_cost_of_body
from foretree_stream.http.exchange import (
    Refusal,
    error_response,
    has_token,
    no_such_route,
    read_body,
)
from foretree_stream.http.public.clients import SIGNED, Proxies, RateLimit, visitor_of
from foretree_stream.http.public.headers import with_headers
from foretree_stream.settings import Settings

PREFLIGHT = {
    "Access-Control-Allow-Methods": "GET, POST",
    "Access-Control-Allow-Headers": "Content-Type",
    "Access-Control-Max-Age": "7200",
}
LOGGED_ORIGINS = 10

log = logging.getLogger(__name__)


class Gateway:
    """It finds the route itself: aiohttp's router and middleware cost as much as a prediction."""

    def __init__(self, settings: Settings, registry: CollectorRegistry) -> None:
        self.origins = frozenset(map(_origin, settings.origin))
        self.proxies = Proxies(settings.proxy)
        self._limit = RateLimit(settings.rate_limit) if settings.rate_limit else None
        self._token = settings.token
        self._routes: dict[str, dict[str, Handler]] = {}
        self._refused: set[str] = set()
        labels = ["route", "status"]
        requests = Counter("foretree_http_requests", "Public requests.", labels, registry=registry)
        self._counter = cache(requests.labels)
        self._counter("/v1/predict", 200)

    def add_routes(self, routes: Iterable[web.RouteDef]) -> None:
        for route in routes:
            methods = self._routes.setdefault(route.path, {})
            for method in ("GET", "HEAD") if route.method == "GET" else (route.method,):
                methods[method] = cast(Handler, route.handler)

    async def handle(self, request: web.Request) -> web.StreamResponse:
        origin, path, method = request.headers.get("Origin"), request.path, request.method
        handler = self._routes.get(path, {}).get(method)
        try:
            if path.startswith("/v1/"):
                self._check_origin(origin)
                # The body comes first, so that a route's charge counts before the next request.
                is_post = handler and method == "POST"
                self._check_rate(request, await _invited_body(request) if is_post else b"")
            response = await handler(request) if handler else self._without_route(path, method)
        except Exception as error:
            response = error_response(error)
        self._counter(path if handler else "other", response.status).inc()
        return with_headers(request, response, origin if origin in self.origins else None)

    def charge(self, request: web.Request, cost: int) -> None:
        """Take `cost` more calls from the allowance of a client that was let through."""
        if self._limit and not has_token(request, self._token):
            self._limit.charge(self.proxies.client(request), cost)

    def identify(self, request: web.Request, signed: Item | None) -> str | None:
        """The visitor that this caller's beacons have. None if it is no browser."""
        if signed is None and "Origin" in request.headers:
            return visitor_of(None, self.proxies.client(request))
        if isinstance(signed, str) and SIGNED.fullmatch(signed):
            return visitor_of(signed, self.proxies.client(request))
        return None

    def _without_route(self, path: str, method: str) -> web.Response:
        if method == "OPTIONS":
            return web.Response(status=204, headers=PREFLIGHT)
        if path in self._routes:
            raise web.HTTPMethodNotAllowed(method, self._routes[path])
        raise no_such_route(self._routes)

    def _check_rate(self, request: web.Request, body: bytes) -> None:
        if self._limit and not has_token(request, self._token):
            client = self.proxies.client(request)
            if wait := self._limit.wait(client, time.monotonic()):
                message = "too many or too large requests from this address: see --rate-limit"
                raise Refusal(429, "rate_limited", message, Retry_After=str(ceil(wait)))
            if body:
                self._limit.charge(client, extra_cost_of_body(body))

    def _check_origin(self, origin: str | None) -> None:
        if origin is not None and origin not in self.origins:
            # The page cannot read this refusal, so only the log can tell the site's owner.
            if origin not in self._refused and len(self._refused) < LOGGED_ORIGINS:
                self._refused.add(origin)
                log.warning("refused a site that --origin does not name", extra={"origin": origin})
            raise Refusal(403, "origin", "this site is not among those that --origin allows")


async def _invited_body(request: web.Request) -> bytes:
    """Some clients send a large body only once they are told to."""
    if request.headers.get("Expect", "").lower() == "100-continue" and request.transport:
        request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    return await read_body(request)


def _origin(text: str) -> str:
    """The origin as a browser writes it."""
    if ada_url.check_url(text) and "*" not in text:
        url = ada_url.URL(text)
        if url.protocol in ("http:", "https:") and url.pathname == "/":
            return url.origin
    raise InputError(f"{text!r} is not an origin: write each one like https://shop.example")
