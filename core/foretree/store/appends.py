"""Records with their items as ids and their keys as hashes: the one form that a shard takes."""

from collections.abc import Sequence
from itertools import chain, repeat
from math import nan
from operator import is_not
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foretree.errors import InputError
from foretree.kernels.arrays import row_type
from foretree.kernels.jit import Flags, Hashes, Ints, Rows, inlined, lean_kernel
from foretree.limits import MAX_SESSION_LENGTH, MAX_TIME
from foretree.records import (
    ACTIONS,
    Batch,
    Item,
    Record,
    check_item_list,
    fingerprint,
    fingerprints,
)
from foretree.store.cells import ACTION_SHIFT, item_of
from foretree.store.trie import GOLDEN_RATIO
from foretree.store.vocabulary import Vocabulary

RECORD = row_type(
    length="i4", visitor="u8", key="u8", id="u8", user="u8", origin="u8", time="f8", named="?"
)
"""`key` finds an open session, which is `named` if the record gave one. `origin` is an imported
session's key among those that are stored. 0 and NaN mean none."""

ALL_VIEWS = np.zeros(0, np.uint8)
ACTION_CODES: dict[object, int] = {action: code for code, action in enumerate(ACTIONS)}


class Appends(NamedTuple):
    items: Ints
    records: Rows
    actions: NDArray[np.uint8] = ALL_VIEWS
    """For each item, unless all are views."""

    def cells(self) -> Ints:
        if not len(self.actions):
            return self.items
        return self.items | self.actions.astype(np.int32) << ACTION_SHIFT

    def split(self, records: int) -> tuple["Appends", "Appends"]:
        events = self.records["length"][:records].sum()
        head = Appends(self.items[:events], self.records[:records], self.actions[:events])
        return head, Appends(self.items[events:], self.records[records:], self.actions[events:])

    def where(self, chosen: Flags) -> "Appends":
        if chosen.all():
            return self
        events = chosen.repeat(self.records["length"])
        actions = self.actions[events] if len(self.actions) else ALL_VIEWS
        records = self.records.view(f"V{RECORD.itemsize}")[chosen].view(RECORD)
        return Appends(self.items[events], records, actions)

    def then(self, other: "Appends") -> "Appends":
        if not len(self.records):
            return other
        items, actions = np.concatenate([self.items, other.items]), ALL_VIEWS
        records = np.concatenate([self.records.view(np.uint8), other.records.view(np.uint8)])
        if len(self.actions) or len(other.actions):
            actions = np.zeros(len(items), np.uint8)
            actions[: len(self.actions)] = self.actions
            actions[len(items) - len(other.actions) :] = other.actions
        return Appends(items, records.view(RECORD), actions)


NO_APPENDS = Appends(np.zeros(0, np.int32), np.zeros(0, RECORD))


def from_sessions(vocabulary: Vocabulary, sessions: Sequence[Sequence[Item]]) -> Appends:
    for kind in set(map(type, sessions)):
        check_item_list(kind, "a session")
    return _from_lists(vocabulary, sessions)


def from_record(vocabulary: Vocabulary, record: Record) -> Appends:
    """`from_records` for one live record, in a fraction of the time."""
    ids = list(map(vocabulary.get, record.items))
    items = vocabulary.ids_of(record.items) if None in ids else np.array(ids, np.int32)
    visitor, id, user = _hash(record.visitor), _hash(record.id), _hash(record.user)
    key, time = _key(record.session, visitor), nan if record.time is None else record.time
    row = len(ids), visitor, key, id, user, 0, time, record.session is not None
    actions = ALL_VIEWS if record.action == "view" else _actions([record])
    return Appends(items, np.array([row], RECORD), actions)


def from_records(vocabulary: Vocabulary, records: Sequence[Record], horizon: float) -> Appends:
    """Times after `horizon` lie in the future."""
    items, rows, _ = _from_lists(vocabulary, [record.items for record in records])
    rows["time"] = np.array([record.time for record in records], np.float64)
    rows["id"] = _hashes([record.id for record in records])
    rows["user"] = _hashes([record.user for record in records])
    rows["visitor"] = rows["key"] = _hashes([record.visitor for record in records])
    are_views = [record.action for record in records].count("view") == len(records)
    appends = Appends(items, rows, ALL_VIEWS if are_views else _actions(records))
    sessions = [record.session for record in records]
    imported = [record.imported for record in records]
    if sessions.count(None) < len(sessions) and not all(imported):
        rows["named"] = list(map(is_not, sessions, repeat(None)))
        rows["key"] = list(map(_key, sessions, rows["visitor"].tolist()))
    if any(imported):
        are_imported = np.array(imported)
        rows["origin"] = _hashes(sessions) * are_imported
        _mark_imports(vocabulary.fingerprints, appends.cells(), rows, are_imported, horizon)
    return appends


