"""The two clients. They differ only in how they wait."""

import asyncio
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, Self

from foretree.records import Item
from foretree_stream.client.asker import Answer
from foretree_stream.client.link import REPLY_SECONDS, Link
from foretree_stream.log.kafka import Connection


class Client:
    """Teaches and asks `foretree serve` through Kafka. Keep one, and share it between threads.

    `timeout` is the seconds to wait for an answer. `kafka` holds any librdkafka settings.
    It connects on first use. A write returns once Kafka has it, or raises `KafkaUnavailable`.
    """

    def __init__(
        self,
        brokers: str = "localhost:9092",
        prefix: str = "foretree",
        *,
        timeout: float = REPLY_SECONDS,
        kafka: Mapping[str, Any] | None = None,
    ) -> None:
        self._link = Link(Connection(brokers, prefix, kafka or {}), timeout)

    def learn(
        self,
        items: Sequence[Item],
        session: Item | None = None,
        visitor: Item | None = None,
        time: float | None = None,
        id: Item | None = None,
    ) -> None:
        """Extend the named session, else the visitor's open one. With neither, add a whole one.

        A record that is sent again with the same `id` counts once.
        """
        self._link.learn(items, session=session, visitor=visitor, time=time, id=id).result()

    def learn_many(self, sessions: Iterable[Sequence[Item]]) -> None:
        """Add whole sessions, without waiting for each in turn."""
        self._link.learn_many(sessions)

    def predict(
        self,
        items: Sequence[Item] = (),
        k: int = 10,
        exclude: Collection[Item] = (),
        only: Collection[Item] | None = None,
        exclude_seen: bool = False,
        *,
        session: Item | None = None,
        visitor: Item | None = None,
    ) -> Answer:
        """Up to `k` items likely to follow `items`, or the named session's trail and `items`."""
        wish = {"k": k, "exclude": exclude, "only": only, "exclude_seen": exclude_seen}
        return self._link.predict(items, session=session, visitor=visitor, **wish).result()[0]

    def predict_many(
        self,
        queries: Iterable[Sequence[Item]],
        k: int = 10,
        exclude: Collection[Item] = (),
        only: Collection[Item] | None = None,
        exclude_seen: bool = False,
    ) -> list[Answer]:
        """`predict` for each query, without waiting for each in turn."""
        wish = {"k": k, "exclude": exclude, "only": only, "exclude_seen": exclude_seen}
        return self._link.predict_many(queries, **wish)

    def forget(self, visitor: Item) -> None:
        """Have every replica erase the visitor's sessions."""
        self._link.forget(visitor).result()

    def set_available(self, items: Collection[Item], available: bool) -> None:
        """Keep items out of every answer, or let them back in."""
        self._link.set_available(items, available).result()

    def close(self) -> None:
        self._link.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


class AsyncClient:
    """`Client` for asyncio. No method blocks the loop, and writes keep the order of the calls."""

    def __init__(
        self,
        brokers: str = "localhost:9092",
        prefix: str = "foretree",
        *,
        timeout: float = REPLY_SECONDS,
        kafka: Mapping[str, Any] | None = None,
    ) -> None:
        self._link = Link(Connection(brokers, prefix, kafka or {}), timeout)
        # A thread each, so that writes which wait for room hold up no question.
        self._writes, self._questions = ThreadPoolExecutor(1), ThreadPoolExecutor(1)

    async def learn(
        self,
        items: Sequence[Item],
        session: Item | None = None,
        visitor: Item | None = None,
        time: float | None = None,
        id: Item | None = None,
    ) -> None:
        fields = {"session": session, "visitor": visitor, "time": time, "id": id}
        await _start(self._writes, partial(self._link.learn, items, **fields))

    async def learn_many(self, sessions: Iterable[Sequence[Item]]) -> None:
        await asyncio.wrap_future(self._writes.submit(self._link.learn_many, sessions))

    async def predict(
        self,
        items: Sequence[Item] = (),
        k: int = 10,
        exclude: Collection[Item] = (),
        only: Collection[Item] | None = None,
        exclude_seen: bool = False,
        *,
        session: Item | None = None,
        visitor: Item | None = None,
    ) -> Answer:
        wish = {"k": k, "exclude": exclude, "only": only, "exclude_seen": exclude_seen}
        ask = partial(self._link.predict, items, session=session, visitor=visitor, **wish)
        return (await _start(self._questions, ask))[0]

    async def predict_many(
        self,
        queries: Iterable[Sequence[Item]],
        k: int = 10,
        exclude: Collection[Item] = (),
        only: Collection[Item] | None = None,
        exclude_seen: bool = False,
    ) -> list[Answer]:
        wish = {"k": k, "exclude": exclude, "only": only, "exclude_seen": exclude_seen}
        return await asyncio.to_thread(self._link.predict_many, queries, **wish)

    async def forget(self, visitor: Item) -> None:
        await _start(self._writes, partial(self._link.forget, visitor))

    async def set_available(self, items: Collection[Item], available: bool) -> None:
        await _start(self._writes, partial(self._link.set_available, items, available))

    async def close(self) -> None:
        """Wait for the writes that are under way, and disconnect."""
        await asyncio.wrap_future(self._writes.submit(self._link.close))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()


async def _start(thread: ThreadPoolExecutor, begin: Callable[[], Future[Any]]) -> Any:
    started = await asyncio.wrap_future(thread.submit(begin))
    return await asyncio.wrap_future(started)
