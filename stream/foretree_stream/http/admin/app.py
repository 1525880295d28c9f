"""The admin listener. Every route needs the token, unless it is marked `@open_route`."""

import asyncio
from collections.abc import Callable, Iterable
from typing import TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder

from foretree_stream.http.exchange import Refusal, error_response, has_token, no_such_route
from foretree_stream.protocol.bodies import MAX_ADMIN_BODY

Route = TypeVar("Route", bound=Handler)


def open_route(handler: Route) -> Route:
    """Mark a handler that neither changes nor reveals stored sessions."""
    handler.is_open = True  # type: ignore[attr-defined]
    return handler


def admin_app(
    registry: CollectorRegistry,
    unhealthy: Callable[[], str | None],
    unready: Callable[[], str | None],
    token: str | None = None,
    routes: Iterable[web.AbstractRouteDef] = (),
) -> web.Application:
    """`unhealthy` and `unready` give the reason, or None when all is well."""

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            match = request.match_info
            if isinstance(match.http_exception, web.HTTPNotFound):
                raise no_such_route(each.canonical for each in app.router.resources())
            if not (match.http_exception or getattr(match.handler, "is_open", False)):
                _check_token(request, token)
            response = await handler(request)
        except Exception as error:
            response = error_response(error)
        response.headers.setdefault("Cache-Control", "no-store")
        response.headers["X-Content-Type-Options"] = "nosniff"
        return response

    @open_route
    async def metrics(request: web.Request) -> web.Response:
        encode, content_type = choose_encoder(request.headers.get("Accept", ""))
        body = await asyncio.to_thread(encode, registry)
        return web.Response(body=body, headers={"Content-Type": content_type})

    app = web.Application(middlewares=[guard], client_max_size=MAX_ADMIN_BODY)
    app.router.add_get("/metrics", metrics)
    app.router.add_get("/healthz", _probe(unhealthy))
    app.router.add_get("/readyz", _probe(unready))
    app.add_routes(routes)
    return app


def _probe(trouble: Callable[[], str | None]) -> Handler:
    @open_route
    async def probe(request: web.Request) -> web.Response:
        reason = trouble()
        return web.Response(text=f"{reason or 'ok'}\n", status=503 if reason else 200)

    return probe


def _check_token(request: web.Request, token: str | None) -> None:
    if not token:
        raise Refusal(403, "closed", "this route is closed until FORETREE_TOKEN is set")
    if not has_token(request, token):
        message = "send the admin token in the header `Authorization: Bearer TOKEN`"
        raise Refusal(401, "unauthorized", message, WWW_Authenticate="Bearer")
