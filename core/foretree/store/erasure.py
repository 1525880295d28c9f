"""Erasing visitors, and the tombstones that keep their older clicks from coming back."""

import numpy as np

from foretree.kernels.jit import Floats, Hashes, Ints, Longs, kernel, lean_kernel
from foretree.store.editing import Tables, remove
from foretree.store.groups import Groups, newest, older, oldest
from foretree.store.ledger import Ledger
from foretree.store.lookup import ABSENT
from foretree.store.recent import Recent, find, put
from foretree.store.tree import Tree

ACCOUNT = np.uint64(0xA5C0_11D7_5A17_0001)
"""An account's tombstone has its hash xor this, since visitor 7 need not be user 7."""
NEVER = -1.0


@lean_kernel
def erased_until(tombstones: Recent, key: np.uint64) -> float:
    """The time up to which this key's clicks are dropped, or `NEVER`."""
    place = find(tombstones, key) if key else ABSENT
    return NEVER if place == ABSENT else tombstones.values[place, 0]


@kernel
def are_news(tombstones: Recent, keys: Hashes, times: Floats) -> Longs:
    """The positions of the erasures that go further than the tombstones do."""
    news = np.zeros(len(keys), np.bool_)
    for number, key in enumerate(keys):
        news[number] = erased_until(tombstones, key) < times[number]
    return np.flatnonzero(news)


@kernel
def members(groups: Groups, keys: Hashes) -> tuple[Longs, Longs]:
    """The sessions of each key, newest first and end to end, and how many each has."""
    counts = np.zeros(len(keys), np.int64)
    for number, key in enumerate(keys):
        session = newest(groups, key)
        while session != ABSENT:
            counts[number] += 1
            session = older(groups, session)
    sessions, filled = np.empty(counts.sum(), np.int64), 0
    for key in keys:
        session = newest(groups, key)
        while session != ABSENT:
            sessions[filled], filled = session, filled + 1
            session = older(groups, session)
    return sessions, counts


@lean_kernel
def erase(
    tree: Tree, tables: Tables, ledger: Ledger, name_sizes: Ints, keys: Hashes, times: Floats
) -> None:
    """Remove the visitors' sessions, and drop their clicks up to `times` from now on."""
    for number, key in enumerate(keys):
        until = max(times[number], erased_until(ledger.tombstones, key))
        ledger.tombstones.values[put(ledger.tombstones, key), 0] = until
        # Oldest first, so that no session hands its place in the index down to another.
        session = oldest(tables.visitors, key)
        while session != ABSENT:
            ledger.counters[0].removed_events += tree.lookup.rows[session].length
            remove(tree, tables, name_sizes, session)
            session = oldest(tables.visitors, key)
