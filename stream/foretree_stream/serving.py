"""Joins a service to its HTTP listeners. Neither of the two knows the other."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Self

from foretree_stream.http.backend import Answer, Backend
from foretree_stream.http.listeners import Listeners
from foretree_stream.http.public.aliases import answer_strangers
from foretree_stream.protocol.wire import Request
from foretree_stream.service import Service


class HttpService(Service):
    """A service with the listeners that its settings ask for."""

    def start(self) -> Self:
        with ExitStack() as undo:
            super().start()
            undo.callback(super().stop)
            self.listeners = Listeners(self.backend())
            self.listeners.start()
            undo.pop_all()
        return self

    def stop(self) -> None:
        self.listeners.stop()
        super().stop()

    def backend(self) -> Backend:
        return Backend(
            settings=self.settings,
            registry=self.metrics.registry,
            model=self.model,
            answer=self._answer_http,
            send=self.send,
            sampler=self.sampler,
            warm=self.warm,
            faults=self.faults,
            unready=self.unready,
            shards=self.shards,
            snapshot=self.snapshot,
        )

    def _answer_http(
        self, requests: Sequence[Request], trusted: bool, onward: bool
    ) -> list[Answer]:
        shards = self.whole_model()
        queries = [request.items or [] for request in requests]
        chances = shards.onward(queries) if onward else [1.0] * len(requests)
        if trusted:
            replies = self.answer(requests, shards=shards)
        else:
            replies = answer_strangers(self.model, self.answer, list(requests), shards)
        return [Answer(r.predictions, r.source, r.partial, c) for r, c in zip(replies, chances)]
