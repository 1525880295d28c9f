"""Stored sessions, copied out of the store: all of them, or one visitor's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foretree.kernels.jit import Ints, Longs
from foretree.records import Batch, Item, fingerprint
from foretree.store.cells import ACTION_SHIFT, ITEM_MASK
from foretree.store.shard import Shard
from foretree.store.tree import cells_of


class History(NamedTuple):
    """One visitor's sessions, oldest first."""

    items: Ints
    """Item ids, end to end."""
    actions: Ints
    lengths: Longs
    times: Longs
    """When each session began, or 0."""


def history(shards: list[Shard], visitor: Item, most: int | None) -> History:
    key = np.array([fingerprint(visitor)], np.uint64)
    cells, lengths, times = (
        [np.zeros(0, np.int32)],
        [np.zeros(0, np.int64)],
        [np.zeros(0, np.int64)],
    )
    for shard in shards:
        if len(sessions := shard.sessions_of(key)):
            # Late sessions are numbered downwards, and the others upwards.
            is_late, rows = sessions < shard.meter.in_order, shard.tree.lookup.rows
            sessions = np.concatenate([sessions[~is_late][::-1], sessions[is_late]])
            sessions = sessions[_newest(rows["time"][sessions], most)]
            cells.append(cells_of(shard.tree, sessions))
            lengths.append(rows["length"][sessions])
            times.append(rows["time"][sessions])
    events, sizes, starts = np.concatenate(cells), np.concatenate(lengths), np.concatenate(times)
    if len(cells) > 2:
        order, pieces = _newest(starts, most), np.split(events, sizes.cumsum()[:-1])
        events = np.concatenate([cells[0], *map(pieces.__getitem__, order)])
        sizes, starts = sizes[order], starts[order]
    return History(events & ITEM_MASK, events >> ACTION_SHIFT, sizes, starts)


def everything(shards: list[Shard], names: Sequence[str]) -> Batch:
    copies = list(map(_columns, shards or [Shard()]))
    cells, lengths, visitors, starts, users = map(np.concatenate, zip(*copies, strict=True))
    times, actions = np.where(starts, starts, np.nan), (cells >> ACTION_SHIFT).astype(np.uint8)
    cells &= ITEM_MASK
    return Batch(names, cells, lengths.astype(np.int32), visitors, times, actions, users).pruned()


def _newest(times: Longs, most: int | None) -> Longs:
    return np.argsort(times, kind="stable")[max(0, len(times) - most) if most is not None else 0 :]


def _columns(shard: Shard) -> tuple[np.ndarray, ...]:
    sessions, rows = shard.in_order(), shard.tree.lookup.rows
    columns = rows["length"], rows["visitor"], rows["time"], shard.tables.accounts.keys
    return cells_of(shard.tree, sessions), *(column[sessions] for column in columns)
