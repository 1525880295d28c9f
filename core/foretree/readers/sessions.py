"""Clicks in any order become whole sessions, oldest first, by the same rule as on the stream."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foretree.limits import IDLE_SECONDS, MAX_SESSION_LENGTH
from foretree.readers.report import Report
from foretree.readers.spill import Spill

CLICKS_PER_PART = 1 << 17
SESSIONS_PER_PART = 1 << 15
CLICK_ROLES = ("item", "action", "time", "order", "session", "visitor", "user", "id", "transaction")


class Cutter:
    """Two passes over disk: one brings each visit's clicks together, one orders the sessions."""

    def __init__(self, report: Report) -> None:
        self._report, self._rows = report, 0
        self._clicks, self._sessions = Spill("bucket"), Spill("age")
        self._users: dict[str, str] = {}
        """By visitor. An account may show only in a row that is no click, such as a login's."""

    def add(self, clicks: pa.Table, links: pa.Table) -> None:
        pairs = links.group_by(["visitor", "user"], use_threads=False).aggregate([]).to_pydict()
        self._users.update(zip(pairs["visitor"], pairs["user"]))
        if len(clicks):
            rows = np.arange(self._rows, self._rows + len(clicks))
            self._rows += len(clicks)
            numbered = clicks.append_column("row", [rows])
            self._clicks.add(numbered.append_column("bucket", [_buckets(clicks)]))

    def sessions(self) -> Iterator[pa.RecordBatch]:
        """With lists of `items`, `actions` and `times`, a `start`, and the three ids."""
        for part in self._clicks.parts(CLICKS_PER_PART):
            clicks = _without_repeats(part)
            self._report.kept += len(clicks)
            self._report.dropped += Counter(duplicate=len(part) - len(clicks))
            self._sessions.add(_cut(clicks.combine_chunks().to_batches()[0], self._users))
        for part in self._sessions.parts(SESSIONS_PER_PART):
            yield from part.sort_by([("age", "ascending"), ("row", "ascending")]).to_batches()

    def close(self) -> None:
        self._clicks.close()
        self._sessions.close()


def roll_over(starts: np.ndarray, total: int) -> np.ndarray:
    """Where sessions start once those past the length limit go on as new ones."""
    ends = np.append(starts[1:], total)
    spans = np.transpose([starts + MAX_SESSION_LENGTH, ends])[ends - starts > MAX_SESSION_LENGTH]
    further = (np.arange(start, end, MAX_SESSION_LENGTH) for start, end in spans)
    return np.sort(np.concatenate([starts, *further]))


def _buckets(clicks: pa.Table) -> np.ndarray:
    """Clicks that may share a session get the same bucket."""
    owner = pc.if_else(pc.equal(clicks["session"], ""), clicks["visitor"], clicks["session"])
    owners = owner.combine_chunks().dictionary_encode()
    hashes = np.fromiter(map(hash, owners.dictionary.to_pylist()), np.int64)
    return hashes.astype(np.uint16)[owners.indices.to_numpy()]


def _without_repeats(clicks: pa.Table) -> pa.Table:
    """Keep the first of the clicks that a tracker sent more than once under one id."""
    if pc.all(unnamed := pc.equal(clicks["id"], "")).as_py():
        return clicks
    same = clicks.group_by(["id", "visitor", "session", "item"], use_threads=False)
    firsts = same.aggregate([("row", "min")])
    return clicks.filter(pc.or_(unnamed, pc.is_in(clicks["row"], firsts["row_min"])))


def _cut(clicks: pa.RecordBatch, users: dict[str, str]) -> pa.Table:
    visitors, visit = _visits(clicks)
    keys = pa.table({"visit": visit} | {name: clicks[name] for name in ("time", "order", "row")})
    order = pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names]).to_numpy()
    times, is_named = clicks["time"].take(order), _filled(clicks["session"])[order]
    is_idle = (np.diff(times) > IDLE_SECONDS) & ~is_named[1:]
    begins = np.append(True, (np.diff(visit[order]) != 0) | is_idle)
    # A session has one account, and purchases that follow each other are stored as one order.
    for role, within in (("user", len(clicks)), ("transaction", 1)):
        rows = np.flatnonzero(_filled(clicks[role])[order])
        differs = np.diff(clicks[role].take(order[rows]).dictionary_encode().indices) != 0
        is_inside = np.diff(np.flatnonzero(begins).searchsorted(rows, "right")) == 0
        begins[rows[1:][differs & is_inside & (np.diff(rows) <= within)]] = True
    starts = roll_over(np.flatnonzero(begins), len(clicks))
    firsts, start = order[starts], np.array(times)[starts]
    user_rows, signed_in = firsts.copy(), np.flatnonzero(_filled(clicks["user"])[order])
    user_rows[starts.searchsorted(signed_in, "right") - 1] = order[signed_in]
    visitor, user = visitors.take(firsts).dictionary_decode(), clicks["user"].take(user_rows)
    if users:
        linked = [users.get(name, "") for name in visitor.to_pylist()]
        user = pc.if_else(_filled(user), user, linked)
    items, actions = (clicks[role].take(order) for role in ("item", "action"))
    rows = np.array(clicks["row"])[firsts]
    # Sessions with no time come first, in the order of their rows.
    ages = {"start": start, "age": np.where(np.isnan(start), rows - 2.0**52, start), "row": rows}
    session = pc.replace_substring_regex(clicks["session"].take(firsts), "^\n.*", "")
    ids = {"visitor": visitor, "user": user, "session": session}
    return pa.table(as_lists(starts, items=items, actions=actions, times=times) | ids | ages)


def _visits(clicks: pa.RecordBatch) -> tuple[pa.Array, np.ndarray]:
    """Each click's visitor, and a number for each pair of visitor and session.

    Exports often name the visitor only from the login on. The rest of the session is theirs too.
    """
    visitors, sessions = (clicks[name].dictionary_encode() for name in ("visitor", "session"))
    visitor, session = np.array(visitors.indices, np.int64), np.array(sessions.indices)
    if (known := _filled(clicks["visitor"])).any() and not known.all():
        owners = np.full(len(sessions.dictionary), visitor[~known][0])
        owners[session[known]] = visitor[known]
        shared = np.isin(session, session[known & (owners[session] != visitor)])
        visitor = np.where(known | shared, visitor, owners[session])
    names = pa.DictionaryArray.from_arrays(visitor, visitors.dictionary)
    return names, visitor * len(sessions.dictionary) + session


def _filled(column: pa.Array) -> np.ndarray:
    return np.array(pc.binary_length(column)) > 0


def as_lists(starts: np.ndarray, **columns: Any) -> dict[str, pa.ListArray]:
    offsets = np.append(starts, len(columns["items"])).astype(np.int32)
    return {name: pa.ListArray.from_arrays(offsets, column) for name, column in columns.items()}
