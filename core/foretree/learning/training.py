"""The ways into the store: sessions in bulk, and records as they arrive."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, islice

import numpy as np

from foretree.errors import InputError
from foretree.learning.tuner import FIRST_LESSONS, OnlineTuner
from foretree.readers import read
from foretree.records import Batch, Item, Record, fingerprint, is_table
from foretree.store.appends import Appends, from_batch, from_records, from_sessions
from foretree.store.shard import Position, Shard
from foretree.store.store import NO_ITEMS, Store

Sessions = Iterable[Sequence[Item]] | Iterable[Batch] | Batch

CHUNK_SESSIONS = 1 << 15
STUDIED_SESSIONS = 4_000
"""`fit` holds back this many of its newest sessions, and studies them before it stores them."""
STUDY_ROUNDS = 8


class Trainer:
    def __init__(self, store: Store, tuner: OnlineTuner) -> None:
        self.store, self.tuner = store, tuner
        self._dealt = 0

    def fit(self, sessions: Sessions) -> None:
        with self.store.writing:
            held, taken = from_sessions(self.store.vocabulary, []), 0
            try:
                for chunk in chunks(sessions):
                    appends = self._encode(chunk, taken)
                    taken += len(appends.records)
                    held = held.then(appends)
                    older, held = held.split(max(0, len(held.records) - STUDIED_SESSIONS))
                    self._deal(older, held)
            except BaseException:
                self._deal(held)
                raise
            self._study_and_deal(held)

    def add(self, record: Record) -> None:
        with self.store.writing:
            with self.store.reading:
                appends = from_records(self.store.vocabulary, [record])
            for shard, share in self._shares(appends):
                self._take(shard, share)

    def learn(self, name: str, records: Sequence[Record], position: Position | None) -> None:
        """Apply a log's records to its shard, and move the shard to `position`, as one step."""
        runs: Iterable[tuple[bool, Iterable[Record]]] = [(True, records)]
        if [record.forget for record in records].count(None) < len(records):
            runs = groupby(records, lambda record: record.forget is None)
        with self.store.writing:
            shard = self.store.shards[name]
            for are_clicks, run in runs:
                if are_clicks:
                    with self.store.reading:
                        appends = from_records(self.store.vocabulary, list(run))
                    self._take(shard, appends)
                else:
                    for record in run:
                        self._forget(shard, record)
            shard.position = position

    def forget(self, record: Record) -> int:
        """Erase a visitor from every shard and from memory, and return how many sessions left."""
        with self.store.writing:
            erased = sum(self._forget(shard, record) for shard in self.store.shards.values())
            self.store.scrub()
        return erased

    def _forget(self, shard: Shard, record: Record) -> int:
        assert record.forget is not None
        latest = max(shard.clock.now, shard.clock.last_seen)
        time = latest if record.time is None else record.time
        return self.store.forget(shard, fingerprint(record.forget), float(time))

    def _take(self, shard: Shard, appends: Appends) -> None:
        self.tuner.sample(shard, appends)
        self.store.append(shard, appends)
        self.store.tidy(shard)

    def _encode(self, chunk: Batch | list[Sequence[Item]], taken: int) -> Appends:
        vocabulary = self.store.vocabulary
        try:
            with self.store.reading:
                if isinstance(chunk, Batch):
                    return from_batch(vocabulary, chunk)
                return from_sessions(vocabulary, chunk)
        except InputError as error:
            if taken:
                raise InputError(f"{error} (the first {taken:,} sessions were learned)") from None
            raise

    def _study_and_deal(self, held: Appends) -> None:
        # Lessons from a store that is nearly empty would teach the scorer to distrust it.
        stored = sum(shard.meter.sessions for shard in self.store.voters())
        studied = min(len(held.records), (stored + len(held.records)) // 2)
        older, held = held.split(len(held.records) - (studied if self.tuner.adapt else 0))
        self._deal(older, held)
        while len(held.records):
            older, held = held.split(-(-studied // STUDY_ROUNDS))
            self.tuner.study(older, FIRST_LESSONS // STUDY_ROUNDS)
            self._deal(older, held)

    def _deal(self, appends: Appends, pending: Appends | None = None) -> None:
        shares = list(self._shares(appends))
        for shard, share in shares:
            self.store.append(shard, share)
        for shard, _ in shares:
            self.store.tidy(shard, pending.items if pending else NO_ITEMS)

    def _shares(self, appends: Appends) -> Iterator[tuple[Shard, Appends]]:
        """Each shard's records: by visitor, else by session, else in turn."""
        shards, records = self.store.own_shards(), appends.records
        if len(shards) == 1:
            yield shards[0], appends
            return
        turns = np.arange(self._dealt, self._dealt + len(records), dtype=np.uint64)
        self._dealt += len(records)
        keys = np.where(records["visitor"], records["visitor"], records["key"])
        homes = np.where(keys, keys, turns) % len(shards)
        for home in np.unique(homes):
            yield shards[home], appends.where(homes == home)


def chunks(sessions: Sessions) -> Iterator[Batch | list[Sequence[Item]]]:
    """Batches as they are, and item lists in groups. A data frame's rows are clicks."""
    if is_table(type(sessions)):
        sessions = read(sessions)
    if isinstance(sessions, Batch):
        yield sessions
        return
    if not isinstance(sessions, Iterable):
        raise InputError(f"fit takes an iterable of sessions, not {type(sessions).__name__}")
    rest: Iterator = iter(sessions)
    for first in rest:
        yield (
            first
            if isinstance(first, Batch)
            else list(chain([first], islice(rest, CHUNK_SESSIONS)))
        )
