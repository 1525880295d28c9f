"""The monitor inside a standalone service. The experiments' table is a SQLite file."""

import logging
import sqlite3
from collections import deque
from collections.abc import Callable, Iterable, Iterator, MutableMapping
from contextlib import closing
from itertools import count
from pathlib import Path
from threading import Event, Lock
from time import time

from prometheus_client.core import Metric

from foretree.errors import ForetreeError
from foretree_stream.joins.accuracy import AccuracyJoin
from foretree_stream.joins.exactly_once import Position, key_of
from foretree_stream.joins.experiments import ExperimentJoin
from foretree_stream.joins.results import Results
from foretree_stream.protocol import outcomes

FILE = "experiments.sqlite"
SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = TRUNCATE;  -- A write-ahead log would keep an erased visitor's old pages.
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, value BLOB NOT NULL);
"""
NEXT_OFFSET = b"next offset"
MAX_WAITING = 200_000
BATCH = 5_000
COMMIT_SECONDS = 0.2
TICK_SECONDS = 60

log = logging.getLogger(__name__)


class SqliteTable(MutableMapping[bytes, bytes]):
    def __init__(self, file: Path) -> None:
        file.touch(0o600)
        self.connection = sqlite3.connect(file)
        try:
            self.connection.executescript(SCHEMA)
        except sqlite3.Error:
            self.connection.close()
            raise

    def __getitem__(self, key: bytes) -> bytes:
        for (value,) in self.connection.execute("SELECT value FROM entries WHERE key = ?", [key]):
            return value
        raise KeyError(key)

    def __setitem__(self, key: bytes, value: bytes) -> None:
        self.connection.execute("REPLACE INTO entries VALUES (?, ?)", [key, value])

    def __delitem__(self, key: bytes) -> None:
        self.connection.execute("DELETE FROM entries WHERE key = ?", [key])

    def __iter__(self) -> Iterator[bytes]:
        return (key for (key,) in self.connection.execute("SELECT key FROM entries"))

    def __len__(self) -> int:
        return self.connection.execute("SELECT count(*) FROM entries").fetchone()[0]


def forget_participants(folder: Path, visitor_hashes: Iterable[int]) -> None:
    """Take visitors out of a stopped service's table."""
    if not (file := folder / FILE).exists():
        return
    try:
        table = SqliteTable(file)
        with closing(table.connection), table.connection:
            for visitor in visitor_hashes:
                del table[key_of(0, b"%016x" % outcomes.participant_hash(visitor))]
    except (sqlite3.Error, OSError) as error:
        raise ForetreeError(f"cannot erase from {file}: {error}") from None


def delete_experiments(folder: Path) -> None:
    for name in FILE, f"{FILE}-journal":
        (folder / name).unlink(missing_ok=True)


class LocalMonitor:
    """Each batch is one transaction, so a crash loses the newest outcomes and doubles none.

    Serving never waits for it: `on_loss` is told how many outcomes it could not count.
    """

    def __init__(self, folder: Path, results: Results, on_loss: Callable[[int], None]) -> None:
        self._file, self._results, self._on_loss = folder / FILE, results, on_loss
        self._waiting: deque[tuple[bytes, bytes]] = deque()
        self._accuracy, self._judging = AccuracyJoin({}), Lock()
        self._table: SqliteTable | None = None
        self._offsets, self._has_warned = count(), False

    def send(self, value: bytes, key: bytes) -> None:
        if len(self._waiting) < MAX_WAITING:
            self._waiting.append((key, value))
        else:
            self._on_loss(1)

    def collect(self) -> list[Metric]:
        with self._judging:
            return list(self._accuracy.metrics([0]))

    def run(self, stopping: Event) -> None:
        ticked_at, is_last = 0.0, False
        while not is_last:
            is_last = bool(ticked_at) and stopping.wait(COMMIT_SECONDS)
            if time() - ticked_at >= TICK_SECONDS:
                self.send(outcomes.encode(outcomes.Tick(ticked_at := time())), b"")
            for _ in range(0, len(self._waiting), BATCH):
                size = min(len(self._waiting), BATCH)
                self._count([self._waiting.popleft() for _ in range(size)])
        if self._table is not None:
            self._table.connection.close()

    def _count(self, copies: list[tuple[bytes, bytes]]) -> None:
        batch, now = [(key, outcomes.decode(value)) for key, value in copies], time()
        with self._judging:
            for key, outcome in batch:
                self._accuracy.apply(0, Position(next(self._offsets), now), key, outcome)
        batch = [pair for pair in batch if isinstance(pair[1], ExperimentJoin.OUTCOMES)]
        # The file is made by the first experiment, so a service that runs none has none.
        is_idle = all(isinstance(each, outcomes.Tick | outcomes.Forgotten) for _, each in batch)
        if not batch or (is_idle and not self._file.exists()):
            return
        try:
            self._count_durably(batch, now)
            self._has_warned = False
        except (sqlite3.Error, OSError) as error:
            self._on_loss(len(batch))
            if not self._has_warned:
                log.warning("cannot count outcomes", extra={"file": self._file, "reason": error})
            self._has_warned = True

    def _count_durably(self, batch: list[tuple[bytes, outcomes.Outcome]], now: float) -> None:
        if (table := self._table) is None:
            table = self._table = SqliteTable(self._file)
        join = ExperimentJoin(table)
        with table.connection:
            first = int(table.get(NEXT_OFFSET, b"0"))
            for offset, (key, outcome) in enumerate(batch, first):
                join.apply(0, Position(offset, now), key, outcome)
            table[NEXT_OFFSET] = b"%d" % (first + len(batch))
        self._results.update(b"0", join.totals(0), now)
