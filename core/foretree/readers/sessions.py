"""Clicks in any order become whole sessions, oldest first, by the same rule as on the stream."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foretree.errors import InputError
from foretree.limits import IDLE_SECONDS, MAX_SESSION_LENGTH
from foretree.readers.report import Report

CLICKS_PER_PART = 1 << 18
SESSIONS_PER_PART = 1 << 15
SORT_MEMORY = "1GB"
CLICK_ROLES = ("item", "action", "time", "order", "session", "visitor", "user", "id", "transaction")

_DROP_REPEATS = """
    DELETE FROM clicks WHERE id <> '' AND row NOT IN
    (SELECT min(row) FROM clicks WHERE id <> '' GROUP BY id, visitor, session, item)"""
# Exports often name the visitor only from the login on. The rest of the session is theirs too.
_NAME_VISITORS = """
    UPDATE clicks SET visitor = sole FROM (
        SELECT session, min(visitor) AS sole FROM clicks WHERE session <> '' AND visitor <> ''
        GROUP BY session HAVING sole = max(visitor)
    ) AS owners WHERE visitor = '' AND clicks.session = owners.session"""
_BY_VISIT = """
    SELECT * EXCLUDE (id, "order"), hash(visitor || chr(0) || session) AS visit
    FROM clicks ORDER BY visit, time, "order", row"""
# An account may show only in a row that is no click, such as a login's.
_OLDEST_FIRST = """
    SELECT sessions.* REPLACE (coalesce(nullif(sessions.user, ''), linked, '') AS user)
    FROM sessions LEFT JOIN (SELECT visitor, min(user) AS linked FROM links GROUP BY visitor)
    USING (visitor) ORDER BY isnan(start) DESC, start, row"""


class Cutter:
    """Sorts twice: to bring each visit's clicks together, and to put the sessions in order."""

    def __init__(self, database: duckdb.DuckDBPyConnection, report: Report) -> None:
        self._database, self._report, self._rows = database, report, 0

    def add(self, clicks: pa.Table, links: pa.Table) -> None:
        rows = np.arange(self._rows, self._rows + len(clicks))
        self._rows += len(clicks)
        self._insert("clicks", clicks.append_column("row", [rows]))
        self._insert("links", links)

    def sessions(self) -> Iterator[pa.RecordBatch]:
        """With lists of `items`, `actions` and `times`, a `start`, and the three ids."""
        if not self._rows:
            return
        repeats = self._database.execute(_DROP_REPEATS).fetchall()[0][0]
        self._report.dropped += Counter(duplicate=repeats)
        self._report.kept += self._rows - repeats
        visits = self._database.cursor().execute(_NAME_VISITORS).sql(_BY_VISIT)
        parts = visits.to_arrow_reader(CLICKS_PER_PART)
        held = next(parts)
        for part in parts:  # The last session of a part may go on in the next.
            starts = _starts(held)
            self._insert("sessions", _cut(held[: starts[-1]], starts[:-1]))
            held = pa.concat_batches([held[starts[-1] :], part])
        self._insert("sessions", _cut(held, _starts(held)))
        self._database.execute("DROP TABLE clicks")
        yield from self._database.sql(_OLDEST_FIRST).to_arrow_reader(SESSIONS_PER_PART)

    def _insert(self, name: str, table: pa.Table) -> None:
        self._database.register("part", table).execute(
            f"CREATE TABLE IF NOT EXISTS {name} AS FROM part LIMIT 0; INSERT INTO {name} FROM part"
        )


@contextmanager
def open_cutter(report: Report) -> Iterator[Cutter]:
    with tempfile.TemporaryDirectory(prefix="foretree-") as folder:
        try:
            with duckdb.connect(
                config={"temp_directory": folder, "memory_limit": SORT_MEMORY}
            ) as db:
                yield Cutter(db.execute("SET enable_progress_bar = false"), report)
        except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
            raise InputError(f"cannot sort ({error}): set TMPDIR to a folder with room") from error


def roll_over(starts: np.ndarray, total: int) -> np.ndarray:
    """Where sessions start once those past the length limit go on as new ones."""
    spans = np.stack([starts, np.append(starts[1:], total)], axis=1)
    too_long = spans[spans[:, 1] - starts > MAX_SESSION_LENGTH]
    return np.unique(
        np.concatenate([starts, *(np.arange(*s, MAX_SESSION_LENGTH) for s in too_long)])
    )


def _starts(clicks: pa.RecordBatch) -> np.ndarray:
    is_idle = np.diff(clicks["time"]) > IDLE_SECONDS
    ended = (np.diff(clicks["visit"]) != 0) | (
        is_idle & np.array(pc.equal(clicks["session"], ""))[1:]
    )
    begins = np.append(True, ended)
    # A session has one account, and purchases that follow each other are stored as one order.
    for role, within in (("user", len(clicks)), ("transaction", 1)):
        rows = np.flatnonzero(pc.not_equal(clicks[role], ""))
        values = np.array(clicks[role].take(rows).dictionary_encode().indices)
        is_near = (np.diff(begins.cumsum()[rows]) == 0) & (np.diff(rows) <= within)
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
