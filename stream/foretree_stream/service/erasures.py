"""Whom a log's erasures reach, and which of its records they have already dealt with."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from foretree.records import Record, fingerprint
from foretree.store import recent
from foretree.store.appends import session_key
from foretree.store.erasure import ACCOUNT, NEVER
from foretree.store.shard import Shard
from foretree.store.store import with_visitors


class Tombstones:
    """A copy of a shard's erased visitors and accounts. Make it while the shard stands still."""

    def __init__(self, shard: Shard) -> None:
        keys, times = recent.contents(shard.ledger.tombstones)
        self._until = dict(zip(keys.tolist(), times.ravel().tolist()))
        self._forgotten_later: set[int] = set()
        self._account_times: set[float | None] = set()

    def __bool__(self) -> bool:
        return bool(self._until)

    def cover(self, record: Record) -> bool:
        """Whether it is a click that the shard would drop, or a forget that it has had."""
        keys = _keys(record)
        covered = ((record.time or 0) <= self._until.get(key, NEVER) for key in keys)
        return any(covered) if record.items else all(covered)

    def have_erased(self, record: Record) -> bool:
        """Whether the shard holds nothing of a record that it has read. Ask newest first.

        A forget erases all of the visitor that came before it in the log, whatever the times.
        """
        if not record.items:
            self._forgotten_later.update(_keys(record))
            if record.user is not None:
                self._account_times.add(record.time)
            return True
        keys = _keys(record)
        if not keys and record.session is not None:
            keys.append(int(session_key(record.session, None)))
        # An account's visitors are not named in its forget, but their tombstones have its time.
        return self.cover(record) or any(
            key in self._forgotten_later or self._until.get(key, NEVER) in self._account_times
            for key in keys
        )


def erased_visitors(
    shards: Iterable[Shard], records: Sequence[Record]
) -> Iterator[tuple[int, int]]:
    """The hash of each visitor that these records have just erased, with its forget's position.

    An account's forget does not name its visitors, but their tombstones have its time.
    """
    forgets = [(n, record) for n, record in enumerate(records) if record.forget is not None]
    yield from ((each.forgotten(), n) for n, each in forgets if each.user is None)
    accounts = {each.time or 0: n for n, each in forgets if each.user is not None}
    for shard in shards if accounts else ():
        keys, values = recent.contents(shard.ledger.tombstones)
        found = np.isin(values[:, 0], list(accounts))
        yield from zip(keys[found].tolist(), map(accounts.__getitem__, values[found, 0].tolist()))


def erasures_to_pass_on(
    records: Sequence[Record], shards: list[Shard], maybe_erased: list[Shard]
) -> list[Record]:
    """A forget for each visitor that the records or `shards` link to an account that is to go.

    A link lies in one shard, while its visitor may have sessions in others. `maybe_erased` are
    shards that may have had these erasures already, and then hold tombstones in place of links.
    """
    if not (forgets := [r for r in records if r.forget is not None and r.user is not None]):
        return []
    accounts: dict[int, float] = {}
    visitors = {key: forgets[n].time or 0 for key, n in erased_visitors(maybe_erased, forgets)}
    for record in reversed(records):
        if record.user is not None:
            visitor, account = _keys(record)
            if record.forget is not None:
                accounts.setdefault(account, record.time or 0)
            elif account in accounts:
                visitors[visitor] = accounts[account]
    erased = np.fromiter(accounts, np.uint64), np.fromiter(accounts.values(), np.float64)
    keys, times = with_visitors(shards, *erased)
    visitors.update(zip(keys.tolist(), times.tolist()))
    named = {key for record in forgets for key in _keys(record)}
    return [Record(forget=k, by_hash=True, time=t) for k, t in visitors.items() if k not in named]


def _keys(record: Record) -> list[int]:
    """The tombstones that concern it. An account stands in for a click's missing visitor."""
    if record.forget is not None:
        keys = [record.forgotten()]
    else:
        owner = record.user if record.visitor is None else record.visitor
        keys = [] if owner is None else [fingerprint(owner)]
    return keys if record.user is None else [*keys, fingerprint(record.user) ^ int(ACCOUNT)]
