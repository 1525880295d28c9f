"""A state directory: a folder of snapshots for each shard."""

import errno
import logging
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self, TypeVar

from foretree.errors import DamagedSnapshotError, FencedError, SnapshotError
from foretree.snapshots.folder import Folder
from foretree.snapshots.format import Manifest, Profile, seal
from foretree.snapshots.parts import Capture, capture, rebuild
from foretree.store.shard import Position, Shard
from foretree.store.store import Store

LOST_RACE = errno.ENOENT, errno.ENOTEMPTY, errno.EEXIST
"""How a rename fails when another process has just claimed the same shard."""

log = logging.getLogger(__name__)
Result = TypeVar("Result")


class StateDirectory:
    """Anyone may read. To write a shard, `claim` it."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self._claimed: dict[str, Folder] = {}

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
            yield self

    def shard_names(self) -> list[str]:
        """The shards that have a snapshot."""
        names = (path.name.removeprefix("shard-") for path in self.path.glob("shard-*"))
        return sorted(name for name in names if self._has_snapshot(name))

    def manifest(self, name: str) -> Manifest:
        """The shard's newest manifest that is sound."""
        return self._newest(name, lambda manifest: manifest)

    def kept_positions(self, name: str) -> list[Position | None]:
        """Where in its log each of the shard's sound generations goes on."""
        folder, positions = self._folder(name), []
        for file in folder.manifests():
            with suppress(DamagedSnapshotError), self._explained("read"):
                positions.append(folder.read(file, Manifest).position)
        return positions

    def profile(self) -> Profile:
        """The options and weights of the model, which each shard carries a copy of."""
        if not (names := self.shard_names()):
            raise SnapshotError(f"there is no snapshot in {self.path}")
        # Shards with no log may be left from `train`, and sort before those of the service.
        return self.manifest(names[-1]).profile.usable()

    def claim(self, name: str) -> None:
        """Take over a shard's folder. Whoever wrote it so far gets `FencedError` from now on."""
        with self._explained("write"):
            try:
                self._claimed[name] = Folder.claim(self.path / f"shard-{name}")
            except OSError as error:
                if error.errno in LOST_RACE:
                    raise _fenced(name) from None
                raise

    def take_over(self, store: Store, name: str) -> Shard | None:
        """`claim` a shard, and `restore` it, not yet voting, if it has a snapshot."""
        self.claim(name)
        folder = self._claimed[name]
        if not folder.manifests() and folder.path.exists():
            return None
        try:
            return self.restore(store, name, voting=False)
        except DamagedSnapshotError:
            if folder.path.exists():
                raise
            raise _fenced(name) from None

    def restore(self, store: Store, name: str, voting: bool = True) -> Shard:
        """Attach the shard's newest sound snapshot to `store`."""
        with store.writing:
            shard = self._newest(name, lambda found: rebuild(store, self._folder(name), found))
            shard.voting = voting
            store.attach(name, shard)
        return shard

    def save(self, store: Store, name: str, profile: Profile) -> int:
        """Snapshot one claimed shard, and return the bytes written. Call from one thread."""
        with self._writing(name):
            shard, captured = self._write_parts(store, name, profile)
            return self._commit(name, shard, captured)

    def replace(self, store: Store, profile: Profile) -> None:
        """Make the directory hold this store and no other. The caller holds `store.writing`."""
        strangers = set(self.shard_names()) - store.shards.keys()
        staged = {}
        # All the bulk is written before any manifest, so a full disk leaves the old model whole.
        for name in store.shards:
            self.claim(name)
            with self._writing(name):
                staged[name] = self._write_parts(store, name, profile)
        for name, (shard, captured) in staged.items():
            with self._writing(name):
                self._commit(name, shard, captured)
        for name in strangers:
            shutil.rmtree(self.path / f"shard-{name}")

    def _write_parts(self, store: Store, name: str, profile: Profile) -> tuple[Shard, Capture]:
        folder = self._claimed[name]
        present = {file.name for file in folder.path.iterdir()}
        with store.writing:
            shard = store.shards[name]
            captured = capture(store, shard, profile, present)
        for part, content in captured.files.items():
            folder.write(part, content)
        return shard, captured

    def _commit(self, name: str, shard: Shard, captured: Capture) -> int:
        folder, written = self._claimed[name], sum(map(len, captured.files.values()))
        manifest, newest = seal(captured.manifest), folder.manifests()[:1]
        if not newest or (folder.path / newest[0]).read_bytes() != manifest:
            folder.commit(manifest)
            written += len(manifest)
        shard.saved = captured.saved
        folder.prune()
        return written

    def _has_snapshot(self, name: str) -> bool:
        """Another process may take the shard over at any moment."""
        while folder := Folder.find(self.path / f"shard-{name}"):
            if (manifests := folder.manifests()) or os.path.lexists(folder.path):
                return bool(manifests)
        return False

    def _folder(self, name: str) -> Folder:
        path = self.path / f"shard-{name}"
        return Folder.find(path) or Folder(path)

    def _newest(self, name: str, use: Callable[[Manifest], Result]) -> Result:
        folder, faults = self._folder(name), []
        for file in folder.manifests():
            try:
                with self._explained("read"):
                    result = use(folder.read(file, Manifest))
            except DamagedSnapshotError as error:
                faults.append(str(error))
                continue
            for fault in faults:
                log.warning("%s: using the earlier snapshot %s", fault, file)
            return result
        causes = "; ".join(dict.fromkeys(faults)) or "it has no manifest"
        raise DamagedSnapshotError(f"shard {name} has no sound snapshot: {causes}")

    @contextmanager
    def _writing(self, name: str) -> Iterator[None]:
        folder = self._claimed[name]
        with self._explained("write"):
            try:
                yield
            except OSError:
                if not folder.path.exists():
                    raise _fenced(name) from None
                with suppress(OSError):
                    folder.prune()  # On a full disk, give back what the failed snapshot took.
                raise

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise SnapshotError(f"cannot {verb} snapshots in {self.path}: {error}") from error


def _fenced(name: str) -> FencedError:
    return FencedError(f"another process has taken over shard {name}")
