"""Which sessions leave to keep a shard within its limits: always those that began first."""

from math import inf
from typing import Any, NamedTuple

import numpy as np

from foretree.kernels.jit import Ints, inlined, lean_kernel
from foretree.store import late
from foretree.store.editing import Tables, remove
from foretree.store.ledger import Ledger
from foretree.store.lookup import ABSENT
from foretree.store.tree import Tree

LEAP_SECONDS = 24 * 60 * 60
"""The clock takes a longer step than this only when two records in a row agree on it."""

EVENT_BYTES, SESSION_BYTES = 14, 48
"""What `max_bytes` charges. Fixed prices make replicas evict alike, however their arrays grew."""


class Retention(NamedTuple):
    """The limits of each shard."""

    max_events: int
    max_age: float = inf
    max_bytes: int = 2**62


@inlined
def advance(clock: Any, time: float) -> None:
    """Sessions with no time age from `began`. A leap shows that it was set too early."""
    if time > clock.now + LEAP_SECONDS or not clock.began:
        clock.began = max(clock.now, time)
    clock.now = max(clock.now, time)


@inlined
def tick(clock: Any, time: float) -> None:
    """Move the clock towards a record's time."""
    is_leap = time > clock.now + LEAP_SECONDS
    advance(clock, min(time, clock.last_seen) if is_leap else time)
    clock.last_seen = time


@lean_kernel
def charged_bytes(tree: Tree) -> int:
    meter = tree.lookup.meter[0]
    names = tree.inverted.meter[0].name_bytes
    return meter.events * EVENT_BYTES + meter.sessions * SESSION_BYTES + names


@inlined
def may_evict(tree: Tree, retention: Retention) -> bool:
    return retention.max_age < inf or _is_too_large(tree, retention)


@lean_kernel
def evict(
    tree: Tree, tables: Tables, ledger: Ledger, retention: Retention, name_sizes: Ints, budget: int
) -> int:
    """Evict what is past the limits, or `budget` events of it. Return the budget that is left."""
    clock, meter, counters = ledger.clock[0], tree.lookup.meter[0], ledger.counters[0]
    while meter.sessions and budget > 0:
        session = late.oldest(tables.late, tree.lookup) if meter.oldest < meter.in_order else ABSENT
        rows = tree.lookup.rows
        if session == ABSENT or (
            meter.in_order < meter.end
            and (rows[meter.in_order].time or clock.began) <= rows[session].time
        ):
            session = meter.in_order
        began = rows[session].time or clock.began
        if began + retention.max_age >= np.floor(clock.now) and not _is_too_large(tree, retention):
            break
        budget -= rows[session].length
        counters.evicted += 1
        counters.removed_events += rows[session].length
        remove(tree, tables, name_sizes, session)
    return budget


@inlined
def _is_too_large(tree: Tree, retention: Retention) -> bool:
    events = tree.lookup.meter[0].events
    return events > retention.max_events or charged_bytes(tree) > retention.max_bytes
