"""Which records of a log an earlier erasure has already dealt with."""

from foretree.records import Record, fingerprint
from foretree.store import recent
from foretree.store.shard import Shard


class Tombstones:
    """A copy of a shard's erased visitors. Make it while nothing else changes the shard."""

    def __init__(self, shard: Shard) -> None:
        visitors, times = recent.contents(shard.ledger.tombstones)
        self._until = dict(zip(visitors.tolist(), times.ravel().tolist()))

    def __bool__(self) -> bool:
        return bool(self._until)

    def cover(self, record: Record) -> bool:
        """Whether it is a click or a forget of a visitor who is erased up to its time."""
        who = next(
            (n for n in (record.forget, record.visitor, record.session) if n is not None), None
        )
        if who is None or record.time is None:
            return False
        return record.time <= self._until.get(fingerprint(who), -1)
