"""A client's way to the service through its admin listener."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import groupby
from queue import SimpleQueue
from typing import Any, NamedTuple

from msgspec import Raw

from foretree.answering.requests import Request
from foretree.records import Record
from foretree_stream.client.admin import CONNECTIONS, Admin
from foretree_stream.client.transport import REPLY_SECONDS, Lazy, check_timeout
from foretree_stream.protocol import wire
from foretree_stream.protocol.bodies import Accepted, Replies
from foretree_stream.protocol.errors import ReplyTimeout, ServiceUnavailable

WRITE_SECONDS = 60
"""Longer than a service waits for Kafka, so that its own reason arrives."""
BODY_BYTES = 256 << 10
"""A service decodes this much in a few milliseconds, during which it answers nobody."""


class HttpTransport:
    def __init__(self, url: str, token: str | None, timeout: float = REPLY_SECONDS) -> None:
        check_timeout(timeout)
        self._timeout, self.destination = timeout, Admin(url, token).url
        self._workers = Lazy(lambda: Workers(Admin(url, token)), ServiceUnavailable)

    def append(self, records: Sequence[Record]) -> Future[None]:
        return self._workers().write("records", _encoded(records))

    def set_items(self, entries: Sequence[dict[str, Any]]) -> Future[None]:
        return self._workers().write("items", _encoded(entries))

    def forget_user(self, user: str) -> int:
        workers = self._workers()
        erasure = workers.writing.submit(workers.post, "/v1/forget", {"user": user})
        return erasure.result().accepted

    def ask(self, requests: Sequence[Request]) -> Future[list[wire.Reply]]:
        workers = self._workers()
        return workers.asking.submit(self._replies, workers.admin, _encoded(requests))

    def require_service(self) -> None:
        """Only a service can acknowledge a write here."""

    def close(self) -> None:
        self._workers.close()

    def _replies(self, admin: Admin, requests: list[Raw]) -> list[wire.Reply]:
        return [
            reply
            for part in _parts(requests)
            for reply in admin.call(
                "/v1/predict/batch", {"requests": part}, Replies, self._timeout
            ).replies
        ]


class Write(NamedTuple):
    kind: str
    """Names both the route and the list in its body."""
    messages: list[Raw]
    receipt: Future[None]


class Workers:
    """One process's threads. A single one writes, which keeps the writes in order."""

    is_stranded = False

    def __init__(self, admin: Admin) -> None:
        self.admin = admin
        self.writing, self.asking = ThreadPoolExecutor(1), ThreadPoolExecutor(CONNECTIONS - 1)
        self._waiting: SimpleQueue[Write] = SimpleQueue()

    def write(self, kind: str, messages: list[Raw]) -> Future[None]:
        write = Write(kind, messages, Future())
        write.receipt.set_running_or_notify_cancel()
        self._waiting.put(write)
        self.writing.submit(self._write_waiting)
        return write.receipt

    def post(self, path: str, message: object) -> Accepted:
        try:
            return self.admin.call(path, message, Accepted, WRITE_SECONDS)
        except ReplyTimeout as error:
            raise ServiceUnavailable(str(error)) from None

    def close(self) -> None:
        self.writing.shutdown()
        self.asking.shutdown()
        self.admin.close()

    def _write_waiting(self) -> None:
        """Writes that queued during one round trip share the next."""
        waiting = [self._waiting.get() for _ in range(self._waiting.qsize())]
        for kind, group in groupby(waiting, lambda write: write.kind):
            writes = list(group)
            try:
                for part in _parts([message for write in writes for message in write.messages]):
                    self.post(f"/v1/{kind}", {kind: part})
            except Exception as error:
                for write in writes:
                    write.receipt.set_exception(error)
            else:
                for write in writes:
                    write.receipt.set_result(None)


def _encoded(messages: Sequence[object]) -> list[Raw]:
    """A message that is too large fails here, and not together with those that it would join."""
    values = list(map(wire.encode, messages))
    wire.check_size(max(values, key=len, default=None))
    return list(map(Raw, values))


def _parts(messages: list[Raw]) -> Iterator[list[Raw]]:
    start = size = 0
    for end, message in enumerate(messages, 1):
        size += len(message)
        if size >= BODY_BYTES or end == len(messages):
            yield messages[start:end]
            start, size = end, 0
