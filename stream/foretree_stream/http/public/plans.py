"""Prefetch plans: the pages that are likely to come next, and safe to fetch ahead."""

import asyncio
from itertools import compress

from aiohttp import web

from foretree.answering.calibration import CANDIDATES
from foretree.answering.item_stats import item_stats
from foretree.answering.requests import Request
from foretree.limits import MAX_ITEM_LENGTH
from foretree.web.prefetching import PrefetchPolicy, Tiers, other_spelling
from foretree.web.speculation import speculation_rules
from foretree_stream.http.backend import Backend
from foretree_stream.http.batching import Batcher
from foretree_stream.http.exchange import json_response, read_message, read_query
from foretree_stream.http.public.messages import PREDICTIONS, Plan, Trail
from foretree_stream.http.public.pages import Pages
from foretree_stream.http.public.visits import Visits
from foretree_stream.protocol.wire import Scored

DIGITS = 4


class Plans:
    def __init__(self, backend: Backend, pages: Pages, visits: Visits) -> None:
        self._engine, self._pages, self._visits = backend.engine, pages, visits
        self._batcher = Batcher(backend, trusted=False, onward=True)
        settings = backend.settings
        self._policy = PrefetchPolicy(
            settings.keep_query, settings.no_prefetch, settings.allow_prefetch
        )

    async def prefetch(self, request: web.Request) -> web.Response:
        return json_response(await self._plan(await read_message(request, Trail)))

    async def rules(self, request: web.Request) -> web.Response:
        plan = await self._plan(read_query(request, Trail))
        response = json_response(speculation_rules(Tiers(plan.pages, plan.hover, plan.left_out)))
        response.content_type = "application/speculationrules+json"
        if plan.partial:
            response.headers["Foretree-Partial"] = "true"
        return response

    async def _plan(self, asked: Trail) -> Plan:
        trail = self._pages.trail(asked.items)
        answer = await self._batcher.ask(Request(items=[*trail], k=CANDIDATES))
        forecast = self._visits.forecast(trail, answer)
        likely = [page._replace(score=round(page.score, DIGITS)) for page in forecast.pages]
        known = await asyncio.to_thread(self._known, asked.links) if asked.links else []
        known = [page for page in known if page not in trail[-1:]]
        tiers = self._policy.tiers(likely, known, asked.threshold, asked.budget, asked.prerender)
        predictions = [Scored(*each) for each in answer.predictions[:PREDICTIONS]]
        onward = round(forecast.onward, DIGITS)
        return Plan(predictions, answer.source, onward, *tiers, answer.partial)

    def _known(self, links: list[str]) -> list[str]:
        """The pages that enough visitors were shown. A link that only acts shows no page."""
        names = [*links, *filter(None, map(other_spelling, links))]
        stats = item_stats(self._engine.shards(), [name[:MAX_ITEM_LENGTH] for name in names])
        return list(compress(stats.names, stats.is_public & (stats.counts > 0)))
