"""Prefetch plans: the pages that are likely to come next, and safe to fetch ahead."""

from collections.abc import Iterator
from contextlib import suppress

from aiohttp import web

from foretree.readers.hygiene import Dropped, Site
from foretree.web.prefetching import PrefetchPolicy, speculation_rules
from foretree_stream.http.backend import Backend
from foretree_stream.http.batching import Batcher
from foretree_stream.http.exchange import json_response, read_message, read_query
from foretree_stream.http.public.beacons import page_of
from foretree_stream.http.public.messages import CANDIDATES, Plan, Trail
from foretree_stream.protocol import wire


class Plans:
    def __init__(self, backend: Backend, site: Site) -> None:
        self._site, self._batcher = site, Batcher(backend, trusted=False, onward=True)
        self._policy = PrefetchPolicy(backend.settings.keep_query, backend.settings.no_prefetch)

    async def prefetch(self, request: web.Request) -> web.Response:
        return json_response(await self._plan(await read_message(request, Trail)))

    async def rules(self, request: web.Request) -> web.Response:
        plan = await self._plan(read_query(request, Trail))
        response = json_response(speculation_rules([page.item for page in plan.pages]))
        response.content_type = "application/speculationrules+json"
        if plan.partial:
            response.headers["Foretree-Partial"] = "true"
        return response

    async def _plan(self, trail: Trail) -> Plan:
        seen: list[str | int] = list(self._pages(trail.items))
        answer = await self._batcher.ask(wire.Request(items=seen, k=CANDIDATES))
        # A popular item's score is its share of all views, and says nothing of this click.
        likely = answer.predictions if answer.source == "model" else []
        pages = [
            page
            for page in (wire.Scored(each.item, answer.onward * each.score) for each in likely)
            if page.score >= trail.threshold
            and page.item not in seen[-1:]
            and self._policy.allows(page.item)
        ]
        pages = pages[: trail.budget]
        predictions = [wire.Scored(*each) for each in answer.predictions]
        return Plan(predictions, answer.source, answer.onward, pages, answer.partial)

    def _pages(self, urls: list[str]) -> Iterator[str]:
        for url in urls:
            with suppress(Dropped):
                yield page_of(self._site, url)
