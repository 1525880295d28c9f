"""What both clients do: check the arguments, connect when first needed, and start the work."""

import os
import time
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future
from itertools import islice
from threading import Lock
from typing import Any, Generic, TypeVar

from foretree.errors import InputError
from foretree.records import Item, Record, check_item_list, checked, item_name
from foretree_stream.catalogue import entry
from foretree_stream.client.asker import Answer, Asker
from foretree_stream.log.kafka import Connection, KafkaUnavailable, Sender, ensure_topics
from foretree_stream.log.kafka.sender import ANY_PARTITION
from foretree_stream.protocol.wire import Request

REPLY_SECONDS = 10.0
"""The default wait for an answer. It outlasts the handover from a replica that died."""
CHUNK = 1_000
CHUNKS_IN_FLIGHT = 8
RETRY_SECONDS = 1.0

Part = TypeVar("Part", Sender, Asker)
Work = TypeVar("Work")
Result = TypeVar("Result")


class Lazy(Generic[Part]):
    """Connects on first use, so a client can be made while Kafka is down, and again if stranded."""

    def __init__(self, connect: Callable[[], Part]) -> None:
        self._connect: Callable[[], Part] = connect
        self._parts: dict[int, list[Part]] = defaultdict(list)
        """By process id, since those from before a fork have lost their threads and can only be
        left be. The newest is in use, and older ones stay open to end the calls that they have."""
        self._lock = Lock()
        self._failure, self._retry_at = "", 0.0

    def __call__(self) -> Part:
        with self._lock:
            parts = self._parts[os.getpid()]
            if not parts or parts[-1].is_stranded:
                # Calls that queued behind a failed attempt share its fate, and not its wait.
                if time.monotonic() < self._retry_at:
                    raise KafkaUnavailable(self._failure)
                try:
                    parts.append(self._connect())
                except KafkaUnavailable as error:
                    self._failure, self._retry_at = str(error), time.monotonic() + RETRY_SECONDS
                    raise
            return parts[-1]

    def close(self) -> None:
        with self._lock:
            parts = self._parts.pop(os.getpid(), [])
            self._failure, self._retry_at = "the client is closed", float("inf")
        for part in parts:
            part.close()


class Link:
    """Methods that return a future may block to connect, and never wait for Kafka's response."""

    def __init__(self, connection: Connection, timeout: float = REPLY_SECONDS) -> None:
        if not 0 < timeout <= 86_400:
            raise InputError(f"timeout must be some seconds, up to a day, not {timeout!r}")
        self.sender = Lazy(lambda: Sender(connection.watched()))
        self.asker = Lazy(lambda: Asker(connection.watched(), timeout))

    def learn(self, items: Sequence[Item], **fields: Any) -> Future[None]:
        record = _record(items, **fields)
        return self.sender().send([record])

    def learn_many(self, sessions: Iterable[Sequence[Item]]) -> None:
        self.send_all(map(_record, sessions))

    def forget(self, visitor: Item) -> Future[None]:
        record = checked(Record, forget=item_name(visitor))
        return self.sender().send([record])

    def set_available(self, items: Collection[Item], available: bool) -> Future[None]:
        entries = [entry(item, available) for item in _unordered(items, "items")]
        sender = self.sender()
        topic = sender.connection.topics.catalogue
        ensure_topics(sender.connection, [topic])
        return sender.deliver(topic, [(value, key, ANY_PARTITION) for key, value in entries])

    def predict(self, items: Sequence[Item], **fields: Any) -> Future[list[Answer]]:
        request = _request(items, **fields)
        return self.asker().ask([request])

    def predict_many(self, queries: Iterable[Sequence[Item]], **fields: Any) -> list[Answer]:
        return self.ask_all(_request(query, **fields) for query in queries)

    def send_all(self, records: Iterable[Record]) -> None:
        """Return once Kafka has every record. They are taken as they are, unchecked."""
        deque(_pipelined(self.sender().send, records), maxlen=0)

    def ask_all(self, requests: Iterable[Request]) -> list[Answer]:
        return [answer for chunk in _pipelined(self.asker().ask, requests) for answer in chunk]

    def close(self) -> None:
        self.sender.close()
        self.asker.close()


def _pipelined(
    start: Callable[[list[Work]], Future[Result]], work: Iterable[Work]
) -> Iterator[Result]:
    """Each chunk's result, with a few chunks under way at a time."""
    rest = iter(work)
    started: deque[Future[Result]] = deque()
    while chunk := list(islice(rest, CHUNK)):
        started.append(start(chunk))
        if len(started) == CHUNKS_IN_FLIGHT:
            yield started.popleft().result()
    yield from (future.result() for future in started)


def _record(items: Sequence[Item], **fields: Any) -> Record:
    if not (names := _names(items, "a session")):
        raise InputError("a session needs at least one item")
    return checked(Record, items=names, **fields)


def _request(
    items: Sequence[Item], exclude: Collection[Item], only: Collection[Item] | None, **fields: Any
) -> Request:
    allowed = None if only is None else _unordered(only, "only")
    names = _names(items, "a query")
    return checked(
        Request, items=names, exclude=_unordered(exclude, "exclude"), only=allowed, **fields
    )


def _unordered(items: Collection[Item], role: str) -> list[str]:
    return _names(list(items) if isinstance(items, set | frozenset) else items, role)


def _names(items: Collection[Item], role: str) -> list[str]:
    check_item_list(type(items), role)
    return list(map(item_name, items))
