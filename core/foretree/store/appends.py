"""Records with their items as ids and their keys as hashes: the one form that a shard takes."""

from collections.abc import Sequence
from itertools import repeat
from operator import is_, is_not
from typing import NamedTuple

import numpy as np

from foretree.errors import InputError
from foretree.kernels.arrays import row_type
from foretree.kernels.jit import Flags, Hashes, Ints, Rows
from foretree.limits import MAX_SESSION_LENGTH, MAX_TIME
from foretree.records import Batch, Item, Record, check_item_list, fingerprint, fingerprints
from foretree.store.vocabulary import Vocabulary

RECORD = row_type(length="i8", visitor="u8", key="u8", id="u8", time="f8", named="?")
"""`key` finds an open session, which is `named` if the record gave one. 0 and NaN mean none."""


class Appends(NamedTuple):
    items: Ints
    records: Rows

    def split(self, records: int) -> tuple["Appends", "Appends"]:
        events = self.records["length"][:records].sum()
        head = Appends(self.items[:events], self.records[:records])
        return head, Appends(self.items[events:], self.records[records:])

    def where(self, chosen: Flags) -> "Appends":
        if chosen.all():
            return self
        return Appends(self.items[chosen.repeat(self.records["length"])], self.records[chosen])

    def then(self, other: "Appends") -> "Appends":
        if not len(self.records):
            return other
        records = np.concatenate([self.records.view(np.uint8), other.records.view(np.uint8)])
        return Appends(np.concatenate([self.items, other.items]), records.view(RECORD))


def from_sessions(vocabulary: Vocabulary, sessions: Sequence[Sequence[Item]]) -> Appends:
    for kind in set(map(type, sessions)):
        check_item_list(kind, "a session")
    records = _blank(np.fromiter(map(len, sessions), np.int32, len(sessions)))
    items = vocabulary.encode(sessions, int(records["length"].sum()))
    return Appends(items, records)


def from_records(vocabulary: Vocabulary, records: Sequence[Record]) -> Appends:
    appends = from_sessions(vocabulary, [record.items for record in records])
    rows = appends.records
    rows["time"] = [record.time for record in records]
    rows["id"] = _hashes([record.id for record in records])
    rows["visitor"] = rows["key"] = _hashes([record.visitor for record in records])
    sessions = [record.session for record in records]
    if sessions.count(None) < len(sessions):
        rows["named"] = [session is not None for session in sessions]
        rows["key"] = list(map(_key, sessions, rows["visitor"].tolist()))
    return appends


def from_batch(vocabulary: Vocabulary, batch: Batch) -> Appends:
    return from_columns(batch, vocabulary.encode([batch.names], len(batch.names)))


def from_columns(batch: Batch, ids: Ints) -> Appends:
    """`ids` stand for the batch's names."""
    records, codes = _blank(batch.lengths), batch.codes
    if len(codes) != records["length"].sum():
        raise InputError("a batch's lengths must add up to its number of codes")
    if len(codes) and not 0 <= codes.min() <= codes.max() < len(ids):
        raise InputError("a batch's codes must be positions in its names")
    if batch.visitors is not None:
        records["visitor"] = batch.visitors
    if batch.times is not None:
        records["time"] = np.clip(batch.times, 0, MAX_TIME)
    return Appends(ids.take(codes), records)


def session_key(session: Item | None, visitor: Item | None) -> np.uint64:
    """The key under which records with these fields find their open session."""
    return np.uint64(_key(session, 0 if visitor is None else fingerprint(visitor)))


def _key(session: Item | None, visitor: int) -> int:
    return visitor if session is None else fingerprint(f"\0{visitor}:{session}")


def _blank(lengths: Ints) -> Rows:
    if len(lengths) and not 0 <= lengths.min() <= lengths.max() <= MAX_SESSION_LENGTH:
        raise InputError(
            f"a session has at most {MAX_SESSION_LENGTH:,} items: got {lengths.max():,}"
        )
    records = np.zeros(len(lengths), RECORD)
    records["length"], records["time"] = lengths, np.nan
    return records


def _hashes(names: list[Item | None]) -> Hashes:
    if all(map(is_, names, repeat(None))):
        return np.zeros(len(names), np.uint64)
    return fingerprints(names) * np.fromiter(map(is_not, names, repeat(None)), np.bool_)
