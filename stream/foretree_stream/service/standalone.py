"""Keeps the local log no longer than the snapshots need, and free of erased visitors."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from foretree import Model
from foretree.errors import InputError
from foretree.snapshots.directory import StateDirectory
from foretree.store.shard import Position, Shard
from foretree.store.store import Store
from foretree_stream.halts import Halts
from foretree_stream.log.local import SHARD, LocalLog
from foretree_stream.protocol.wire import BadMessage, decode_record
from foretree_stream.service.decoding import records_of, set_times
from foretree_stream.service.erasures import Tombstones


class Trimmer:
    def __init__(self, log: LocalLog, state: StateDirectory, store: Store) -> None:
        self._log, self._state, self._store = log, state, store
        self._identity = log.read_sessions().layout().identity
        self._erased: object = None

    def trim(self) -> None:
        """Call it once every shard is saved. Each kept generation must find its records again."""
        positions = self._state.kept_positions(SHARD)
        offsets = [each.offset for each in positions if each and each.log == self._identity]
        if offsets:
            self._log.trim(before=min(offsets))
        if shard := self._store.shards.get(SHARD):
            with self._store.writing:
                if (erased := (shard.erasures, shard.stats().forgotten)) == self._erased:
                    return
                tombstones = Tombstones(shard)
            if tombstones:
                self._erase(tombstones, saved_up_to=max(offsets, default=0))
            self._erased = erased

    def _erase(self, tombstones: Tombstones, saved_up_to: int) -> None:
        """Blank the erased visitors' records, and the forgets, which name them too."""

        def is_erased(value: bytes, offset: int, time: float) -> bool:
            try:
                set_times([record := decode_record(value)], [time])
            except BadMessage:
                return True  # It is never learned, and it may name an erased visitor.
            if offset < saved_up_to:
                return tombstones.have_erased(record)
            return bool(record.items) and tombstones.cover(record)

        self._log.erase(is_erased)


@contextmanager
def log_applied(model: Model, state: StateDirectory) -> Iterator[None]:
    """Surrounds a command's changes to a stopped service's model, and their saving.

    The model first learns what only the log holds, so that an erasure finds all of a visitor.
    """
    with closing(LocalLog(state.path)) as log:
        reader = log.read_sessions()
        identity, (oldest, end) = reader.layout().identity, reader.bounds()
        if SHARD not in model.store.shards:
            model.store.attach(SHARD, Shard(Position(oldest, identity)))
        offset, saved_identity = model.store.shards[SHARD].position or Position(0)
        if saved_identity == identity and oldest <= offset and not Halts(state.path).read(SHARD):
            reader.follow(0, offset)
            while offset < end:
                (run,) = reader.read(0)
                records, _ = records_of(run, refuse=lambda *_: None)
                model.trainer.learn(SHARD, records, Position(offset := run.next_offset, identity))
        yield
        Trimmer(log, state, model.store).trim()


def refuse_kafka_state(state: StateDirectory) -> None:
    """Its shards would lose their offsets, and count every record twice when back on Kafka."""
    for name in state.shard_names():
        if name != SHARD and any(state.kept_positions(name)):
            raise InputError(
                f"{state.path} follows a Kafka topic, so it cannot be served with --standalone"
            )
