"""The rules that turn records into stored sessions.

They run record by record and go by the records' own times. So a shard is a function of its
records, however they were batched and wherever a restart fell. The caller's clock serves only to
tell which times lie in the future, and so cannot be true.
"""

from typing import Any

import numpy as np

from foretree.kernels.jit import Ints, Rows, inlined, lean_kernel
from foretree.limits import LATE_SECONDS, MAX_SESSION_LENGTH
from foretree.store import late
from foretree.store.editing import Tables, append, make_room
from foretree.store.erasure import ACCOUNT, erased_until
from foretree.store.eviction import Retention, evict, may_evict, tick
from foretree.store.groups import join, newest, prefetch_newest, prefetch_slot
from foretree.store.imports import is_repeat
from foretree.store.ledger import LAST_CLICK, SESSION, STAMP, Ledger, open_session, stamp
from foretree.store.lookup import ABSENT
from foretree.store.recent import find, put
from foretree.store.tree import Tree

DONE, PAUSED, FULL, FULL_BELOW, UNSORTED = range(5)
"""Why `take` returned. `FULL_BELOW` means that it had no room for a late session."""

WORK_PER_TURN = 16_384
"""`take` pauses after about this many events, to let waiting predictions run."""
VISITOR_WORK = 8
"""An event with a visitor can take this many times as long."""
AHEAD = 4
"""How many records ahead `take` asks the processor for memory."""

LEAST_SORT, SORT_SHARE, ON_TIME_WEIGHT = 1_024, 4, 8
"""A shard with late sessions is sorted once a quarter as many events as it holds have come late,
or an eighth of that on time. Sorting then costs a fixed amount for each event."""


@lean_kernel
def take(
    tree: Tree,
    tables: Tables,
    ledger: Ledger,
    retention: Retention,
    name_sizes: Ints,
    cells: Ints,
    records: Rows,
    horizon: float,
) -> tuple[int, int, int]:
    """Apply records for one turn. Return why it ended, and how many records and cells it used.

    A time after `horizon` is taken to be wrong. It moves no clock and dates no session.
    """
    meter, counters = tree.lookup.meter[0], ledger.counters[0]
    done, start, budget = 0, 0, WORK_PER_TURN
    while True:
        if may_evict(tree, retention):
            budget = evict(tree, tables, ledger, retention, name_sizes, budget)
        if budget <= 0:
            return PAUSED, done, start
        if done == len(records):
            return DONE, done, start
        if meter.oldest == meter.in_order:
            counters.sort_due = 0
        elif counters.sort_due > LEAST_SORT + meter.events // SORT_SHARE:
            return UNSORTED, done, start

        record = records[done]
        if record.visitor and done + 2 * AHEAD < len(records):
            _look_ahead(tables, records[done + AHEAD], records[done + 2 * AHEAD])
        items = cells[start : start + record.length]
        if len(items) and (_is_anonymous(record) or _is_new(tree, tables, ledger, record, items)):
            outcome = _store(tree, tables, ledger, name_sizes, record, items, horizon)
            if outcome != DONE:
                return outcome, done, start
        budget -= 1 + len(items) * (VISITOR_WORK if record.visitor else 1)
        done, start = done + 1, start + len(items)


@inlined
def _look_ahead(tables: Tables, near: Any, far: Any) -> None:
    """In a large shard, each step of a search for a key would otherwise wait for main memory."""
    prefetch_slot(tables.visitors, far.visitor)
    prefetch_slot(tables.imports, far.origin)
    prefetch_newest(tables.visitors, near.visitor)
    prefetch_newest(tables.imports, near.origin)


@inlined
def _store(
    tree: Tree,
    tables: Tables,
    ledger: Ledger,
    name_sizes: Ints,
    record: Any,
    items: Ints,
    horizon: float,
) -> int:
    meter, clock, counters = tree.lookup.meter[0], ledger.clock[0], ledger.counters[0]
    is_dated = 0 < record.time <= horizon
    began = record.time if is_dated else max(clock.now, clock.newest)
    session = _continued(tree, tables, ledger, record) if record.key else ABSENT
    is_new = session == ABSENT
    if is_new:
        is_behind = began + LATE_SECONDS < clock.newest and meter.sessions > 0
        session = meter.oldest - 1 if is_behind else meter.end
    is_late = session < meter.in_order
    if not make_room(tree, session, items) or (is_late and not late.has_room(tables.late)):
        return FULL_BELOW if is_late else FULL

    if is_new:
        tree.lookup.rows[session].time = began
        clock.newest = max(clock.newest, began)
        if is_late:
            late.push(tables.late, session, tree.lookup.rows[session].time)
    if not _is_anonymous(record):
        _register(tree, tables, ledger, record, session, is_new)
    append(tree, tables.visitors, name_sizes, session, items)
    if is_dated:
        tick(clock, record.time)
    counters.records += 1
    counters.sort_due += len(items) * (1 if is_late else ON_TIME_WEIGHT)
    return DONE


@inlined
def _is_anonymous(record: Any) -> bool:
    return (record.key | record.visitor | record.user | record.id | record.origin) == 0


@lean_kernel
def _is_new(tree: Tree, tables: Tables, ledger: Ledger, record: Any, items: Ints) -> bool:
    """False for a record that is there already or whose visitor was erased, which is counted."""
    if (record.id and find(ledger.ids, record.id) != ABSENT) or (
        record.origin and is_repeat(tree, tables, record, items)
    ):
        ledger.counters[0].duplicates += 1
        return False
    until = erased_until(ledger.tombstones, record.visitor or record.user)
    if record.user:
        until = max(until, erased_until(ledger.tombstones, record.user ^ ACCOUNT))
    if record.time <= until:
        ledger.counters[0].forgotten += 1
        return False
    return True


@lean_kernel
def _continued(tree: Tree, tables: Tables, ledger: Ledger, record: Any) -> int:
    """The open session that the record extends, or `ABSENT`."""
    time = _click_time(ledger, record)
    session = open_session(tree.lookup, ledger.open, record.key, record.named, time)
    if session == ABSENT or tree.lookup.rows[session].length + record.length > MAX_SESSION_LENGTH:
        return ABSENT
    # A session has one account, so that erasing either of two reaches its own.
    account = tables.accounts.keys[session]
    return ABSENT if record.user and account and account != record.user else session


@lean_kernel
def _register(
    tree: Tree, tables: Tables, ledger: Ledger, record: Any, session: int, is_new: bool
) -> None:
    """Enter the session under the record's keys."""
    account, visitor = record.user, record.visitor or record.user or record.key
    if is_new and visitor:
        # The link to an account must outlast the session in which it was seen.
        previous = newest(tables.visitors, visitor)
        if not account and previous != ABSENT:
            account = tables.accounts.keys[previous]
        join(tables.visitors, session, visitor)
    if account and not tables.accounts.keys[session]:
        join(tables.accounts, session, account)
    if record.origin:
        join(tables.imports, session, record.origin)
    if record.id:
        put(ledger.ids, record.id)
    if record.key:
        place = put(ledger.open, record.key) if is_new else find(ledger.open, record.key)
        entry, time = ledger.open.values[place], _click_time(ledger, record)
        entry[SESSION] = tree.lookup.meter[0].dropped + session
        entry[LAST_CLICK] = time if is_new else max(time, entry[LAST_CLICK])
        entry[STAMP] = stamp(tree.lookup.rows[session])


@inlined
def _click_time(ledger: Ledger, record: Any) -> float:
    return ledger.clock[0].now if np.isnan(record.time) else record.time
