"""The shop's web server. It is slow on purpose, so that a prefetch can be felt."""

import asyncio
from pathlib import Path

from aiohttp import web
from jinja2 import Environment, FileSystemLoader

from foretree_stream.demo.web.pages import CART, HOME, all_pages
from foretree_stream.http.exchange import json_response
from foretree_stream.serving import HttpService

DELAY = 0.6
THRESHOLD = 0.1
TRAIL = 20
FOLDER = Path(__file__).parent


class Storefront:
    def __init__(self) -> None:
        self.service: HttpService | None = None
        """It comes later, since it has to be told this site's address to start."""
        self._pages = {page.path: page for page in all_pages()}
        templates = Environment(loader=FileSystemLoader(FOLDER), autoescape=True)
        self._template = templates.get_template("page.html")
        self.app = web.Application()
        self.app.router.add_static("/static", FOLDER / "static")
        self.app.router.add_get("/figures", self._figures)
        self.app.router.add_get("/evidence", self._evidence)
        self.app.add_routes([web.get(path, self._page) for path in self._pages])

    def _ready(self) -> HttpService:
        if self.service is None:
            raise web.HTTPServiceUnavailable(text="The shop is opening.", headers={"Refresh": "1"})
        return self.service

    async def _page(self, request: web.Request) -> web.Response:
        await asyncio.sleep(DELAY)
        public = self._ready().listeners.public
        assert public
        text = self._template.render(
            page=self._pages[request.path],
            pages={path: page._asdict() for path, page in self._pages.items()},
            home=HOME,
            cart=CART,
            service=public.url,
            threshold=THRESHOLD,
            delay=round(DELAY * 1000),
        )
        return web.Response(text=text, content_type="text/html")

    async def _figures(self, request: web.Request) -> web.Response:
        shards = self._ready().model.stats().values()
        visits, clicks = sum(s.sessions for s in shards), sum(s.events for s in shards)
        return json_response({"visits": visits, "clicks": clicks})

    async def _evidence(self, request: web.Request) -> web.Response:
        trail = [path for path in request.query.getall("items", ()) if path in self._pages]
        explanations = self._ready().model.explain(trail[-TRAIL:], k=1)
        return json_response({each.item: each.evidence for each in explanations})
