"""The two clients. They differ only in how they wait."""

import asyncio
import os
from collections.abc import Callable, Coroutine, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property, partial, wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from foretree.errors import InputError
from foretree_stream.client.futures import FutureClient
from foretree_stream.client.http import HttpTransport
from foretree_stream.client.kafka import KafkaTransport
from foretree_stream.client.transport import REPLY_SECONDS
from foretree_stream.log.kafka import Connection

BROKERS, PREFIX = "localhost:9092", "foretree"

P = ParamSpec("P")
Result = TypeVar("Result")


class _Connectable:
    def __init__(
        self,
        brokers: str = BROKERS,
        prefix: str = PREFIX,
        *,
        url: str | None = None,
        token: str | None = None,
        timeout: float = REPLY_SECONDS,
        kafka: Mapping[str, Any] | None = None,
    ) -> None:
        if url is None:
            if token or str(brokers).startswith(("http://", "https://")):
                raise InputError("to reach a service over HTTP, give its admin address as `url=`")
            connection = Connection(brokers, prefix, kafka or {})
            self._futures = FutureClient(KafkaTransport(connection, timeout))
        elif (brokers, prefix) != (BROKERS, PREFIX) or kafka:
            raise InputError("give either `url`, or `brokers`, `prefix` and `kafka`")
        else:
            token = token or os.environ.get("FORETREE_TOKEN")
            self._futures = FutureClient(HttpTransport(url, token, timeout))


def _blocking(
    method: Callable[Concatenate[FutureClient, P], Future[Result]],
) -> Callable[Concatenate["Client", P], Result]:
    def call(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> Result:
        return method(self._futures, *args, **kwargs).result()

    return wraps(method)(call)


class Client(_Connectable):
    """Teaches and asks `foretree serve`. Keep one, and share it between threads.

    It goes through Kafka at `brokers`, where `kafka` holds any librdkafka settings, or else to the
    admin listener at `url` with its `token`. `timeout` is the seconds to wait for an answer. It
    connects on first use. A write returns once the service's log has it.
    """

    learn = _blocking(FutureClient.learn)
    learn_many = _blocking(FutureClient.learn_many)
    forget = _blocking(FutureClient.forget)
    set_available = _blocking(FutureClient.set_available)
    set_items = _blocking(FutureClient.set_items)
    predict = _blocking(FutureClient.predict)
    predict_many = _blocking(FutureClient.predict_many)
    recommend = _blocking(FutureClient.recommend)
    rank = _blocking(FutureClient.rank)
    history = _blocking(FutureClient.history)
    close = _blocking(FutureClient.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def _awaitable(
    method: Callable[Concatenate[FutureClient, P], Future[Result]], thread: str | None
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, Result]]:
    """The method starts on the client's `thread` of that name, or else on any of the loop's."""

    async def call(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> Result:
        start = partial(method, self._futures, *args, **kwargs)
        executor = self._threads[thread] if thread else None
        started = await asyncio.get_running_loop().run_in_executor(executor, start)
        return await asyncio.wrap_future(started)

    return wraps(method)(call)


class AsyncClient(_Connectable):
    """`Client` for asyncio. No method blocks the loop, and writes keep the order of the calls."""

    learn = _awaitable(FutureClient.learn, "writes")
    learn_many = _awaitable(FutureClient.learn_many, "writes")
    forget = _awaitable(FutureClient.forget, "writes")
    set_available = _awaitable(FutureClient.set_available, "writes")
    set_items = _awaitable(FutureClient.set_items, "writes")
    predict = _awaitable(FutureClient.predict, "questions")
    predict_many = _awaitable(FutureClient.predict_many, None)
    recommend = _awaitable(FutureClient.recommend, "questions")
    rank = _awaitable(FutureClient.rank, "questions")
    history = _awaitable(FutureClient.history, "questions")
    close = _awaitable(FutureClient.close, "writes")

    @cached_property
    def _threads(self) -> dict[str, ThreadPoolExecutor]:
        """A thread each, so that writes which wait for room hold up no question."""
        return {"writes": ThreadPoolExecutor(1), "questions": ThreadPoolExecutor(1)}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()
