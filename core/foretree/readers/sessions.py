"""Clicks in any order become whole sessions, oldest first, by the same rule as on the stream."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foretree.errors import InputError
from foretree.limits import IDLE_SECONDS, MAX_SESSION_LENGTH
from foretree.readers.report import Report

CLICKS_PER_PART = 1 << 18
SESSIONS_PER_PART = 1 << 15
SORTING: dict[str, Any] = {"memory_limit": "2GB"}
NO_ROOM = "cannot sort the clicks ({}): set TMPDIR to a folder with more room"
CLICK_ROLES = ("item", "action", "time", "order", "session", "visitor", "user", "id", "transaction")

# Exports often name the visitor only from the login on, so a session's sole visitor gets all of
# it. Of the clicks that a tracker sent more than once under one id, the first is kept.
_BY_VISIT = """
    WITH owners AS (
        SELECT session, min(visitor) AS sole FROM clicks WHERE session <> '' AND visitor <> ''
        GROUP BY session HAVING sole = max(visitor)
    ), repeats AS (
        SELECT row FROM clicks WHERE id <> ''
        QUALIFY row > min(row) OVER (PARTITION BY id, visitor, session, item)
    )
    SELECT item, action, time, row, session, user, transaction, coalesce(sole, visitor) AS visitor,
        hash(coalesce(sole, visitor) || chr(0) || session) AS visit
    FROM clicks ANTI JOIN repeats USING (row) LEFT JOIN owners USING (session)
    ORDER BY visit, time, "order", row"""
# An account may show only in a row that is no click, such as a login's.
_OLDEST_FIRST = """
    SELECT sessions.* REPLACE (
        coalesce(nullif(user, ''), linked, '') AS user, split_part(session, chr(10), 1) AS session)
    FROM sessions LEFT JOIN (SELECT visitor, min(user) AS linked FROM links GROUP BY visitor)
    USING (visitor) ORDER BY isnan(start) DESC, start, row"""


class Cutter(ExitStack):
    """DuckDB sorts twice: to bring each visit's clicks together, and to order the sessions.

    What waits to be sorted lies in temporary files, so an input may be larger than memory.
    """

    def __init__(self, report: Report) -> None:
        super().__init__()
        self._folder = self.enter_context(tempfile.TemporaryDirectory(prefix="foretree-"))
        self._report, self._rows = report, 0
        self._writers: dict[str, Any] = {}

    def add(self, clicks: pa.Table, links: pa.Table) -> None:
        rows = np.arange(self._rows, self._rows + len(clicks))
        self._rows += len(clicks)
        self._write("clicks", clicks.append_column("row", [rows]))
        self._write("links", links)

    def sessions(self) -> Iterator[pa.RecordBatch]:
        """With lists of `items`, `actions` and `times`, a `start`, and the three ids."""
        if not self._rows:
            return
        parts = self._query(_BY_VISIT, CLICKS_PER_PART, "clicks")
        kept = len(held := next(parts))
        for part in parts:  # The last session of a part may go on in the next.
            starts, kept = _starts(held), kept + len(part)
            self._write("sessions", _cut(held[: starts[-1]], starts[:-1]))
            held = pa.concat_batches([held[starts[-1] :], part])
        self._write("sessions", _cut(held, _starts(held)))
        self._report.kept += kept
        self._report.dropped += Counter(duplicate=self._rows - kept)
        yield from self._query(_OLDEST_FIRST, SESSIONS_PER_PART, "sessions", "links")

    def _write(self, name: str, table: pa.Table) -> None:
        try:
            if name not in self._writers:
                self._writers[name] = pa.ipc.new_stream(f"{self._folder}/{name}", table.schema)
            self._writers[name].write_table(table)
        except OSError as error:
            raise InputError(NO_ROOM.format(error)) from error

    def _query(self, query: str, rows: int, *names: str) -> Iterator[pa.RecordBatch]:
        try:
            with duckdb.connect(config=SORTING | {"temp_directory": self._folder}) as database:
                for name in names:
                    self._writers.pop(name).close()
                    file = pa.memory_map(f"{self._folder}/{name}")
                    database.register(name, pa.ipc.open_stream(file).read_all())
                database.execute("SET enable_progress_bar = false")
                yield from database.sql(query).to_arrow_reader(rows)
        except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
            raise InputError(NO_ROOM.format(error)) from error


def roll_over(starts: np.ndarray, total: int) -> np.ndarray:
    """Where sessions start once those past the length limit go on as new ones."""
    ends = np.append(starts[1:], total)
    spans = np.transpose([starts + MAX_SESSION_LENGTH, ends])[ends - starts > MAX_SESSION_LENGTH]
    return np.sort(np.concatenate([starts, *(np.arange(*s, MAX_SESSION_LENGTH) for s in spans)]))


def _starts(clicks: pa.RecordBatch) -> np.ndarray:
    is_idle = (np.diff(clicks["time"]) > IDLE_SECONDS) & pc.equal(clicks["session"][1:], "")
    begins = np.append(True, (np.diff(clicks["visit"]) != 0) | is_idle)
    # A session has one account, and purchases that follow each other are stored as one order.
    for role, within in (("user", len(clicks)), ("transaction", 1)):
        rows = np.flatnonzero(pc.not_equal(clicks[role], ""))
        values = np.array(clicks[role].take(rows).dictionary_encode().indices)
        sessions = np.flatnonzero(begins).searchsorted(rows, "right")
        is_near = (np.diff(sessions) == 0) & (np.diff(rows) <= within)
        begins[rows[1:][is_near & (np.diff(values) != 0)]] = True
    return roll_over(np.flatnonzero(begins), len(clicks))


def _cut(clicks: pa.RecordBatch, starts: np.ndarray) -> pa.Table:
    offsets, user_rows = np.append(starts, len(clicks)).astype(np.int32), starts.copy()
    signed_in = np.flatnonzero(pc.not_equal(clicks["user"], ""))
    user_rows[starts.searchsorted(signed_in, "right") - 1] = signed_in
    lists = {f"{n}s": pa.ListArray.from_arrays(offsets, clicks[n]) for n in CLICK_ROLES[:3]}
    firsts = {name: clicks[name].take(starts) for name in ("visitor", "session", "row")}
    others = {"start": clicks["time"].take(starts), "user": clicks["user"].take(user_rows)}
    return pa.table(lists | firsts | others)
