"""The shop's web server. It is slow on purpose, so that a prefetch can be felt."""

import asyncio
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler
from jinja2 import Environment, FileSystemLoader
from msgspec import Struct

from foretree.errors import InputError
from foretree_stream.demo.web.pages import CART, HOME, all_pages, catalogue
from foretree_stream.http.exchange import json_response, read_query
from foretree_stream.serving import HttpService

DELAY = 0.6
THRESHOLD = 0.1
CACHING = {"Cache-Control": "private, max-age=60"}
"""A browser without Speculation Rules can use a prefetch only from its cache."""
SHELF_SIZE = 4
FOLDER = Path(__file__).parent


class Customer(Struct):
    visitor: str | None = None
    under: int | None = None


class Click(Struct):
    items: list[str]
    page: str


class Storefront:
    def __init__(self) -> None:
        self.service: HttpService | None = None
        """It comes later, since it has to be told this site's address to start."""
        self._pages = {page.path: page for page in all_pages()}
        self._products = {product["item"]: product for product in catalogue()}
        templates = Environment(loader=FileSystemLoader(FOLDER), autoescape=True)
        self._template = templates.get_template("page.html")
        self.app = web.Application(middlewares=[_refuse_bad_input])
        self.app.router.add_static("/static", FOLDER / "static")
        self.app.router.add_get("/personal", self._personal)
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
        page = self._pages[request.path]
        setup = {
            "service": f"{public.url}/",
            "names": {path: each.name for path, each in self._pages.items()},
            "products": self._products,
            "category": None if page.product else page.name,
            "shelfSize": SHELF_SIZE,
        }
        text = self._template.render(
            page=page,
            pages=self._pages,
            setup=setup,
            home=HOME,
            cart=CART,
            threshold=THRESHOLD,
            delay=round(DELAY * 1000),
        )
        return web.Response(text=text, content_type="text/html", headers=CACHING)

    async def _personal(self, request: web.Request) -> web.Response:
        """The public listener uses nobody's history, so this shelf comes from the shop's server."""
        asked, model = read_query(request, Customer), self._ready().model
        where = {"price": {"lt": asked.under}} if asked.under else {}
        shelf = model.recommend((), SHELF_SIZE, "personal", asked.visitor, where)
        return json_response({"predictions": [each._asdict() for each in shelf]})

    async def _evidence(self, request: web.Request) -> web.Response:
        asked = read_query(request, Click)
        found = self._ready().model.explain(asked.items, k=1, only=[asked.page])
        return json_response(found[0].evidence if found else {})


@web.middleware
async def _refuse_bad_input(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except InputError as error:
        raise web.HTTPBadRequest(text=str(error)) from None
