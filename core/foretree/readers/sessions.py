"""Clicks in any order become whole sessions, oldest first, by the same rule as on the stream."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foretree.kernels.threads import in_background
from foretree.limits import IDLE_SECONDS, MAX_SESSION_LENGTH
from foretree.readers.report import Report
from foretree.readers.row_filter import RowFilter
from foretree.readers.spill import Spill
from foretree.records import fingerprints

CLICKS_PER_PART, CLICKS_PER_BATCH = 1 << 17, 1_000_000
IDS = "session", "visitor", "user", "id", "transaction"
ROLES = "item", "action", "time", "order", *IDS


class Cutter:
    """Two passes over disk: one brings each visit's clicks together, one orders the sessions."""

    def __init__(self, report: Report, file: IO[bytes]) -> None:
        self._report, self._rows = report, 0
        self._clicks, self._sessions = Spill("bucket", file), Spill("age", file)
        self._accounts: defaultdict[str, dict[str, bool]] = defaultdict(dict)
        """Each visitor's, and whether a click has it. It may show only in the row of a login."""

    def add(self, rows: RowFilter) -> None:
        for visitor, user in rows.links:
            self._accounts[visitor].setdefault(user, False)
        for visitor, user in rows.accounts_by("visitor") if rows.links else ():
            self._accounts[visitor][user] = True
        if rows.count:
            # Clicks that may share a session get the same bucket.
            owner = pc.if_else(_filled(rows["session"]), rows["session"], rows["visitor"])
            owners = owner.dictionary_encode()
            buckets = fingerprints(owners.dictionary.to_pylist()).astype(np.uint16)[owners.indices]
            keys = {"bucket": buckets, "row": self._rows + np.arange(rows.count)}
            self._clicks.add(pa.table({role: rows[role] for role in ROLES if role in rows} | keys))
            self._rows += rows.count

    def sessions(self) -> Iterator[pa.RecordBatch]:
        """With lists of `items`, `actions` and `times`, a `start`, and the three ids."""
        for part in in_background(self._cut, self._clicks.parts(self._rows / CLICKS_PER_PART)):
            self._sessions.add(part)
        parts = self._sessions.parts(self._rows / CLICKS_PER_BATCH)
        yield from in_background(lambda part: _sorted(part, "age", "row"), parts)

    def _cut(self, part: pa.Table) -> pa.Table:
        clicks = _by_visit(_without_repeats(part))
        items, times, size = clicks["item"], clicks["time"], len(clicks["item"])
        self._report.kept += size
        self._report.dropped += Counter(duplicate=len(part) - size)
        is_idle = (np.diff(times) > IDLE_SECONDS) & ~_filled(clicks["session"])[1:]
        begins = np.append(True, (np.diff(clicks["visit"]) != 0) | is_idle)
        users = self._with_logins(clicks, begins) if self._accounts else clicks["user"]
        # A session has one account, and purchases that follow each other are stored as one order.
        for column, within in ((users, size), (clicks["transaction"], 1)):
            rows = np.flatnonzero(_filled(column))
            differs = np.diff(column.take(rows).dictionary_encode().indices) != 0
            is_inside = np.diff(np.flatnonzero(begins).searchsorted(rows, "right")) == 0
            begins[rows[1:][differs & is_inside & (np.diff(rows) <= within)]] = True
        starts = roll_over(np.flatnonzero(begins), size)
        signed_in = np.maximum.reduceat(np.arange(size) * _filled(users), starts)
        visitor, user = clicks["visitor"].take(starts), users.take(np.maximum(starts, signed_in))
        if self._accounts:
            latest = [[*self._accounts.get(name, [""])][-1] for name in visitor.tolist()]
            user = pc.if_else(_filled(user), user, latest)
        session = pc.replace_substring_regex(clicks["session"].take(starts), "^\n.*", "")
        ids = {"visitor": visitor.dictionary_decode(), "user": user, "session": session}
        start, row = np.array(times)[starts], np.array(clicks["row"])[starts]
        # Sessions with no time come first, in the order of their rows.
        ages = {"start": start, "age": np.where(np.isnan(start), row - 2.0**52, start), "row": row}
        lists = as_lists(starts, items=items, actions=clicks["action"], times=times)
        return pa.table(lists | ids | ages)

    def _with_logins(self, clicks: dict[str, Any], begins: np.ndarray) -> pa.Array:
        """An account that no click has goes to one that has none, if possible a session's last."""
        users, rows = clicks["user"].to_pylist(), np.flatnonzero(~_filled(clicks["user"]))
        rows = rows[np.argsort(np.roll(begins, -1)[rows], kind="stable")[::-1]]
        for row, visitor in zip(rows, clicks["visitor"].take(rows).dictionary_decode().tolist()):
            if (accounts := self._accounts.get(visitor)) and not all(accounts.values()):
                users[row] = next(user for user in reversed(accounts) if not accounts[user])
                accounts[users[row]] = True
        return pa.array(users, pa.string())


