"""Keeps the local log no longer than the snapshots need, and free of erased visitors."""

from foretree.errors import InputError
from foretree.snapshots.directory import StateDirectory
from foretree.store.store import Store
from foretree_stream.log.local import SHARD, LocalLog
from foretree_stream.protocol.wire import decode_record
from foretree_stream.service.decoding import set_times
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
        """What is left of erased visitors: their late clicks, and the forgets themselves."""

        def is_erased(value: bytes, offset: int, time: float) -> bool:
            set_times([record := decode_record(value)], [time])
            return tombstones.cover(record) and bool(record.items or offset < saved_up_to)

        self._log.erase(is_erased)


def refuse_kafka_state(state: StateDirectory) -> None:
    """Its shards would lose their offsets, and count every record twice when back on Kafka."""
    for name in state.shard_names():
        if name != SHARD and any(state.kept_positions(name)):
            raise InputError(
                f"{state.path} follows a Kafka topic, so it cannot be served with --standalone"
            )
