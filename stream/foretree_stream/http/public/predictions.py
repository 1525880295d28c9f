"""The routes that answer requests."""

from aiohttp import web

from foretree.errors import InputError
from foretree_stream.http.admin.app import has_token
from foretree_stream.http.backend import Backend
from foretree_stream.http.batching import Batcher
from foretree_stream.http.exchange import read_body, read_query
from foretree_stream.protocol import wire


class Predictions:
    def __init__(self, backend: Backend) -> None:
        self._token = backend.settings.token
        self._batchers = {trusted: Batcher(backend, trusted) for trusted in (False, True)}

    async def predict(self, request: web.Request) -> web.Response:
        body = None
        if request.method == "POST":
            asked = wire.decode_request(body := await read_body(request))
        else:
            asked = read_query(request, wire.Request)
            asked.items = asked.items or []
        if asked.session is not None or asked.visitor is not None:
            raise InputError("send the trail as `items`: this listener looks up no one's session")
        answer = await self._batchers[has_token(request, self._token)].ask(asked)
        reply = wire.reply_to(asked, answer)
        as_json = wire.is_json(body)
        kind = "application/json" if as_json else "application/msgpack"
        return web.Response(body=wire.encode(reply, as_json), content_type=kind)
