"""The routes that answer requests. Both listeners have them."""

from collections.abc import Callable

from aiohttp import web

from foretree.answering import privacy
from foretree.answering.requests import Request
from foretree.errors import InputError
from foretree_stream.http.backend import Backend
from foretree_stream.http.batching import Batcher
from foretree_stream.http.costs import extra_cost
from foretree_stream.http.exchange import has_token, read_message, read_query, respond
from foretree_stream.protocol import wire
from foretree_stream.protocol.bodies import Replies, Requests

Charge = Callable[[web.Request, int], None]


class Answers:
    """`charge` is told of each call that costs more than an ordinary one."""

    def __init__(self, backend: Backend, charge: Charge = lambda call, cost: None) -> None:
        self._token, self._charge = backend.settings.token, charge
        self._batchers = {trusted: Batcher(backend, trusted) for trusted in (False, True)}

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/v1/predict", self.predict_from_query),
            web.post("/v1/predict", self.predict),
            web.post("/v1/predict/batch", self.predict_batch),
        ]

    async def predict_from_query(self, call: web.Request) -> web.Response:
        return await respond(call, await self._reply(call, read_query(call, Request)))

    async def predict(self, call: web.Request) -> web.Response:
        request = await read_message(call, Request)
        _require_query(request)
        return await respond(call, await self._reply(call, request))

    async def predict_batch(self, call: web.Request) -> web.Response:
        requests = (await read_message(call, Requests)).requests
        trusted = has_token(call, self._token)
        for place, request in enumerate(requests):
            try:
                _require_query(request)
                if not trusted:
                    privacy.check_stranger(request)
            except InputError as error:
                raise InputError(f"`requests[{place}]`: {error}") from None
        self._charge(call, len(requests[1:]) + sum(map(extra_cost, requests)))
        answers = await self._batchers[trusted].ask_many(requests)
        return await respond(call, Replies(list(map(wire.reply_to, requests, answers))))

    async def _reply(self, call: web.Request, request: Request) -> wire.Reply:
        if not (trusted := has_token(call, self._token)):
            privacy.check_stranger(request)
        if cost := extra_cost(request):
            self._charge(call, cost)
        answer = await self._batchers[trusted].ask(request, is_heavy=cost > 0)
        if isinstance(reply := wire.reply_to(request, answer), wire.Failure):
            raise InputError(reply.error.message)
        return reply


def _require_query(request: Request) -> None:
    if request.items is None and request.session is None and request.visitor is None:
        raise InputError("a request needs `items`, `session` or `visitor`")
