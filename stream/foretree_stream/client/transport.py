"""How a client's messages reach the service: through Kafka, or over HTTP."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from threading import Lock
from typing import Generic, Protocol, TypeVar

from foretree.answering.requests import Request
from foretree.catalogue.entries import Entry, Loaded
from foretree.errors import ForetreeError, InputError
from foretree.records import Record
from foretree_stream.protocol.bodies import History
from foretree_stream.protocol.wire import Reply

REPLY_SECONDS = 10.0
"""The default wait for an answer. It outlasts the handover from a replica that died."""
RETRY_SECONDS = 1.0

Value = TypeVar("Value")
Result = TypeVar("Result")


class Transport(Protocol):
    """Any thread may call. Writes arrive in the order of the calls, and end once they are durable.

    A method may block to connect. Those that return a future do not wait for the response.
    """

    destination: str
    """Where the records go, for messages."""

    def connect(self) -> None:
        """Fail now if writes would."""

    def append(self, records: Sequence[Record]) -> Future[None]: ...

    def set_items(self, entries: Sequence[Entry]) -> Future[Loaded]:
        """Send entries that are good by themselves. The result tells of any that are refused."""

    def forget_user(self, user: str) -> int:
        """Erase an account. Returns how many visitor ids were sent for erasure."""

    def ask(self, requests: Sequence[Request]) -> Future[list[Reply]]: ...

    def history(self, ids: Sequence[str]) -> Future[History]: ...

    def require_service(self) -> None:
        """Fail if a write would seem to succeed although no service reads it."""

    def close(self) -> None: ...


def check_timeout(timeout: float) -> None:
    if not (isinstance(timeout, int | float) and 0 < timeout <= 86_400):
        raise InputError(f"timeout must be some seconds, up to a day, not {timeout!r}")


def then(first: Future[Value], convert: Callable[[Value], Result]) -> Future[Result]:
    converted: Future[Result] = Future()
    converted.set_running_or_notify_cancel()

    def settle(_: object) -> None:
        try:
            converted.set_result(convert(first.result()))
        except Exception as error:
            converted.set_exception(error)

    first.add_done_callback(settle)
    return converted


class Connected(Protocol):
    is_stranded: bool
    """It can no longer reach its peer, though a new one could."""

    def close(self) -> None: ...


Part = TypeVar("Part", bound=Connected)


class Lazy(Generic[Part]):
    """Connects on first use, and again after a fork or when stranded.

    So a client can be made at import time, even while its service is down.
    """

    def __init__(self, connect: Callable[[], Part], unavailable: type[ForetreeError]) -> None:
        self._connect, self._unavailable = connect, unavailable
        # By process id, since a fork leaves a part without its threads. The last of a list is in
        # use. Those before it stay open to end the calls that they have.
        self._parts: dict[int, list[Part]] = defaultdict(list)
        self._lock = Lock()
        self._failure, self._retry_at = "", 0.0

    def __call__(self) -> Part:
        with self._lock:
            parts = self._parts[os.getpid()]
            if not parts or parts[-1].is_stranded:
                # Calls that queued behind a failed attempt fail at once, without one of their own.
                if time.monotonic() < self._retry_at:
                    raise self._unavailable(self._failure)
                try:
                    parts.append(self._connect())
                except self._unavailable as error:
                    self._failure, self._retry_at = str(error), time.monotonic() + RETRY_SECONDS
                    raise
            return parts[-1]

    def close(self) -> None:
        with self._lock:
            parts = self._parts.pop(os.getpid(), [])
            self._failure, self._retry_at = "the client is closed", float("inf")
        for part in parts:
            part.close()
