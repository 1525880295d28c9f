"""A client's way to the service through its admin listener."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from operator import itemgetter
from queue import SimpleQueue
from time import monotonic

from msgspec import Raw

from foretree.answering.requests import Request
from foretree.catalogue.entries import Entry, Loaded
from foretree.records import Record
from foretree_stream.client.admin import CONNECTIONS, Admin, Shape
from foretree_stream.client.transport import REPLY_SECONDS, Lazy, check_timeout, then
from foretree_stream.protocol import wire
from foretree_stream.protocol.bodies import Accepted, History, ItemsReport, Replies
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

    def connect(self) -> None:
        self._workers().write("/v1/records", {"records": []}, Accepted)

    def append(self, records: Sequence[Record]) -> Future[None]:
        return self._workers().append(_encoded(records))

    def set_items(self, entries: Sequence[Entry]) -> Future[Loaded]:
        workers = self._workers()
        return workers.writing.submit(workers.set_items, _encoded(entries))

    def forget_user(self, user: str) -> int:
        workers = self._workers()
        erasure = workers.writing.submit(workers.write, "/v1/forget", {"user": user}, Accepted)
        return erasure.result().accepted

    def ask(self, requests: Sequence[Request]) -> Future[list[wire.Reply]]:
        bodies = [{"requests": part} for part in _parts(_encoded(requests))]
        parts = self._read("/v1/predict/batch", bodies, Replies)
        return then(parts, lambda found: [reply for part in found for reply in part.replies])

    def history(self, ids: Sequence[str]) -> Future[History]:
        return then(self._read("/v1/history", [{"visitor": ids}], History), itemgetter(0))

    def require_service(self) -> None:
        """Only a service can acknowledge a write here."""

    def close(self) -> None:
        self._workers.close()

    def _read(self, path: str, bodies: Sequence[object], shape: type[Shape]) -> Future[list[Shape]]:
        """The timeout runs from now, so the wait for a free thread counts too."""
        workers, deadline = self._workers(), monotonic() + self._timeout

        def call(body: object) -> Shape:
            if (seconds := deadline - monotonic()) > 0:
                with suppress(ReplyTimeout):
                    return workers.admin.call(path, body, shape, seconds)
            raise ReplyTimeout(f"no reply from {self.destination} within {self._timeout:g} s")

        return workers.asking.submit(lambda: list(map(call, bodies)))


class Workers:
    """One process's threads. A single one writes, which keeps the writes in order."""

    is_stranded = False

    def __init__(self, admin: Admin) -> None:
        self.admin = admin
        self.writing, self.asking = ThreadPoolExecutor(1), ThreadPoolExecutor(CONNECTIONS - 1)
        self._waiting: SimpleQueue[tuple[list[Raw], Future[None]]] = SimpleQueue()

    def append(self, records: list[Raw]) -> Future[None]:
        receipt: Future[None] = Future()
        receipt.set_running_or_notify_cancel()
        self._waiting.put((records, receipt))
        self.writing.submit(self._append_waiting)
        return receipt

    def set_items(self, entries: list[Raw]) -> Loaded:
        loaded = Loaded()
        for part in _parts(entries):
            report = self.write("/v1/items", {"items": part}, ItemsReport)
            first = loaded.items + loaded.skipped
            loaded.add(report.loaded(), range(first, first + len(part)))
        return loaded

    def write(self, path: str, message: object, shape: type[Shape]) -> Shape:
        try:
            return self.admin.call(path, message, shape, WRITE_SECONDS)
        except ReplyTimeout as error:
            raise ServiceUnavailable(str(error)) from None

    def close(self) -> None:
        self.writing.shutdown()
        self.asking.shutdown()
        self.admin.close()

    def _append_waiting(self) -> None:
        """Records that queued during one round trip share the next."""
        waiting = [self._waiting.get() for _ in range(self._waiting.qsize())]
        try:
            for part in _parts([record for records, _ in waiting for record in records]):
                self.write("/v1/records", {"records": part}, Accepted)
        except Exception as error:
            for _, receipt in waiting:
                receipt.set_exception(error)
        else:
            for _, receipt in waiting:
                receipt.set_result(None)


def _encoded(messages: Sequence[object]) -> list[Raw]:
    """A message that is too large fails here, and not together with those that it would join."""
    values = wire.encode_all(messages)
    wire.check_size(max(values, key=len, default=None))
    return list(map(Raw, values))


def _parts(messages: list[Raw]) -> Iterator[list[Raw]]:
    start = size = 0
    for end, message in enumerate(messages, 1):
        size += len(message)
        if size >= BODY_BYTES or end == len(messages):
            yield messages[start:end]
            start, size = end, 0
