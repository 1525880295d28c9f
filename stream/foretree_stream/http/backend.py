"""From the event loop to the service, whose calls may block."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Generic, TypeVar

from foretree.records import Record
from foretree_stream.http.exchange import Refusal
from foretree_stream.protocol.wire import Request

if TYPE_CHECKING:
    from foretree_stream.service import Service

Answer = TypeVar("Answer")


def require_warm(service: "Service") -> None:
    if not service.warm.is_set():
        raise Refusal(503, "starting", "the service is starting", Retry_After="1")


async def send(service: "Service", records: list[Record]) -> None:
    """Return once Kafka has the records."""
    await asyncio.wrap_future(await asyncio.to_thread(service.send, records))


class Asker(Generic[Answer]):
    """Requests that arrive in the same turn of the loop are answered in one call."""

    def __init__(self, service: "Service", answer: Callable[[list[Request]], list[Answer]]) -> None:
        self._service, self._answer_all = service, answer
        self._waiting: list[tuple[Request, asyncio.Future[Answer]]] = []
        self._tasks: set[asyncio.Task[None]] = set()

    async def ask(self, request: Request) -> Answer:
        require_warm(self._service)
        loop = asyncio.get_running_loop()
        if not self._waiting:
            self._tasks.add(task := loop.create_task(self._answer()))
            task.add_done_callback(self._tasks.discard)
        self._waiting.append((request, reply := loop.create_future()))
        return await reply

    async def _answer(self) -> None:
        waiting, self._waiting = self._waiting, []
        requests = [request for request, _ in waiting]
        try:
            if self._service.settings.split:  # The answer waits for other processes' votes.
                replies = await asyncio.to_thread(self._answer_all, requests)
            else:
                replies = self._answer_all(requests)
        except Exception as error:
            for _, future in waiting:
                if not future.done():
                    future.set_exception(error)
        else:
            for (_, future), reply in zip(waiting, replies):
                if not future.done():
                    future.set_result(reply)
