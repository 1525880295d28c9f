"""From the event loop to the engine."""

import asyncio

from foretree_stream.http.backend import Answer, Backend
from foretree_stream.protocol.wire import Request


class Batcher:
    """Requests that arrive in the same turn of the loop are answered in one call."""

    def __init__(self, backend: Backend, trusted: bool, onward: bool = False) -> None:
        self._backend, self._trusted, self._onward = backend, trusted, onward
        self._waiting: list[tuple[Request, asyncio.Future[Answer]]] = []
        self._tasks: set[asyncio.Task[None]] = set()

    async def ask(self, request: Request) -> Answer:
        self._backend.require_warm()
        loop = asyncio.get_running_loop()
        if not self._waiting:
            self._tasks.add(task := loop.create_task(self._answer()))
            task.add_done_callback(self._tasks.discard)
        self._waiting.append((request, reply := loop.create_future()))
        return await reply

    async def _answer(self) -> None:
        waiting, self._waiting = self._waiting, []
        arguments = [request for request, _ in waiting], self._trusted, self._onward
        try:
            if self._backend.settings.split:  # The answer waits for other processes' votes.
                answers = await asyncio.to_thread(self._backend.answer, *arguments)
            else:
                answers = self._backend.answer(*arguments)
        except Exception as error:
            for _, future in waiting:
                if not future.done():
                    future.set_exception(error)
        else:
            for (_, future), answer in zip(waiting, answers):
                if not future.done():
                    future.set_result(answer)
