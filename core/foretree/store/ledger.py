"""What a shard remembers about its records besides the sessions that they made."""

from typing import Any, NamedTuple

import numpy as np

from foretree.kernels.arrays import row_type
from foretree.kernels.jit import Longs, Rows, inlined, lean_kernel
from foretree.limits import IDLE_SECONDS
from foretree.store.lookup import ABSENT, Lookup
from foretree.store.recent import Recent, empty_recent, find

SESSION, LAST_CLICK, STAMP = range(3)
"""The columns of `Ledger.open`. A removed session's number may be used again, so an entry holds
only while the row there has the same `stamp`."""

CLOCK = row_type(now="f8", began="f8", last_seen="f8", newest="f8")
"""Event time now and at first, the last record's time, and the latest start of any session."""
COUNTERS = row_type(
    records="i8", duplicates="i8", forgotten="i8", evicted="i8", removed_events="i8", sort_due="i8"
)
"""`sort_due` rises with the events that arrive while some session is late."""


class Ledger(NamedTuple):
    open: Recent
    ids: Recent
    tombstones: Recent
    """Erased visitors and accounts, each with the time up to which their clicks are dropped."""
    clock: Rows
    counters: Rows


def empty_ledger() -> Ledger:
    windows = empty_recent(width=3), empty_recent(width=0), empty_recent(width=1)
    return Ledger(*windows, np.zeros(1, CLOCK), np.zeros(1, COUNTERS))


def renumbered(ledger: Ledger, lookup: Lookup, order: Longs) -> Ledger:
    """The ledger for when the sessions of `lookup` are numbered from 0 in that order."""
    places = np.full(lookup.meter[0].end + 1, ABSENT)
    places[order] = np.arange(len(order))
    values, counters = ledger.open.values.copy(), ledger.counters.copy()
    rows = values[:, SESSION] - lookup.meter[0].dropped
    values[:, SESSION] = places[rows.clip(-1, len(places) - 1).astype(np.int64)]
    values[values[:, SESSION] == ABSENT, STAMP] = ABSENT
    counters[0].sort_due = 0
    return ledger._replace(open=ledger.open._replace(values=values), counters=counters)


@inlined
def stamp(row: Any) -> float:
    """As much of a session's visitor and start as a float holds exactly."""
    return 1.0 * ((row.visitor >> np.uint64(12)) ^ np.uint64(row.time))


@lean_kernel
def open_session(lookup: Lookup, opened: Recent, key: np.uint64, named: bool, time: float) -> int:
    """The session that a click with this key continues, or `ABSENT`."""
    place = find(opened, key) if key else ABSENT
    if place == ABSENT:
        return ABSENT
    meter, last_click = lookup.meter[0], opened.values[place, LAST_CLICK]
    session = int(opened.values[place, SESSION]) - meter.dropped
    if not meter.oldest <= session < meter.end:
        return ABSENT
    row = lookup.rows[session]
    is_live = row.length > 0 and stamp(row) == opened.values[place, STAMP]
    is_idle = not named and last_click > 0 and time - last_click > IDLE_SECONDS
    return session if is_live and not is_idle else ABSENT
