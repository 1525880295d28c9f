"""The rules that turn records into stored sessions, and make old sessions leave.

They run record by record and read no clock but the records' own times. So a shard is a function
of its records, however they were batched and wherever a restart fell.
"""

from typing import Any, NamedTuple

import numpy as np

from foretree.kernels.arrays import row_type
from foretree.kernels.jit import Ints, Longs, Rows, lean_kernel
from foretree.limits import IDLE_SECONDS, MAX_SESSION_LENGTH
from foretree.store.recent import ABSENT, Recent, empty_recent, find, put
from foretree.store.tree import Tree, append, remove

LEAP_SECONDS = 24 * 60 * 60
"""The clock takes a longer step than this only when two records in a row agree on it."""

SESSION, LAST_CLICK = 0, 1
"""The columns of `Intake.open`."""

CLOCK = row_type(now="f8", began="f8", last_seen="f8")
TALLY = row_type(records="i8", duplicates="i8", forgotten="i8", evicted="i8", removed_events="i8")


class Retention(NamedTuple):
    max_events: int
    max_age: float


class Intake(NamedTuple):
    open: Recent
    ids: Recent
    tombstones: Recent
    """Erased visitors, each with the time up to which their clicks are dropped."""
    clock: Rows
    tally: Rows


def empty_intake() -> Intake:
    windows = empty_recent(width=2), empty_recent(width=0), empty_recent(width=1)
    return Intake(*windows, np.zeros(1, CLOCK), np.zeros(1, TALLY))


@lean_kernel
def take(tree: Tree, intake: Intake, retention: Retention, items: Ints, records: Rows) -> int:
    """Apply records until the tree is out of room, and return how many were applied."""
    start = 0
    for done, record in enumerate(records):
        if record.id and find(intake.ids, record.id) != ABSENT:
            intake.tally[0].duplicates += 1
        elif _is_forgotten(intake, record):
            intake.tally[0].forgotten += 1
        elif _store(tree, intake, items[start : start + record.length], record):
            advance(tree, intake, retention, record.time)
        else:
            return done
        start += record.length
    return len(records)


@lean_kernel
def open_session(tree: Tree, intake: Intake, key: np.uint64, named: bool, time: float) -> int:
    """The session that a click with this key continues, or `ABSENT`."""
    place = find(intake.open, key) if key else ABSENT
    if place == ABSENT:
        return ABSENT
    meter, last_click = tree.lookup.meter[0], intake.open.values[place, LAST_CLICK]
    session = int(intake.open.values[place, SESSION]) - meter.dropped
    is_live = meter.oldest <= session < meter.end and tree.lookup.rows[session].length > 0
    is_idle = not named and last_click > 0 and time - last_click > IDLE_SECONDS
    return session if is_live and not is_idle else ABSENT


@lean_kernel
def advance(tree: Tree, intake: Intake, retention: Retention, time: float) -> None:
    """Move the clock towards `time`, unless that is NaN, and evict what is past the limits."""
    clock, meter = intake.clock[0], tree.lookup.meter[0]
    if not np.isnan(time):
        is_leap = time > clock.now + LEAP_SECONDS
        clock.now = max(clock.now, min(time, clock.last_seen) if is_leap else time)
        clock.began = clock.began or clock.now
        clock.last_seen = time
    while meter.events > retention.max_events or _oldest_has_expired(tree, intake, retention):
        intake.tally[0].evicted += 1
        _remove(tree, intake, meter.oldest)


@lean_kernel
def erase(tree: Tree, intake: Intake, sessions: Longs) -> None:
    for session in sessions:
        _remove(tree, intake, session)


@lean_kernel
def bury(intake: Intake, visitor: np.uint64, time: float) -> None:
    """Drop the visitor's clicks up to `time` from now on."""
    earlier = find(intake.tombstones, visitor)
    if earlier != ABSENT:
        time = max(time, intake.tombstones.values[earlier, 0])
    intake.tombstones.values[put(intake.tombstones, visitor), 0] = time


@lean_kernel
def _is_forgotten(intake: Intake, record: Any) -> bool:
    place = find(intake.tombstones, record.visitor) if record.visitor else ABSENT
    return place != ABSENT and record.time <= intake.tombstones.values[place, 0]


@lean_kernel
def _store(tree: Tree, intake: Intake, items: Ints, record: Any) -> bool:
    time = intake.clock[0].now if np.isnan(record.time) else record.time
    session = open_session(tree, intake, record.key, record.named, time)
    is_new = session == ABSENT or tree.lookup.rows[session].length + len(items) > MAX_SESSION_LENGTH
    if is_new:
        session = tree.lookup.meter[0].end
    if not append(tree, session, items):
        return False
    if is_new:
        tree.lookup.rows[session].visitor = record.visitor or record.key
        tree.lookup.rows[session].time = time
    if record.key:
        place = put(intake.open, record.key) if is_new else find(intake.open, record.key)
        entry = intake.open.values[place]
        entry[SESSION] = tree.lookup.meter[0].dropped + session
        entry[LAST_CLICK] = time if is_new else max(time, entry[LAST_CLICK])
    if record.id:
        put(intake.ids, record.id)
    intake.tally[0].records += 1
    return True


@lean_kernel
def _oldest_has_expired(tree: Tree, intake: Intake, retention: Retention) -> bool:
    clock, meter = intake.clock[0], tree.lookup.meter[0]
    if retention.max_age == np.inf or meter.sessions == 0 or clock.now == 0:
        return False
    began = tree.lookup.rows[meter.oldest].time or clock.began
    # A session dated far ahead would otherwise shield all those behind it.
    is_misdated = began > clock.now + LEAP_SECONDS and meter.sessions > 1
    return began + retention.max_age < np.floor(clock.now) or is_misdated


@lean_kernel
def _remove(tree: Tree, intake: Intake, session: int) -> None:
    intake.tally[0].removed_events += tree.lookup.rows[session].length
    remove(tree, session)
