"""The SQLite file behind the local log, and the one connection that all threads share."""

import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Condition
from typing import Any

from foretree_stream.log.interface import DiskFull, LogUnavailable

VERSION = 1
PRAGMAS = """
PRAGMA locking_mode = EXCLUSIVE;  -- So that the write-ahead log needs no shared memory file.
PRAGMA auto_vacuum = FULL;        -- Trimming gives the space back.
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;        -- A commit is on the disk before it is acknowledged.
PRAGMA fullfsync = ON;            -- On macOS too.
PRAGMA secure_delete = ON;        -- What is deleted is overwritten.
"""
SCHEMA = """
BEGIN;
CREATE TABLE log (identity TEXT NOT NULL, oldest INTEGER NOT NULL);
CREATE TABLE sessions (next_offset INTEGER PRIMARY KEY, time REAL NOT NULL, block BLOB NOT NULL);
CREATE TABLE catalogue (
    next_offset INTEGER PRIMARY KEY AUTOINCREMENT, key BLOB NOT NULL UNIQUE, value BLOB NOT NULL
);
INSERT INTO log VALUES ('local/{token}', 0);
PRAGMA user_version = {version};
COMMIT;
"""
"""A row of `sessions` is a msgpack array of the messages that were appended together. An update
of the catalogue replaces the last one with its key, as Kafka's compaction would."""


class Database:
    def __init__(self, file: Path) -> None:
        self.file = file
        self.changed = Condition()
        """Guards the connection, and is notified after each commit."""
        with self._explained("open"):
            file.touch(0o600)
            self._connection = sqlite3.connect(file, timeout=0, check_same_thread=False)
            try:
                self._prepare()
            except BaseException:
                self._connection.close()
                raise

    def query(self, statement: str, *parameters: object) -> list[Any]:
        with self.changed, self._explained("read"):
            return self._connection.execute(statement, parameters).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self.changed, self._explained("write to"):
            with self._connection:
                yield self._connection
            self.changed.notify_all()

    def empty_wal(self) -> None:
        """SQLite's write-ahead log keeps old pages, with deleted records in them, until this."""
        with self.transaction() as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        with self.changed:
            self._connection.close()

    def _prepare(self) -> None:
        self._connection.executescript(PRAGMAS)
        ((version,),) = self.query("PRAGMA user_version")
        if version > VERSION:
            raise LogUnavailable(f"{self.file} is from a newer foretree: upgrade foretree")
        if not version:
            token = secrets.token_hex(8)
            self._connection.executescript(SCHEMA.format(token=token, version=VERSION))

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
                raise DiskFull(f"the disk of {self.file} is full: make room, and retry") from None
            raise LogUnavailable(f"cannot {action} the log {self.file}: {error}") from None