def _without_repeats(clicks: pa.Table) -> pa.Table:
    """Keep the first of the clicks that a tracker sent more than once under one id."""
    if "id" not in clicks.column_names:
        return clicks
    keys = sorted({"id", "visitor", "session", "item"}.intersection(clicks.column_names))
    firsts = clicks.group_by(keys, use_threads=False).aggregate([("row", "min")])["row_min"]
    return clicks.filter(pc.or_(~_filled(clicks["id"]), pc.is_in(clicks["row"], firsts)))


def _by_visit(part: pa.Table) -> dict[str, Any]:
    """Every role's column, sorted by `visit`: a number for each pair of visitor and session.

    Exports often name the visitor only from the login on. The rest of the session is theirs too.
    """
    blanks = dict.fromkeys(IDS, pa.repeat("", len(part))) | {"time": pa.repeat(np.nan, len(part))}
    clicks = {name: part[name].combine_chunks() for name in part.column_names}
    clicks |= {n: clicks[n].fill_null("") for n in IDS if n in clicks and clicks[n].null_count}
    sessions, visitors = ((blanks | clicks)[role].dictionary_encode() for role in IDS[:2])
    visitor, session = np.array(visitors.indices, np.int64), np.array(sessions.indices)
    if (known := _filled(visitors.dictionary)[visitor]).any() and not known.all():
        owners = np.full(len(sessions.dictionary), visitor[~known][0])
        owners[session[known]] = visitor[known]
        shared = np.isin(session, session[known & (owners[session] != visitor)])
        visitor = np.where(known | shared, visitor, owners[session])
    clicks["visitor"] = pa.DictionaryArray.from_arrays(visitor, visitors.dictionary)
    clicks["visit"] = visitor * len(sessions.dictionary) + session
    return blanks | dict(zip(clicks, _sorted(pa.table(clicks), "visit", "time", "order").columns))


def _sorted(table: pa.Table, *keys: str) -> pa.RecordBatch:
    present = [(key, "ascending") for key in keys if key in table.column_names]
    return table.combine_chunks().to_batches()[0].sort_by(present)


def _filled(column: pa.Array) -> np.ndarray:
    return np.array(pc.binary_length(column)) > 0


def roll_over(starts: np.ndarray, total: int) -> np.ndarray:
    """Where sessions start once those past the length limit go on as new ones."""
    places = np.arange(total) - np.repeat(starts, np.diff(starts, append=total))
    return np.flatnonzero(places % MAX_SESSION_LENGTH == 0)


def as_lists(starts: np.ndarray, **columns: Any) -> dict[str, pa.ListArray]:
    offsets = np.append(starts, len(columns["items"])).astype(np.int32)
    return {name: pa.ListArray.from_arrays(offsets, column) for name, column in columns.items()}
