"""From the event loop to the engine."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from foretree.answering.requests import Answer, Request
from foretree_stream.http.backend import Backend

Waiting = list[tuple[Request, asyncio.Future[Answer]]]


class Batcher:
    """Requests that arrive in the same turn of the loop are answered in one call.

    Ordinary ones are answered on the loop, since handing them to a thread costs more than they
    do. Heavy ones go to threads of their own, where they hold up neither those nor the writes.
    """

    def __init__(self, backend: Backend, trusted: bool, onward: bool = False) -> None:
        self._backend, self._trusted, self._onward = backend, trusted, onward
        self._threads = ThreadPoolExecutor(thread_name_prefix="foretree-answers")
        self._waiting: dict[bool, Waiting] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def ask(self, request: Request, is_heavy: bool = False) -> asyncio.Future[Answer]:
        if (waiting := self._waiting.get(is_heavy)) is None:
            self._backend.require_warm()
            waiting = self._waiting[is_heavy] = []
            self._tasks.add(task := asyncio.create_task(self._answer_waiting(is_heavy)))
            task.add_done_callback(self._tasks.discard)
        answer: asyncio.Future[Answer] = asyncio.Future()
        waiting.append((request, answer))
        return answer

    async def ask_many(self, requests: list[Request]) -> list[Answer]:
        self._backend.require_warm()
        return await self._answer(requests, is_heavy=True)

    async def _answer_waiting(self, is_heavy: bool) -> None:
        waiting = self._waiting.pop(is_heavy)
        try:
            answers = await self._answer([request for request, _ in waiting], is_heavy)
        except Exception as error:
            for _, future in waiting:
                if not future.done():
                    future.set_exception(error)
        else:
            for (_, future), answer in zip(waiting, answers):
                if not future.done():
                    future.set_result(answer)

    async def _answer(self, requests: list[Request], is_heavy: bool) -> list[Answer]:
        arguments = requests, self._trusted, self._onward
        if is_heavy or self._backend.settings.split:  # A split answer waits for other processes.
            return await asyncio.wrap_future(self._threads.submit(self._backend.answer, *arguments))
        return self._backend.answer(*arguments)