def from_batch(vocabulary: Vocabulary, batch: Batch, horizon: float) -> Appends:
    records, codes, actions = _blank(batch.lengths), batch.codes, ALL_VIEWS
    if len(codes) != records["length"].sum():
        raise InputError("a batch's lengths must add up to its number of codes")
    if len(codes) and not 0 <= codes.min() <= codes.max() < len(batch.names):
        raise InputError("a batch's codes must be positions in its names")
    if batch.actions is not None and batch.actions.any():
        if (
            len(batch.actions) != len(codes)
            or not np.isin(batch.actions, range(len(ACTIONS))).all()
        ):
            raise InputError(f"a batch's actions must be positions in {ACTIONS}, one for each code")
        actions = batch.actions.astype(np.uint8)
    columns = batch.visitors, batch.users, batch.session_ids, batch.times
    for field, column in zip(("visitor", "user", "origin", "time"), columns, strict=True):
        if column is not None:
            if len(column) != len(records):
                raise InputError(
                    "a batch's visitors, users, ids and times are one for each session"
                )
            records[field] = np.clip(column, 0, MAX_TIME) if field == "time" else column
    ids = vocabulary.ids_of(batch.names)
    appends = Appends(ids.take(codes), records, actions)
    if any(column is not None for column in columns):
        imported = np.ones(len(records), np.bool_)
        _mark_imports(vocabulary.fingerprints, appends.cells(), records, imported, horizon)
    return appends


def session_key(session: Item | None, visitor: Item | None) -> np.uint64:
    """The key under which records with these fields find their open session."""
    return np.uint64(_key(session, _hash(visitor)))


def _from_lists(vocabulary: Vocabulary, lists: Sequence[Sequence[Item]]) -> Appends:
    lengths = np.fromiter(map(len, lists), np.int32, len(lists))
    records = _blank(lengths)
    return Appends(vocabulary.encode(lists, int(lengths.sum())), records)


def _blank(lengths: Ints) -> Rows:
    if len(lengths) and not 0 <= lengths.min() <= lengths.max() <= MAX_SESSION_LENGTH:
        raise InputError(
            f"a session has at most {MAX_SESSION_LENGTH:,} items: got {lengths.max():,}"
        )
    records = np.zeros(len(lengths), RECORD)
    records["length"], records["time"] = lengths, nan
    return records


def _actions(records: Sequence[Record]) -> NDArray[np.uint8]:
    each = (r.action if type(r.action) is list else [r.action] * len(r.items) for r in records)
    return np.fromiter(map(ACTION_CODES.__getitem__, chain.from_iterable(each)), np.uint8)


def _key(session: Item | None, visitor: int) -> int:
    return visitor if session is None else fingerprint(f"\0{visitor}:{session}")


def _hash(name: Item | None) -> int:
    return 0 if name is None else fingerprint(name)


def _hashes(names: list[Item | None]) -> Hashes:
    if names.count(None) == len(names):
        return np.zeros(len(names), np.uint64)
    return fingerprints(names) * np.fromiter(map(is_not, names, repeat(None)), np.bool_)


@lean_kernel
def _mark_imports(
    item_hashes: Hashes, cells: Ints, records: Rows, imported: Flags, horizon: float
) -> None:
    """Turn each imported record's `origin` from the hash of its session id into its import key.

    That hashes its visitor, session id, start and events. A session that has no id of any kind
    gets no key, since its equal may well be another visit. Snapshots hold these keys, so the
    formula must not change.
    """
    start = 0
    for number, record in enumerate(records):
        if imported[number]:
            record.key = 0
            if np.isnan(record.time):
                record.time = 0
            if record.visitor or record.origin or record.user:
                key = _mixed(_mixed(np.uint64(1), record.visitor or record.user), record.origin)
                key = _mixed(key, np.uint64(np.round(record.time * 1000)))
                for cell in cells[start : start + record.length]:
                    key = _mixed(key, item_hashes[item_of(cell)] + np.uint64(cell >> ACTION_SHIFT))
                record.origin = key | np.uint64(1)
            if record.time > horizon:  # Only now, so that the key is the same once that has passed.
                record.time = 0
        start += record.length


@inlined
def _mixed(state: np.uint64, value: np.uint64) -> np.uint64:
    product = (state ^ value) * GOLDEN_RATIO
    return product ^ (product >> np.uint64(29))
