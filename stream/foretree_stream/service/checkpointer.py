"""Brings shards in from the state directory, and keeps their snapshots fresh."""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from threading import Event, RLock
from time import monotonic

from foretree import Model
from foretree.errors import FencedError, InputError, SnapshotError
from foretree.snapshots.directory import StateDirectory
from foretree.store.shard import Position, Shard
from foretree_stream.log import LogUnavailable
from foretree_stream.log.kafka.connection import SESSION_SECONDS
from foretree_stream.telemetry.metrics import Metrics

PROMPT_SECONDS = 10
"""The longest wait for a snapshot after an erasure, or after a snapshot that failed."""
RECLAIM_SECONDS = 10 * SESSION_SECONDS
"""A process that is fenced, and still has the shard so much later, is its rightful owner."""
TICK_SECONDS = 0.1

log = logging.getLogger(__name__)


class Checkpointer:
    def __init__(
        self, model: Model, state: StateDirectory, metrics: Metrics, interval: float
    ) -> None:
        self.state, self.store = state, model.store
        self.after_saving: Callable[[], None] = lambda: None
        """Runs whenever every shard has just been saved."""
        self.catalogue_shard: str | None = None
        """The shard that the catalogue is saved with, once the catalogue is restored."""
        self._model, self._metrics, self._interval = model, metrics, interval
        self._saving = RLock()
        self._saved_erasures: dict[str, int] = {}
        self._fenced_at: dict[str, float] = {}

    def restore_weights(self) -> None:
        # Another split process may be renaming the folder just now. Lasting damage is reported
        # when the shard is loaded.
        for _ in range(3):
            with suppress(SnapshotError):
                profile = self.state.profile()
                if profile.options.scorer == self._model.options.scorer:
                    self._model.scorer.restore(profile.learned)
                return

    def refuse_to_trim(self) -> None:
        """For when nobody chose the cap, since loading a larger shard would evict for good."""
        cap = self._model.options.max_events
        for name in self.state.shard_names():
            with suppress(SnapshotError):
                if (events := self.state.manifest(name).events) > cap:
                    raise InputError(
                        f"shard {name} holds {events:,} events, more than the default of {cap:,}: "
                        "set --max-events, higher to keep them all or lower to drop the oldest"
                    )

    def load(self, name: str, start: Position | None = None) -> Shard:
        """Attach a shard that does not answer yet: its snapshot, or an empty one at `start`."""
        if shard := self.state.take_over(self.store, name):
            offset = shard.position and shard.position.offset
            fields = {"shard": name, "sessions": shard.stats().sessions, "offset": offset}
            log.info("restored a shard", extra=fields)
        else:
            shard = Shard(start)
            shard.active = False
            self.store.attach(name, shard)
        return shard

    def drop(self, names: Iterable[str]) -> None:
        with self._saving:
            for name in names:
                self.store.detach(name)
                self._saved_erasures.pop(name, None)
                self._fenced_at.pop(name, None)
            self.store.scrub()

    def run(self, stopping: Event) -> None:
        last, is_saved = monotonic(), True
        while not stopping.wait(TICK_SECONDS):
            waited = monotonic() - last
            if waited >= self._interval or (
                waited >= PROMPT_SECONDS and (self._erased() or not is_saved)
            ):
                last, is_saved = monotonic(), self.try_to_save()

    def save(self, names: Iterable[str] | None = None) -> int:
        """Snapshot some shards or all, and return the bytes written. One failure stops no other."""
        written, failures = 0, []
        with self._saving:
            erasures = {name: shard.erasures for name, shard in self.store.shards.items()}
            if self._erased():
                self.store.scrub()
            for name in erasures if names is None else filter(erasures.__contains__, names):
                try:
                    written += self._save(name)
                    self._saved_erasures[name] = erasures[name]
                except SnapshotError as error:
                    log.error("a snapshot failed", extra={"shard": name, "reason": str(error)})
                    failures.append(error)
            if failures:
                raise failures[0]
            if names is None:
                self.after_saving()
        return written

    def try_to_save(self, names: Iterable[str] | None = None) -> bool:
        try:
            self.save(names)
        except LogUnavailable as error:
            log.error("cannot trim the log", extra={"reason": error})
            return False
        except SnapshotError:
            return False
        return True

    def _save(self, name: str) -> int:
        with self._metrics.snapshot(name):
            # A process that was paused can wake up and claim a shard that has since moved here.
            if name in self._fenced_at and monotonic() - self._fenced_at[name] > RECLAIM_SECONDS:
                self.state.claim(name)
                del self._fenced_at[name]
            try:
                catalogue = self._model.catalogue if name == self.catalogue_shard else None
                return self.state.save(self.store, name, self._model.profile(), catalogue)
            except FencedError:
                self._fenced_at.setdefault(name, monotonic())
                raise

    def _erased(self) -> bool:
        shards = self.store.shards.items()
        return any(shard.erasures != self._saved_erasures.get(name, 0) for name, shard in shards)
