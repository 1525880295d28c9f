"""Appending to the local log, and taking records out of it again."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from sqlite3 import Connection
from time import time
from typing import Any

import msgpack

from foretree.records import Record
from foretree_stream.log.interface import RUN_LENGTH, LogUnavailable
from foretree_stream.log.local.database import Database
from foretree_stream.log.local.readers import CatalogueReader, SessionReader
from foretree_stream.protocol import catalogue, wire

FILE = "log.sqlite"
TRIM_STEP = 8 * RUN_LENGTH
"""Records deleted in one transaction. Appends wait for it, and it needs their size in free disk."""

log = logging.getLogger(__name__)
Write = Callable[[Connection], object]


class LocalLog:
    """Calls that arrive while the disk is busy share the next commit, and so its one flush."""

    def __init__(self, state: Path) -> None:
        self.problem: str | None = None
        self._database = Database(state / FILE)
        self._bounds = self.read_sessions().bounds
        self._waiting: deque[tuple[Write, Future[None]]] = deque()
        self._committer = ThreadPoolExecutor(1, "foretree-log")

    @staticmethod
    def exists(state: Path) -> bool:
        return (state / FILE).exists()

    @staticmethod
    def delete(state: Path) -> None:
        for name in FILE, f"{FILE}-wal":
            (state / name).unlink(missing_ok=True)

    def append(self, records: Iterable[Record]) -> Future[None]:
        values = wire.encode_all(list(records))
        wire.check_size(max(values, key=len, default=None))
        return self._commit(partial(self._insert, values))

    def set_items(self, items: Iterable[Mapping[str, Any]]) -> Future[None]:
        updates = list(map(catalogue.encode, items))
        statement = "INSERT OR REPLACE INTO catalogue (key, value) VALUES (?, ?)"
        return self._commit(lambda connection: connection.executemany(statement, updates))

    def read_sessions(self) -> SessionReader:
        return SessionReader(self._database)

    def read_catalogue(self) -> CatalogueReader:
        return CatalogueReader(self._database)

    def trim(self, before: int) -> None:
        """Delete the records before that offset, from every file."""
        last = "SELECT max(next_offset) FROM sessions WHERE next_offset <= min(?, ?)"
        while step := self._database.query(last, before, self._bounds()[0] + TRIM_STEP)[0][0]:
            with self._database.transaction() as connection:
                connection.execute("DELETE FROM sessions WHERE next_offset <= ?", [step])
                connection.execute("UPDATE log SET oldest = ?", [step])
        self._database.empty_wal()

    def erase(self, is_erased: Callable[[bytes, int, float], bool]) -> None:
        """Blank the messages that the function picks by value, offset and time, newest first."""
        oldest, end = self._bounds()
        while end > oldest:
            row = end
            ((written_at, block),) = self._database.query(
                "SELECT time, block FROM sessions WHERE next_offset = ?", row
            )
            values = msgpack.unpackb(block)
            kept, end = values.copy(), row - len(values)
            for place, value in reversed(list(enumerate(values))):
                if value and is_erased(value, end + place, written_at):
                    kept[place] = None
            if kept != values:
                with self._database.transaction() as connection:
                    statement = "UPDATE sessions SET block = ? WHERE next_offset = ?"
                    connection.execute(statement, [msgpack.packb(kept), row])
        self._database.empty_wal()

    def close(self) -> None:
        self._committer.shutdown()
        self._database.close()

    def _insert(self, values: list[bytes], connection: Connection) -> None:
        _, end = self._bounds()
        for start in range(0, len(values), RUN_LENGTH):
            block = values[start : start + RUN_LENGTH]
            row = end + start + len(block), time(), msgpack.packb(block)
            connection.execute("INSERT INTO sessions VALUES (?, ?, ?)", row)

    def _commit(self, write: Write) -> Future[None]:
        done: Future[None] = Future()
        done.set_running_or_notify_cancel()
        self._waiting.append((write, done))
        try:
            self._committer.submit(self._commit_waiting)
        except RuntimeError:
            raise LogUnavailable("the log is closed") from None
        return done

    def _commit_waiting(self) -> None:
        if not (group := [self._waiting.popleft() for _ in range(len(self._waiting))]):
            return
        try:
            with self._database.transaction() as connection:
                for write, _ in group:
                    write(connection)
        except Exception as error:
            if not self.problem:
                log.error("cannot write to the log", extra={"reason": error})
            self.problem = str(error)
            for _, done in group:
                done.set_exception(error)
        else:
            self.problem = None
            for _, done in group:
                done.set_result(None)
