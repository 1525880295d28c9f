"""The ways into the store: sessions in bulk, and records as they arrive."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import wraps
from itertools import chain, groupby, islice
from typing import Any, TypeVar, cast

import numpy as np

from foretree.errors import InputError
from foretree.learning.forgetting import forget_everywhere, forget_in_log
from foretree.learning.tuner import OnlineTuner
from foretree.readers import read
from foretree.records import Batch, Item, Record, is_table
from foretree.store.appends import (
    NO_APPENDS,
    Appends,
    from_batch,
    from_record,
    from_records,
    from_sessions,
)
from foretree.store.imports import mark_repeats
from foretree.store.shard import Position, Shard
from foretree.store.store import Store

Sessions = Iterable[Sequence[Item]] | Iterable[Batch] | Batch
Method = TypeVar("Method", bound=Callable[..., Any])

CHUNK_SESSIONS = 1 << 15
HELD_SESSIONS = 20_000
"""`fit` holds back this many of its newest sessions, and trains on them before it stores them."""
LEAST_SESSIONS = 100
"""A smaller model has too few clicks to move the weights, and is spared compiling the training."""
ADDS_PER_TIDY = 32
"""Looking for memory to give back takes a tenth of the time that a click does."""
ROUNDS, CLICKS_PER_ROUND = 3, 30_000


def _interruptible(method: Method) -> Method:
    """Ctrl-C may come while a lock is half taken, which would keep other threads out for good."""

    @wraps(method)
    def guarded(self: "Trainer", argument: Any) -> Any:
        try:
            return method(self, argument)
        except KeyboardInterrupt:
            self.store.changing.recover()
            raise

    return cast(Method, guarded)


class Trainer:
    def __init__(self, store: Store, tuner: OnlineTuner) -> None:
        self.store, self.tuner = store, tuner
        self._turn = self._adds = 0

    @_interruptible
    def fit(self, sessions: Sessions) -> None:
        """No lock is held while the caller's iterator runs, since it may call the model."""
        store, taken = self.store, 0
        try:
            for chunk in chunks(sessions):
                with store.writing:
                    appends = self._encode(chunk, taken)
                    taken += len(appends.records)
                    tied = [shard for shard in store.shards.values() if shard.position]
                    appends = _not_held_by(tied, appends, store.own_shards()[0])
                    store.waiting = store.waiting.then(appends)
                    self._store_waiting(keep=HELD_SESSIONS if self.tuner.adapt else 0)
            with store.writing:
                self._train_on_waiting()
        finally:
            with store.writing:
                self._store_waiting()
        with store.writing:
            for shard in store.own_shards():
                if shard.meter.oldest < shard.meter.in_order:
                    store.sort(shard)
            if self.tuner.adapt and taken >= HELD_SESSIONS:
                self.tuner.prepare()

    @_interruptible
    def add(self, record: Record) -> None:
        with self.store.writing:
            appends, shards = from_record(self.store.vocabulary, record), self.store.own_shards()
            self._learn(shards[self._homes(appends, len(shards))[0] if shards[1:] else 0], appends)
            self._adds += 1
            if self._adds % ADDS_PER_TIDY == 0:
                for shard in shards:
                    self.store.tidy(shard)

    def learn(self, name: str, records: Sequence[Record], position: Position | None) -> None:
        """Apply a log's records to its shard, and move the shard to `position`, as one step."""
        runs: Iterable[tuple[bool, Iterable[Record]]] = [(True, records)]
        if [record.forget for record in records].count(None) < len(records):
            runs = groupby(records, lambda record: record.forget is None)
        with self.store.writing:
            shard = self.store.shards[name]
            for are_clicks, run in runs:
                if are_clicks:
                    appends = from_records(self.store.vocabulary, list(run), self.store.horizon())
                    trained = [each for each in self.store.untied() if each is not shard]
                    self._learn(shard, _not_held_by(trained, appends, shard))
                    self.store.tidy(shard)
                else:
                    forget_in_log(self.store, shard, list(run))
            shard.position = position

    @_interruptible
    def forget(self, records: Sequence[Record]) -> int:
        """Apply `forget` records to every shard, and return how many sessions left."""
        with self.store.writing:
            self._store_waiting()  # A `fit` in progress may be holding some of theirs back.
            return forget_everywhere(self.store, records)

    def _learn(self, shard: Shard, appends: Appends) -> None:
        self.tuner.sample(shard, appends)
        self.store.append(shard, appends)

    def _encode(self, chunk: Batch | list[Sequence[Item]], taken: int) -> Appends:
        try:
            if isinstance(chunk, Batch):
                return from_batch(self.store.vocabulary, chunk, self.store.horizon())
            return from_sessions(self.store.vocabulary, chunk)
        except InputError as error:
            if taken:
                raise InputError(f"{error} (the first {taken:,} sessions were learned)") from None
            raise

    def _train_on_waiting(self) -> None:
        if not self.tuner.adapt:
            return
        # Clicks put to a store that is nearly empty would teach the scorer to distrust it.
        waiting = len(self.store.waiting.records)
        stored = sum(shard.sessions for shard in self.store.active_shards())
        if stored + waiting < LEAST_SESSIONS:
            return
        held = min(waiting, (stored + waiting) // 2)
        self._store_waiting(keep=held)
        each_round = -(-held // ROUNDS)
        while waiting := len(self.store.waiting.records):
            self.tuner.train(self.store.waiting.split(each_round)[0], CLICKS_PER_ROUND)
            self._store_waiting(keep=max(0, waiting - each_round))

    def _store_waiting(self, keep: int = 0) -> None:
        """Store all of the waiting sessions but the `keep` newest."""
        if (count := len(self.store.waiting.records) - keep) <= 0:
            return
        appends, rest = self.store.waiting.split(count)
        self.store.waiting = rest if keep else NO_APPENDS  # An empty slice would keep its arrays.
        shards = self.store.own_shards()
        if len(shards) == 1:
            self.store.append(shards[0], appends)
        else:
            homes = self._homes(appends, len(shards))
            for home in np.unique(homes):
                self.store.append(shards[home], appends.where(homes == home))
        for shard in shards:
            self.store.tidy(shard)

    def _homes(self, appends: Appends, shards: int) -> np.ndarray:
        """Each record's shard: by its visitor, else by its session, else in turn."""
        records = appends.records
        keys = np.arange(self._turn, self._turn + len(records), dtype=np.uint64)
        self._turn += len(records)
        # An import key is always odd.
        for column in records["origin"] >> np.uint64(1), records["key"], records["visitor"]:
            keys = np.where(column, column, keys)
        return keys % np.uint64(shards)


def _not_held_by(others: list[Shard], appends: Appends, counting: Shard) -> Appends:
    """Without the imported sessions that came the other way before: by `train`, or by the log."""
    if not (others and appends.records["origin"].any()):
        return appends
    repeats = np.zeros(len(appends.records), np.bool_)
    for other in others:
        mark_repeats(other.tree, other.tables, appends.cells(), appends.records, repeats)
    counting.counters.duplicates += np.count_nonzero(repeats)
    return appends.where(~repeats)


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
