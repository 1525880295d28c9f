"""The files of one shard, or of the catalogue, and who may write them.

They lie in `shard-NAME/owner-TOKEN`. A process takes the shard over by renaming that folder to a
token of its own. Every path that the last owner knows then leads nowhere, so it can neither write
nor delete, however long it was paused.
"""

import fnmatch
import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from foretree.errors import DamagedSnapshotError, SnapshotError
from foretree.snapshots.format import (
    Body,
    CatalogueManifest,
    Manifest,
    part_name,
    unseal,
    verify,
)

GENERATIONS = 3
CATALOGUE = "catalogue"


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.kind: Any = CatalogueManifest if path.parent.name == CATALOGUE else Manifest

    @classmethod
    def find(cls, shard_path: Path) -> "Folder | None":
        # A listing may show a folder by both its names, if it is renamed just then.
        while not all(map(os.path.lexists, found := list(shard_path.glob("owner-*")))):
            pass
        # Either could be the stale one, and no erasure would reach the one that is passed over.
        if len(found) > 1:
            raise SnapshotError(
                f"{shard_path} holds more than one owner- folder, as after a copy over an older "
                "copy: delete all but the one that you want"
            )
        return cls(found[0]) if found else None

    @classmethod
    def claim(cls, shard_path: Path) -> "Folder":
        owner = f"owner-{secrets.token_hex(8)}"
        if current := cls.find(shard_path):
            current.path.rename(shard_path / owner)
        else:
            # A rename fails if a rival has filled the place, so there are never two owners.
            draft = shard_path.with_name(f".{owner}")
            (draft / owner).mkdir(parents=True, mode=0o700)
            try:
                draft.rename(shard_path)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
            sync(shard_path.parent)
        sync(shard_path)
        return cls(shard_path / owner)

    def manifests(self) -> list[str]:
        """Newest first. A folder that was taken over has none."""
        try:
            names = os.listdir(self.path)  # noqa: PTH208
        except FileNotFoundError:
            return []
        return sorted(fnmatch.filter(names, "[0-9]" * 12 + ".manifest"), reverse=True)

    def content(self, name: str) -> bytes:
        """A file's bytes, if they are as they were written."""
        file = self.path / name
        try:
            content = file.read_bytes()
        except FileNotFoundError:
            raise DamagedSnapshotError(f"{file} is missing") from None
        verify(content, str(file))
        if file.suffix == ".part" and part_name(content) != name:
            raise DamagedSnapshotError(f"{file} holds another part")
        return content

    def read(self, name: str, kind: type[Body]) -> Body:
        return unseal(self.content(name), kind, str(self.path / name))

    def generations(self) -> Iterator[tuple[str, Any]]:
        """The sound manifests with their names, newest first."""
        for name in self.manifests():
            with suppress(DamagedSnapshotError):
                yield name, self.read(name, self.kind)

    def write(self, name: str, content: bytes) -> None:
        write_whole(self.path / name, content)

    def commit(self, manifest: bytes) -> int:
        """Make the parts written so far durable, and then the manifest that names them.

        Returns the bytes written, which are none if the newest manifest is the same.
        """
        newest = self.manifests()[:1]
        sync(self.path)
        if newest and (self.path / newest[0]).read_bytes() == manifest:
            return 0
        generation = int(Path(newest[0]).stem) + 1 if newest else 1
        self.write(f"{generation:012}.manifest", manifest)
        sync(self.path)
        return len(manifest)

    def prune(self, must_go: Callable[["Folder", Any, Any], bool]) -> None:
        """Keep the newest sound generations, down to the first that `must_go` after the newest."""
        kept: dict[str, Any] = {}
        for name, manifest in self.generations():
            newest = next(iter(kept.values()), manifest)
            if len(kept) == GENERATIONS or must_go(self, manifest, newest):
                break
            kept[name] = manifest
        needed = set(kept).union(*(manifest.parts() for manifest in kept.values()))
        # Manifests go first, so that a crash leaves none whose parts are gone.
        for file in sorted(self.path.iterdir(), key=lambda file: file.suffix != ".manifest"):
            if file.name not in needed:
                file.unlink()


def write_whole(path: Path, content: bytes) -> None:
    """Write a file so that nobody ever sees a piece of it."""
    draft = path.with_name(f"{path.name}.draft")
    with draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
