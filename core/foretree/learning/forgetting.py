"""Which shards a `forget` reaches, and how soon memory is cleared of what it erased."""

from collections.abc import Sequence

import numpy as np

from foretree.kernels.jit import Floats, Hashes
from foretree.records import Record, fingerprint
from foretree.store import recent
from foretree.store.erasure import ACCOUNT
from foretree.store.shard import Shard
from foretree.store.store import Store, with_visitors

ERASED_SHARE = 1 / 64
"""A shard is compacted at once when this much of it was erased, so that costs a fixed amount for
each erased event. Until then the cells lie in the trie, tied to no visitor."""


def forget_everywhere(store: Store, records: Sequence[Record]) -> int:
    """Erase from every shard and from memory, and return how many sessions left."""
    shards = list(store.shards.values()) or store.own_shards()
    before = sum(shard.sessions for shard in shards)
    keys, times = _erasures(records, shards, max(shard.latest for shard in shards))
    if any(record.user is not None for record in records):
        keys, times = with_visitors(shards, keys, times)
    items = np.concatenate([store.erase(shard, keys, times) for shard in shards])
    if len(items):
        store.release(np.unique(items))
        store.drop_caches()
    for shard in shards:
        if shard.erased_events and shard.erased_events > ERASED_SHARE * shard.meter.events:
            store.compact(shard)
    return before - sum(shard.sessions for shard in shards)


def forget_in_log(store: Store, shard: Shard, records: Sequence[Record]) -> None:
    """Erase from a log's shard, and from the shards that have no log to tell them."""
    untied = [other for other in store.untied() if other is not shard]
    # Each replica passes an account's visitors on, some of them late. Only the first time counts.
    if passed_on := [record for record in records if record.by_hash]:
        keys, times = _erasures(passed_on, [], shard.latest)
        for each in *untied, shard:
            store.erase_news(each, keys, times)
    records = [record for record in records if not record.by_hash]
    keys, times = _erasures(records, [shard, *untied], shard.latest)
    has_accounts = any(record.user is not None for record in records)
    if has_accounts:
        keys, times = with_visitors([shard], keys, times)
    for other in untied:
        store.erase_news(other, keys, times)
    store.erase(shard, keys, times)
    for other in untied if has_accounts else ():
        # A trained shard may know visitors of the account that this one never saw log in. The
        # first log to bring the erasure took those links, and left tombstones with its time.
        linked, until = recent.contents(other.ledger.tombstones)
        same = np.isin(until[:, 0], times)
        store.erase_news(shard, linked[same], until[same, 0])


def _erasures(
    records: Sequence[Record], shards: list[Shard], latest: float
) -> tuple[Hashes, Floats]:
    """The tombstones that the records ask for. One with no time covers all up to `latest`."""
    keys: list[int] = []
    times: list[float] = []
    for record in records:
        visitor = record.forgotten()
        if record.user is None or not _is_anothers(shards, visitor, fingerprint(record.user)):
            keys.append(visitor)
        if record.user is not None:
            keys.append(fingerprint(record.user) ^ int(ACCOUNT))
        times += [latest if record.time is None else record.time] * (len(keys) - len(times))
    return np.array(keys, np.uint64), np.array(times, np.float64)


def _is_anothers(shards: list[Shard], visitor: int, account: int) -> bool:
    """Whether the visitor is linked to other accounts only, as numeric ids allow."""
    key = np.array([visitor], np.uint64)
    linked = {int(a) for s in shards for a in s.tables.accounts.keys[s.sessions_of(key)]}
    return bool(linked - {0}) and account not in linked
