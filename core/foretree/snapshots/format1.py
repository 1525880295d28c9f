"""Reads format 1, which kept sessions in order of arrival and believed any time.

Its segments each had their own names, and no actions, accounts or import keys.
"""

import numpy as np
from msgspec import Struct

from foretree.limits import LATE_SECONDS
from foretree.snapshots import format
from foretree.snapshots.format import Window
from foretree.store.ledger import SESSION, stamp
from foretree.store.shard import Shard
from foretree.store.store import Store
from foretree.store.vocabulary import Vocabulary


class Segment(Struct):
    names: list[str]
    codes: bytes
    lengths: bytes
    visitors: bytes
    times: bytes


def with_ids(vocabulary: Vocabulary, old: Segment) -> format.Segment:
    codes = np.frombuffer(old.codes, "<i4")
    if len(codes) and not 0 <= codes.min() <= codes.max() < len(old.names):
        raise ValueError("an item has no name")
    cells = vocabulary.ids_of(old.names).take(codes).astype("<i4")
    visitors = old.visitors if old.visitors.strip(b"\0") else b""
    return format.Segment(old.lengths, cells.tobytes(), visitors, old.times)


def dated(
    shard: Shard, clock: list[float], windows: list[Window], horizon: float
) -> tuple[list[float], list[Window]]:
    """Redate the shard's sessions from the future, and give the clock and windows of format 2."""
    rows = shard.tree.lookup.rows[: shard.meter.end]
    is_misdated = rows["time"] > horizon
    newest = float(rows["time"][~is_misdated].max(initial=0))
    rows["time"][is_misdated] = newest
    clock = [time if time <= horizon else newest for time in clock]

    opened, *others = windows
    values = np.frombuffer(opened.values, "<f8").reshape(-1, 2)
    numbers = (values[:, SESSION] - shard.meter.dropped).clip(0, len(rows)).astype(np.int64)
    stamps = stamp.py_func(shard.tree.lookup.rows.take(numbers).view(np.recarray))  # type: ignore[attr-defined]
    values = np.column_stack([values, stamps]).astype("<f8")
    return [*clock, newest], [Window(opened.keys, values.tobytes()), *others]


def sort_if_needed(store: Store, shard: Shard) -> None:
    rows = shard.tree.lookup.rows[: shard.meter.end]
    times = rows["time"][rows["length"] > 0].astype(np.int64)
    if (times + LATE_SECONDS < np.maximum.accumulate(times)).any():
        store.sort(shard)
