"""Page views from browsers, on their way to the sessions topic."""

import time
from typing import get_args

from aiohttp import web
from prometheus_client import CollectorRegistry, Counter, Histogram

from foretree.limits import MAX_ITEM_LENGTH
from foretree.records import Record
from foretree.scorers.queries import Prediction
from foretree.web.bots import is_bot, is_prefetch
from foretree.web.urls import Dropped, Site
from foretree_stream.http.backend import Backend
from foretree_stream.http.exchange import Refusal, json_response, read_message
from foretree_stream.http.public.clients import sign, visitor_of
from foretree_stream.http.public.gate import Gate
from foretree_stream.http.public.messages import Beacon, Group, Receipt

PURPOSE_HEADERS = ("Sec-Purpose", "Purpose", "X-Moz")
WAIT_BOUNDS = (0.01, 0.025, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4)
LONGEST_WAIT = 60


def page_of(site: Site, url: str) -> str:
    page = site.page(url)
    if len(page) > MAX_ITEM_LENGTH:
        raise Dropped("invalid URL")
    return page


class Beacons:
    def __init__(self, backend: Backend, site: Site, gate: Gate) -> None:
        self._backend, self._site, self._gate = backend, site, gate
        self._tally = Tally(backend.registry)

    async def receive(self, request: web.Request) -> web.Response:
        if not self._gate.origins:
            raise Refusal(403, "closed", "beacons are off until --origin names a site")
        if "Origin" not in request.headers:
            raise Refusal(403, "origin", "a beacon needs the Origin header of an allowed site")
        beacon = await read_message(request, Beacon)
        visitor = visitor_of(beacon.visitor, self._gate.proxies.client(request))
        try:
            page = self._viewed_page(request, beacon)
        except Dropped as reason:
            self._tally.beacons.labels(str(reason)).inc()
            return json_response(Receipt(dropped=str(reason)))
        # The visitor's id is part of the session's, so nobody can extend another's session.
        session = beacon.session and f"{visitor}:{beacon.session}"
        await self._backend.write([Record([page], session, visitor)])
        self._tally.count(beacon)
        self._tell_monitor(visitor, page, beacon)
        return json_response(Receipt(sign(visitor)))

    def _viewed_page(self, request: web.Request, beacon: Beacon) -> str:
        if any(is_prefetch(request.headers.get(name, "")) for name in PURPOSE_HEADERS):
            raise Dropped("prefetch")
        if is_bot(request.headers.get("User-Agent", "")[:512]):
            raise Dropped("bot")
        return page_of(self._site, beacon.page)

    def _tell_monitor(self, visitor: str, page: str, beacon: Beacon) -> None:
        sampler = self._backend.sampler
        if beacon.used:
            sampler.prefetch_used(visitor, beacon.group)
        if beacon.source:
            served = [Prediction(p.item, min(max(p.score, 0), 1)) for p in beacon.predictions]
            fetched = beacon.chosen if beacon.group == "live" else 0
            now = time.time()
            sampler.served(visitor, [page], served, beacon.source, now, beacon.group, fetched)


class Tally:
    def __init__(self, registry: CollectorRegistry) -> None:
        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(name, text, labels, "foretree", registry=registry)

        self.beacons = counter("beacons", "Beacons, by what became of them.", "outcome")
        self._views = counter("page_views", "Page views that were learned.", "group")
        self._chosen = counter("prefetches", "Pages chosen. Only `live` fetches them.", "group")
        self._used = counter("prefetches_used", "Page views that came from a prefetch.")
        self._waits = Histogram(
            "foretree_page_wait_seconds",
            "Time from the start of a navigation to the page's first byte.",
            ["group"],
            buckets=WAIT_BOUNDS,
            registry=registry,
        )
        self.beacons.labels("learned")
        for group in get_args(Group):
            for metric in (self._views, self._chosen, self._waits):
                metric.labels(group)

    def count(self, beacon: Beacon) -> None:
        self.beacons.labels("learned").inc()
        self._views.labels(beacon.group).inc()
        self._chosen.labels(beacon.group).inc(beacon.chosen)
        self._used.inc(beacon.used)
        if beacon.wait is not None:
            self._waits.labels(beacon.group).observe(min(beacon.wait / 1000, LONGEST_WAIT))
