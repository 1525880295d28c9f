"""Reading the local log's two topics. Each has one partition."""

from abc import ABC, abstractmethod
from itertools import compress, repeat

import msgpack

from foretree_stream.log.interface import RUN_LENGTH, Layout, Run
from foretree_stream.log.local.database import Database

SHARD = "local"


class LocalReader(ABC):
    topic: str

    def __init__(self, database: Database) -> None:
        self._database = database
        self._offset: int | None = None

    def layout(self) -> Layout:
        ((identity,),) = self._database.query("SELECT identity FROM log")
        return Layout(identity, (SHARD,))

    @abstractmethod
    def bounds(self, partition: int = 0) -> tuple[int, int]: ...

    def follow(self, partition: int, offset: int | None = None) -> None:
        self._offset = self.bounds()[0] if offset is None else offset

    def unfollow(self, partition: int) -> None:
        self._offset = None

    def read(self, timeout: float) -> list[Run]:
        with self._database.changed:
            self._database.changed.wait_for(self._has_unread, timeout)
            if self._offset is None:
                return []
            run = self._read_from(self._offset, self.bounds()[1])
        self._offset = run.next_offset
        return [run]

    def close(self) -> None:
        self._offset = None

    def _has_unread(self) -> bool:
        return self._offset is not None and self._offset < self.bounds()[1]

    @abstractmethod
    def _read_from(self, offset: int, end: int) -> Run: ...


class SessionReader(LocalReader):
    topic = "sessions"

    def bounds(self, partition: int = 0) -> tuple[int, int]:
        last = "SELECT max(next_offset) FROM sessions"
        return self._database.query(f"SELECT oldest, coalesce(({last}), oldest) FROM log")[0]

    def _read_from(self, offset: int, end: int) -> Run:
        first = "SELECT min(next_offset) FROM sessions WHERE next_offset > ?1"
        rows = self._database.query(
            "SELECT time, block FROM sessions "
            f"WHERE next_offset > ?1 AND next_offset <= max(?2, ({first})) ORDER BY next_offset",
            offset,
            offset + RUN_LENGTH,
        )
        values: list[bytes | None] = []
        times: list[float] = []
        for time, block in rows:
            values += msgpack.unpackb(block)
            times += repeat(time, len(values) - len(times))
        after = offset + len(values)
        # An erased message is None.
        offsets, times = compress(range(offset, after), values), list(compress(times, values))
        kept = list(filter(None, values))
        return Run(0, kept, repeat(None), offsets, times, after, end, after >= end)


class CatalogueReader(LocalReader):
    topic = "catalogue"

    def bounds(self, partition: int = 0) -> tuple[int, int]:
        return self._database.query("SELECT 0, coalesce(max(next_offset), 0) FROM catalogue")[0]

    def _read_from(self, offset: int, end: int) -> Run:
        rows = self._database.query(
            "SELECT next_offset - 1, key, value FROM catalogue WHERE next_offset > ? "
            "ORDER BY next_offset LIMIT ?",
            offset,
            RUN_LENGTH,
        )
        offsets, keys, values = zip(*rows) if rows else ((), (), ())
        after = offsets[-1] + 1 if rows else offset
        return Run(0, values, keys, offsets, [0] * len(rows), after, end, after >= end)
