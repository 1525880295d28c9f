"""Clicks in any order become whole sessions, oldest first, by the same rule as on the stream."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foretree.limits import IDLE_SECONDS, MAX_SESSION_LENGTH
from foretree.readers.report import Report
from foretree.readers.spill import Spill

CLICKS_PER_PART = 1 << 17
SESSIONS_PER_PART = 1 << 15


class Sessions(NamedTuple):
    """Whole sessions in columns. An unknown visitor is empty, and an unknown time is NaN."""

    items: pa.Array
    lengths: np.ndarray
    visitors: pa.Array | None = None
    times: np.ndarray | None = None


class Cutter:
    """Two passes over disk: one brings each visit's clicks together, one orders the visits."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._clicks = Spill("bucket")
        self._sessions = Spill("age")
        self._rows = 0

    def add(self, clicks: pa.Table) -> None:
        if len(clicks):
            rows = np.arange(self._rows, self._rows + len(clicks))
            self._rows += len(clicks)
            self._clicks.add(
                clicks.append_column("bucket", [_buckets(clicks)]).append_column("row", [rows])
            )

    def sessions(self) -> Iterator[Sessions]:
        for clicks in self._clicks.parts(CLICKS_PER_PART):
            self._sessions.add(_cut(clicks, self._report))
        for part in self._sessions.parts(SESSIONS_PER_PART):
            part = part.sort_by([("age", "ascending"), ("row", "ascending")])
            items, visitors = part["items"].combine_chunks(), part["visitor"].combine_chunks()
            lengths = items.value_lengths().to_numpy()
            yield Sessions(items.flatten(), lengths, visitors, part["time"].to_numpy())

    def close(self) -> None:
        self._clicks.close()
        self._sessions.close()


def roll_over(starts: np.ndarray, total: int) -> np.ndarray:
    """Where sessions start once those past the length limit go on as new ones."""
    ends = np.append(starts[1:], total)
    too_long = ends - starts > MAX_SESSION_LENGTH
    further = [
        np.arange(start + MAX_SESSION_LENGTH, end, MAX_SESSION_LENGTH)
        for start, end in zip(starts[too_long], ends[too_long], strict=True)
    ]
    return np.sort(np.concatenate([starts, *further]))


def _buckets(clicks: pa.Table) -> np.ndarray:
    """Clicks that may share a session get the same bucket."""
    owner = pc.if_else(pc.equal(clicks["session"], ""), clicks["visitor"], clicks["session"])
    owners = owner.combine_chunks().dictionary_encode()
    hashes = np.fromiter(map(hash, owners.dictionary.to_pylist()), np.int64)
    return hashes.astype(np.uint16)[owners.indices.to_numpy()]


def _cut(clicks: pa.Table, report: Report) -> pa.Table:
    clicks = _without_repeats(clicks, report)
    clicks, visit = _with_visits(clicks)
    keys = {"visit": visit} | {name: clicks[name] for name in ("time", "order", "row")}
    order = pc.sort_indices(pa.table(keys), [(name, "ascending") for name in keys]).to_numpy()
    visit, times = visit[order], clicks["time"].to_numpy()[order]
    unnamed = pc.equal(clicks["session"], "").to_numpy()[order]
    ended = (np.diff(visit) != 0) | (unnamed[1:] & (np.diff(times) > IDLE_SECONDS))
    starts = roll_over(np.flatnonzero(np.append(True, ended)), len(order))
    offsets = np.append(starts, len(order)).astype(np.int32)
    times, rows = times[starts], clicks["row"].to_numpy()[order[starts]]
    report.kept += len(order)
    return pa.table(
        {
            "items": pa.ListArray.from_arrays(offsets, clicks["item"].take(order).combine_chunks()),
            "visitor": clicks["visitor"].take(order[starts]),
            "time": times,
            # Sessions with no time come first, in the order of their rows.
            "age": np.where(np.isnan(times), rows - 2.0**52, times),
            "row": rows,
        }
    )


def _with_visits(clicks: pa.Table) -> tuple[pa.Table, np.ndarray]:
    """A number for each pair of visitor and session.

    Exports often name the visitor only from the login on. The rest of the session is theirs too.
    """
    visitors, sessions = (
        clicks[name].combine_chunks().dictionary_encode() for name in ("visitor", "session")
    )
    visitor, session = visitors.indices.to_numpy().astype(np.int64), sessions.indices.to_numpy()
    known = pc.not_equal(clicks["visitor"], "").to_numpy()
    if known.any() and not known.all():
        owners = np.full(len(sessions.dictionary), visitor[~known][0])
        owners[session[known]] = visitor[known]
        shared = np.isin(session, session[known & (owners[session] != visitor)])
        visitor = np.where(known | shared, visitor, owners[session])
        column = clicks.schema.get_field_index("visitor")
        clicks = clicks.set_column(column, "visitor", visitors.dictionary.take(visitor))
    return clicks, visitor * len(sessions.dictionary) + session


def _without_repeats(clicks: pa.Table, report: Report) -> pa.Table:
    """Keep the first of the clicks that a tracker sent more than once under one id."""
    unnamed = pc.equal(clicks["id"], "")
    if pc.all(unnamed).as_py():
        return clicks
    firsts = clicks.group_by(["id", "visitor", "session", "item"]).aggregate([("row", "min")])
    keep = pc.or_(unnamed, pc.is_in(clicks["row"], firsts["row_min"].combine_chunks()))
    kept = clicks.filter(keep)
    report.dropped += Counter(duplicate=len(clicks) - len(kept))
    return kept
