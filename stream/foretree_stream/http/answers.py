"""The routes that answer requests. Both listeners have them."""

import asyncio
from collections.abc import Callable
from functools import partial

from aiohttp import web
from msgspec.structs import replace

from foretree.answering import privacy
from foretree.answering.requests import Answer, Request
from foretree.errors import InputError
from foretree.records import Item
from foretree_stream.http.backend import Backend
from foretree_stream.http.batching import Batcher
from foretree_stream.http.costs import extra_cost, extra_cost_of_fields
from foretree_stream.http.exchange import (
    encoded_response,
    has_token,
    read_message,
    read_query,
    respond,
)
from foretree_stream.http.shelves import Described, Ranking, ShelfRequest
from foretree_stream.protocol import wire
from foretree_stream.protocol.bodies import Replies, Requests

Charge = Callable[[web.Request, int], None]
Identify = Callable[[web.Request, Item | None], str | None]


class Answers:
    """`charge` is told of each call that costs more than an ordinary one.

    `identify` gives the visitor behind a browser's call, from the signed id that it may hold.
    """

    def __init__(
        self,
        backend: Backend,
        charge: Charge = lambda call, cost: None,
        identify: Identify = lambda call, signed: None,
    ) -> None:
        self._identify = identify
        self._backend, self._token, self._charge = backend, backend.settings.token, charge
        self._batchers = {trusted: Batcher(backend, trusted) for trusted in (False, True)}

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/v1/predict", self.predict_from_query),
            web.post("/v1/predict", self.predict),
            web.post("/v1/predict/batch", self.predict_batch),
            web.post("/v1/recommend", self.recommend),
            web.post("/v1/rank", self.rank),
        ]

    async def predict_from_query(self, call: web.Request) -> web.Response:
        request = read_query(call, Request)
        reply = reply_or_raise(request, await self._ask(call, request))
        return encoded_response(reply, as_json=True)

    async def predict(self, call: web.Request) -> web.Response:
        request = wire.checked_request(await read_message(call, Request))
        return await respond(call, reply_or_raise(request, await self._ask(call, request)))

    async def predict_batch(self, call: web.Request) -> web.Response:
        requests = (await read_message(call, Requests)).requests
        trusted = has_token(call, self._token)
        for place, request in enumerate(requests):
            try:
                wire.checked_request(request)
                if not trusted:
                    privacy.check_stranger(request)
            except InputError as error:
                raise InputError(f"`requests[{place}]`: {error}") from None
        self._charge(call, len(requests[1:]) + sum(map(extra_cost, requests)))
        answers = await self._batchers[trusted].ask_many(requests)
        return await respond(call, Replies(list(map(reply_or_raise, requests, answers))))

    async def recommend(self, call: web.Request) -> web.Response:
        return await self._with_attributes(call, await read_message(call, ShelfRequest))

    async def rank(self, call: web.Request) -> web.Response:
        return await self._with_attributes(call, await read_message(call, Ranking))

    async def _with_attributes(
        self, call: web.Request, asked: ShelfRequest | Ranking
    ) -> web.Response:
        request, fields = asked.request(), asked.fields
        cost = extra_cost_of_fields(request, fields)
        self._charge(call, cost)
        reply = reply_or_raise(request, await self._ask(call, request))
        if fields:
            items = [each.item for each in reply.predictions]
            catalogue, trusted = self._backend.model.catalogue, has_token(call, self._token)
            describe = partial(catalogue.describe, items, fields, trusted)
            found = await asyncio.to_thread(describe) if cost else describe()
            reply.predictions = [
                Described(each.item, each.score, attributes)
                for each, attributes in zip(reply.predictions, found)
            ]
        return await respond(call, reply)

    def _ask(self, call: web.Request, request: Request) -> asyncio.Future[Answer]:
        trusted, is_prediction = has_token(call, self._token), request.is_prediction()
        if not trusted:
            if is_prediction or not request.is_shelf():
                privacy.check_stranger(request)
            else:
                request = self._strangers_shelf(call, request)
        if cost := extra_cost(request):
            self._charge(call, cost)
        return self._batchers[trusted].ask(request, is_heavy=cost > 0 or not is_prediction)

    def _strangers_shelf(self, call: web.Request, request: Request) -> Request:
        """A browser's visitor decides its group in an experiment. Its history is not used."""
        browser = self._identify(call, request.visitor)
        privacy.check_stranger(replace(request, visitor=None) if browser else request)
        return replace(request, visitor=browser)


def reply_or_raise(request: Request, answer: Answer) -> wire.Reply:
    if isinstance(reply := wire.reply_to(request, answer), wire.Failure):
        raise InputError(reply.error.message)
    return reply
