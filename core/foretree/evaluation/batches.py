"""An evaluation holds all its sessions as one `Batch`. These functions build it and cut it."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foretree.errors import InputError
from foretree.kernels.jit import Flags, Ints, Longs
from foretree.learning.training import Sessions, chunks
from foretree.records import PURCHASE, VIEW, Batch, Item, check_item_list, fingerprints, item_name

SESSION_COLUMNS = {
    "visitors": np.uint64(0),
    "times": np.float64("nan"),
    "users": np.uint64(0),
    "session_ids": np.uint64(0),
}
EVENT_COLUMNS = {"actions": np.uint8(VIEW), "event_times": np.float64("nan")}
"""A batch's optional columns, each with the value that stands for "not given"."""


class ItemIds(dict[str, int]):
    """Numbers the items in the order in which they are first looked up."""

    def __init__(self) -> None:
        self.names: list[str] = []

    def __missing__(self, name: str) -> int:
        self[name] = len(self.names)
        self.names.append(name)
        return self[name]

    def encode(self, items: Iterable[Item]) -> Ints:
        return np.fromiter(map(self.__getitem__, map(item_name, items)), np.int32)


def collect(sessions: Sessions) -> Batch:
    """Whatever `Model.fit` takes, as one batch with no empty session."""
    ids = ItemIds()
    parts = [_encoded(chunk, ids) for chunk in chain([[]], chunks(sessions))]
    codes, lengths = [part.codes for part in parts], [part.lengths for part in parts]
    optional = _joined(parts, SESSION_COLUMNS, lengths) | _joined(parts, EVENT_COLUMNS, codes)
    batch = Batch(ids.names, np.concatenate(codes), np.concatenate(lengths), **optional)
    return select(batch, batch.lengths > 0)


def select(batch: Batch, sessions: Flags) -> Batch:
    """Some of the sessions. The batch names no other items, so a model learns nothing of them."""
    return _subset(batch, sessions, sessions.repeat(batch.lengths))


def orders_in(batch: Batch, purchases_only: bool) -> Batch:
    """An order for each session that has one: its distinct purchases, or all its distinct items."""
    events = np.flatnonzero((actions(batch) == PURCHASE) | (not purchases_only))
    sessions = session_numbers(batch)
    pairs = sessions[events] * len(batch.names) + batch.codes[events]
    kept = np.zeros(len(batch.codes), np.bool_)
    kept[events[np.unique(pairs, return_index=True)[1]]] = True
    lengths = np.bincount(sessions[kept], minlength=len(batch.lengths)).astype(np.int32)
    return _subset(batch._replace(lengths=lengths), lengths > 0, kept)


def _subset(batch: Batch, sessions: Flags, events: Flags) -> Batch:
    chosen = dict.fromkeys(["lengths", *SESSION_COLUMNS], sessions)
    chosen |= dict.fromkeys(["codes", *EVENT_COLUMNS], events)
    columns = {
        name: column[rows]
        for name, rows in chosen.items()
        if (column := getattr(batch, name)) is not None
    }
    return batch._replace(**columns).pruned()


def part(batch: Batch, first: int, end: int) -> Batch:
    """Sessions `first` to `end`."""
    sessions = np.zeros(len(batch.lengths), np.bool_)
    sessions[first:end] = True
    return select(batch, sessions)


def session_numbers(batch: Batch) -> Longs:
    """Each event's session."""
    return np.arange(len(batch.lengths)).repeat(batch.lengths)


def actions(batch: Batch) -> NDArray[np.uint8]:
    """Each event's action."""
    return np.full(len(batch.codes), VIEW, np.uint8) if batch.actions is None else batch.actions


def visitor_ids(batch: Batch) -> list[int | None]:
    """An id for each session's visitor. A batch has only hashes, so those serve as ids."""
    if batch.visitors is None:
        return [None] * len(batch.lengths)
    return [visitor or None for visitor in batch.visitors.tolist()]


def under_visitor_ids(batch: Batch) -> Batch:
    """The batch to fit, if the model is to know its visitors by `visitor_ids`."""
    if batch.visitors is None:
        return batch
    return batch._replace(visitors=fingerprints(batch.visitors.tolist()) * (batch.visitors > 0))


def _encoded(chunk: Batch | list[Sequence[Item]], ids: ItemIds) -> Batch:
    if not isinstance(chunk, Batch):
        for kind in set(map(type, chunk)):
            check_item_list(kind, "a session")
        lengths = np.fromiter(map(len, chunk), np.int32)
        return Batch(ids.names, ids.encode(chain.from_iterable(chunk)), lengths)
    if len(chunk.codes) != chunk.lengths.sum():
        raise InputError("a batch's lengths must add up to its number of codes")
    if len(chunk.codes) and not 0 <= chunk.codes.min() <= chunk.codes.max() < len(chunk.names):
        raise InputError("a batch's codes must be positions in its names")
    return chunk._replace(codes=ids.encode(chunk.names)[chunk.codes])


def _joined(parts: list[Batch], blanks: dict[str, Any], shapes: list[Ints]) -> dict[str, Any]:
    """The columns that any of the parts has, with blanks for the parts that lack them."""
    joined = {}
    for name, blank in blanks.items():
        columns = [getattr(part, name) for part in parts]
        if any(column is not None for column in columns):
            joined[name] = np.concatenate(
                [
                    np.full(len(shape), blank) if column is None else column
                    for column, shape in zip(columns, shapes)
                ]
            )
    return joined
