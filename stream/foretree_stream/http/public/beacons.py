"""Page views, carts and orders from browsers, on their way to the log."""

import time

from aiohttp import web

from foretree.errors import InputError
from foretree.records import Item, Prediction, Record
from foretree.web.bots import is_bot, is_prefetch
from foretree.web.urls import Dropped, is_url
from foretree_stream.http.backend import Backend
from foretree_stream.http.exchange import Refusal, json_response, read_message
from foretree_stream.http.public.beacon_metrics import BeaconMetrics
from foretree_stream.http.public.clients import sign, visitor_of
from foretree_stream.http.public.gateway import Gateway
from foretree_stream.http.public.messages import Beacon, Receipt
from foretree_stream.http.public.pages import Pages
from foretree_stream.http.public.visits import Step, Visits
from foretree_stream.telemetry.sampler import PRODUCTS_SESSION

PURPOSE_HEADERS = ("Sec-Purpose", "Purpose", "X-Moz")


class Beacons:
    """A beacon sets no time, and the visitor's id is part of its session's and its order's.

    So nobody can extend another's session, or have another's order taken for a repeat.
    """

    def __init__(self, backend: Backend, gateway: Gateway, pages: Pages, visits: Visits) -> None:
        self._backend, self._gateway, self._pages, self._visits = backend, gateway, pages, visits
        self._metrics = BeaconMetrics(backend.registry)

    async def receive(self, request: web.Request) -> web.Response:
        if not self._gateway.origins:
            raise Refusal(403, "closed", "beacons are off until --origin names a site")
        if "Origin" not in request.headers:
            raise Refusal(403, "origin", "a beacon needs the Origin header of an allowed site")
        beacon = await read_message(request, Beacon)
        if beacon.action != "view" and not beacon.products:
            raise InputError(f"the action `{beacon.action}` needs `products`")
        visitor = visitor_of(beacon.visitor, self._gateway.proxies.client(request))
        try:
            _check_person(request)
            page = self._pages.name(beacon.page)
            if beacon.update:
                self._metrics.count_chosen(beacon)
                return json_response(Receipt(sign(visitor)))
            if beacon.products:
                await self._learn_products(visitor, beacon.products, beacon)
            else:
                await self._learn_view(visitor, page, beacon)
        except Dropped as reason:
            self._metrics.beacons.labels(str(reason)).inc()
            return json_response(Receipt(dropped=str(reason)))
        self._metrics.beacons.labels("learned").inc()
        return json_response(Receipt(sign(visitor)))

    async def _learn_view(self, visitor: str, page: str, beacon: Beacon) -> None:
        earlier = self._pages.trail(beacon.trail or [])
        if earlier[-1:] == [page] and not beacon.branch:
            raise Dropped("same page")  # Only a part of the URL that is not kept has changed.
        trail = earlier if earlier[-1:] == [page] else [*earlier, page]
        if beacon.session is None and beacon.trail is not None:
            step = self._visits.step_without_storage(visitor, trail)
        else:
            step = Step(trail[-2:] if beacon.branch else [page], beacon.session)
        session = step.session and f"{visitor}:{step.session}"
        await self._backend.write([Record([*step.pages], session, visitor)])
        if beacon.trail is not None:
            self._visits.learn(visitor, trail, beacon.branch)
        self._metrics.count_view(beacon)
        self._tell_monitor(visitor, page, beacon)

    async def _learn_products(self, visitor: str, items: list[Item], beacon: Beacon) -> None:
        """Products get a session of their own, so that they do not stand between the pages."""
        items = [self._pages.name(str(item)) if is_url(str(item)) else item for item in items]
        session = beacon.session and f"{visitor}:{beacon.session}{PRODUCTS_SESSION}"
        order = None if beacon.order is None else f"{visitor}:{beacon.order}"
        await self._backend.write([Record(items, session, visitor, id=order, action=beacon.action)])

    def _tell_monitor(self, visitor: str, page: str, beacon: Beacon) -> None:
        sampler = self._backend.sampler
        if beacon.used and not beacon.hovered:
            sampler.prefetch_used(visitor, beacon.group)
        if beacon.wait is not None:
            sampler.waited(visitor, beacon.group, beacon.wait / 1000)
        if beacon.source:
            served = [Prediction(p.item, min(max(p.score, 0), 1)) for p in beacon.predictions]
            fetched = beacon.chosen if beacon.group == "live" else 0
            now = time.time()
            sampler.served(visitor, [page], served, beacon.source, now, beacon.group, fetched)


def _check_person(request: web.Request) -> None:
    if any(is_prefetch(request.headers.get(name, "")) for name in PURPOSE_HEADERS):
        raise Dropped("prefetch")
    if is_bot(request.headers.get("User-Agent", "")[:512]):
        raise Dropped("bot")
