"""Which records of a log a shard's erasures have already dealt with."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from foretree.records import Item, Record, fingerprint
from foretree.store import recent
from foretree.store.appends import session_key
from foretree.store.erasure import ACCOUNT, NEVER
from foretree.store.shard import Shard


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
        keys = _keys(_owner(record) if record.items else record.forget, record.user)
        covered = ((record.time or 0) <= self._until.get(key, NEVER) for key in keys)
        return any(covered) if record.items else all(covered)

    def have_erased(self, record: Record) -> bool:
        """Whether the shard holds nothing of a record that it has read. Ask newest first.

        A forget erases all of the visitor that came before it in the log, whatever the times.
        """
        if not record.items:
            self._forgotten_later.update(_keys(record.forget, record.user))
            if record.user is not None:
                self._account_times.add(record.time)
            return True
        keys = _keys(owner := _owner(record), record.user)
        if owner is None and record.session is not None:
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
    yield from ((fingerprint(str(each.forget)), n) for n, each in forgets if each.user is None)
    accounts = {each.time or 0: n for n, each in forgets if each.user is not None}
    for shard in shards if accounts else ():
        keys, values = recent.contents(shard.ledger.tombstones)
        found = np.isin(values[:, 0], list(accounts))
        yield from zip(keys[found].tolist(), map(accounts.__getitem__, values[found, 0].tolist()))


def _owner(click: Record) -> Item | None:
    """An account stands in for a missing visitor, as it does in the shard."""
    return click.user if click.visitor is None else click.visitor


def _keys(visitor: Item | None, user: Item | None) -> list[int]:
    keys = [] if visitor is None else [fingerprint(visitor)]
    return keys if user is None else [*keys, fingerprint(user) ^ int(ACCOUNT)]
