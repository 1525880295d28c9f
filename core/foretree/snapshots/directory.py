"""A state directory: a folder of snapshots for each shard, and one for the catalogue."""

import errno
import logging
import os
import random
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from math import inf
from pathlib import Path
from typing import Self

from foretree.catalogue.catalogue import Catalogue
from foretree.errors import DamagedSnapshotError, FencedError, SnapshotError
from foretree.snapshots import commits
from foretree.snapshots.capture import Capture, capture, capture_catalogue
from foretree.snapshots.erased import holds_erased
from foretree.snapshots.folder import CATALOGUE, Folder
from foretree.snapshots.format import Manifest, Profile, seal
from foretree.snapshots.reading import read_newest
from foretree.snapshots.restore import Generation, restore_catalogue, restore_shard
from foretree.store.shard import Position, Shard
from foretree.store.store import Store

SHARD = "shard-"
LOST_RACE = errno.ENOENT, errno.ENOTEMPTY, errno.EEXIST
"""How a rename fails when another process has just claimed the same shard."""
CHECKED_BYTES = 64_000_000
"""How much of a folder each of a service's snapshots reads back, to find damage."""

log = logging.getLogger(__name__)


class StateDirectory:
    """Anyone may read. To write a shard, `claim` it."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self._claimed: dict[str, Folder] = {}
        self._saved_catalogue: tuple[int, Capture] | None = None

    @contextmanager
    def lock(self, shared: bool = False) -> Iterator[Self]:
        """Be the only writer, or one of several that each write their own shards. Never waits."""
        import fcntl  # A model that is never saved needs no POSIX.

        with ExitStack() as held:
            with self._explained("write"):
                self.path.mkdir(parents=True, exist_ok=True)
                file = held.enter_context((self.path / "lock").open("a+b"))
                try:
                    fcntl.flock(file, fcntl.LOCK_NB | (fcntl.LOCK_SH if shared else fcntl.LOCK_EX))
                except BlockingIOError:
                    raise SnapshotError(f"another process is writing to {self.path}") from None
                held.callback(fcntl.flock, file, fcntl.LOCK_UN)  # A forked child shares the file.
                commits.settle(self.path)
            yield self

    def shard_names(self) -> list[str]:
        """The shards that have a snapshot."""
        with self._explained("read"):
            folders = commits.visible(self.path)
        return sorted(name.removeprefix(SHARD) for name in folders if name != CATALOGUE)

    def read(self) -> dict[str, Generation]:
        """The whole model as it was at one moment, by folder."""
        saved = self._read(lambda _: True)
        if not saved.keys() - {CATALOGUE}:
            raise self._empty()
        return saved

    def manifest(self, name: str) -> Manifest:
        """The shard's newest manifest that is sound."""
        return self._read_shard(name, with_parts=False).manifest

    def profile(self) -> Profile:
        """The options and weights of the model, which each shard carries a copy of."""
        if not (names := self.shard_names()):
            raise self._empty()
        # Shards with no log may be left from `train`, and sort before those of the service.
        return self.manifest(names[-1]).profile.usable()

    def kept_positions(self, name: str) -> list[Position | None]:
        """Where each generation that is kept of a shard stands in its log, newest first."""
        with self._explained("read"):
            folder = Folder.find(self.path / (SHARD + name))
            return [manifest.position for _, manifest in folder.generations()] if folder else []

    def claim(self, name: str) -> None:
        """Take over a shard's folder. Whoever wrote it so far gets `FencedError` from now on."""
        self._claim(SHARD + name)

    def take_over(self, store: Store, name: str) -> Shard | None:
        """`claim` a shard, and `restore` it, not yet active, if it has a snapshot."""
        self.claim(name)
        folder = self._claimed[SHARD + name]
        saved = self._read_shard(name) if folder.manifests() else None
        if not folder.path.exists():
            raise _fenced(SHARD + name)
        return attach(store, name, saved, active=False) if saved else None

    def restore(self, store: Store, name: str, active: bool = True) -> Shard:
        """Attach the shard's newest sound snapshot to `store`."""
        return attach(store, name, self._read_shard(name), active)

    def restore_catalogue(self, catalogue: Catalogue) -> None:
        """Fill an empty catalogue from its newest sound snapshot, if it has one."""
        for saved in self._read(CATALOGUE.__eq__).values():
            restore_catalogue(catalogue, saved)

    def save(
        self, store: Store, name: str, profile: Profile, catalogue: Catalogue | None = None
    ) -> int:
        """Snapshot one claimed shard, and return the bytes written. Call from one thread.

        Pass the catalogue with one shard only. It is saved as of that shard's position or later.
        """
        with self._writing(SHARD + name) as folder:
            captured = self._capture(store, name, profile, CHECKED_BYTES)
            written = self._save_catalogue(catalogue) if catalogue is not None else 0
            written += _write(folder, captured)
            folder.prune(holds_erased)
        return written

    def replace(self, store: Store, profile: Profile, catalogue: Catalogue) -> None:
        """Make the directory hold this model and no other, all at once. Hold its `lock`."""
        with store.writing, self._explained("write"):
            if not store.shards:
                store.own_shards()
            if any(shard.erased_events for shard in store.shards.values()):
                store.scrub()
            folders = {SHARD + name for name in store.shards}
            try:
                commits.commit(self.path)
                for name in store.shards:
                    self.claim(name)
                    _write(self._claimed[SHARD + name], self._capture(store, name, profile, inf))
                if (captured := self._capture_catalogue(catalogue, inf)) is not None:
                    _write(self._claimed[CATALOGUE], captured)
                    folders.add(CATALOGUE)
                commits.commit(self.path, folders)
            finally:
                commits.settle(self.path)

    def _claim(self, folder: str) -> None:
        with self._explained("write"):
            try:
                self._claimed[folder] = Folder.claim(self.path / folder)
            except OSError as error:
                if error.errno in LOST_RACE:
                    raise _fenced(folder) from None
                raise
        # Raises if a later version wrote it, before anything is written over that.
        next(self._claimed[folder].generations(), None)

    def _capture(self, store: Store, name: str, profile: Profile, checked: float) -> Capture:
        on_disk = _sound_parts(self._claimed[SHARD + name], checked)
        with store.writing:
            return capture(store.shards[name], store.vocabulary, profile, on_disk)

    def _save_catalogue(self, catalogue: Catalogue) -> int:
        if (captured := self._capture_catalogue(catalogue, CHECKED_BYTES)) is None:
            return 0
        with self._writing(CATALOGUE) as folder:
            written = _write(folder, captured)
            folder.prune(holds_erased)
        return written

    def _capture_catalogue(self, catalogue: Catalogue, checked: float) -> Capture | None:
        """None for a catalogue that was never used, unless it is to replace one that was."""
        if not catalogue.revision and (checked < inf or not (self.path / CATALOGUE).exists()):
            return None
        if CATALOGUE not in self._claimed or not self._claimed[CATALOGUE].path.exists():
            self._claim(CATALOGUE)
        on_disk, revision = _sound_parts(self._claimed[CATALOGUE], checked), catalogue.revision
        saved = self._saved_catalogue
        if saved and saved[0] == revision and saved[1].manifest.parts() <= on_disk:
            return saved[1]
        captured = capture_catalogue(catalogue, on_disk)
        self._saved_catalogue = revision, captured._replace(files={})
        return captured

    def _read(
        self, is_wanted: Callable[[str], bool], with_parts: bool = True
    ) -> dict[str, Generation]:
        with self._explained("read"):
            return read_newest(self.path, is_wanted, with_parts)

    def _read_shard(self, name: str, with_parts: bool = True) -> Generation:
        for saved in self._read((SHARD + name).__eq__, with_parts).values():
            return saved
        raise DamagedSnapshotError(f"shard {name} has no sound snapshot: it has no manifest")

    def _empty(self) -> SnapshotError:
        return SnapshotError(f"there is no snapshot in {self.path}")

    @contextmanager
    def _writing(self, name: str) -> Iterator[Folder]:
        folder = self._claimed[name]
        with self._explained("write"):
            try:
                yield folder
            except OSError:
                if not folder.path.exists():
                    raise _fenced(name) from None
                with suppress(OSError):
                    folder.prune(holds_erased)  # On a full disk, give back what was written.
                raise

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise SnapshotError(f"cannot {verb} snapshots in {self.path}: {error}") from error


def attach(store: Store, name: str, saved: Generation, active: bool = True) -> Shard:
    with store.writing:
        shard = restore_shard(store, saved)
        shard.active = active
        store.attach(name, shard)
    return shard


def _sound_parts(folder: Folder, checked_bytes: float) -> set[str]:
    """The parts on disk, less any that a random sample finds damaged, which are written again."""
    parts = [file.name for file in folder.path.iterdir() if file.suffix == ".part"]
    sound = set(parts)
    for name in random.SystemRandom().sample(parts, len(parts)):
        try:
            checked_bytes -= len(folder.content(name))
        except (DamagedSnapshotError, OSError) as error:
            if folder.path.exists():
                log.warning("%s: writing it again if it is still needed", error)
            sound.remove(name)
        if checked_bytes < 0:
            break
    return sound


def _write(folder: Folder, captured: Capture) -> int:
    for name, content in captured.files.items():
        folder.write(name, content)
    return sum(map(len, captured.files.values())) + folder.commit(seal(captured.manifest))


def _fenced(folder: str) -> FencedError:
    return FencedError(f"another process has taken over {folder.replace('-', ' ', 1)}")
