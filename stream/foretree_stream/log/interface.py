"""What a log does. It has two topics: the session records, and the catalogue's updates."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple, Protocol

from foretree.errors import ForetreeError
from foretree.records import Record

RUN_LENGTH = 2_048
"""The most messages that one read returns. More would not fit the processor's cache, decoded."""


class LogUnavailable(ForetreeError):
    """The log cannot be reached, or will not do what was asked."""


class DiskFull(LogUnavailable):
    """The local log has no room. It stored nothing of the call that failed."""


class Layout(NamedTuple):
    identity: str
    """Tells this topic from any other, even from one of the same name that it replaced."""
    shards: tuple[str, ...]
    """The name of the shard that each partition feeds."""


class Run(NamedTuple):
    """Consecutive messages of one partition, as columns."""

    partition: int
    values: Sequence[bytes | None]
    keys: Iterable[bytes | None]
    offsets: Iterable[int]
    times: Sequence[float]
    """When each message was written, in epoch seconds, or 0 if the log does not say."""
    next_offset: int
    """Where to go on from, or 0 if the run does not tell."""
    end: int
    """The offset that the partition's next message will get, as far as is known."""
    is_at_end: bool
    is_gap: bool = False
    """The offset to go on from is no longer in the log."""


class Writer(Protocol):
    """Any thread may write. Each future ends once the log has all of the call, durably."""

    def append(self, records: Iterable[Record]) -> Future[None]: ...

    def set_items(self, items: Iterable[Mapping[str, Any]]) -> Future[None]: ...


class Reader(Protocol):
    """One thread's place in a topic. `layout` and `bounds` may raise `LogUnavailable`."""

    topic: str

    def layout(self) -> Layout: ...

    def bounds(self, partition: int) -> tuple[int, int]:
        """The oldest offset, and the one that the next message will get."""

    def follow(self, partition: int, offset: int | None = None) -> None:
        """Read the partition from that offset on, or else from its oldest."""

    def unfollow(self, partition: int) -> None: ...

    def read(self, timeout: float) -> list[Run]:
        """Wait for a message, and return those that are ready."""

    def close(self) -> None: ...


class Log(Writer, Protocol):
    @property
    def problem(self) -> str | None:
        """Why the log is out of order at the moment, if it is."""

    def read_sessions(self) -> Reader: ...

    def read_catalogue(self) -> Reader: ...

    def close(self) -> None: ...
