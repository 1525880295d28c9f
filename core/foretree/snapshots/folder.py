"""One shard's files, and who may write them.

They lie in `shard-NAME/owner-TOKEN`. A process takes the shard over by renaming that folder to a
token of its own. Every path that the last owner knows then leads nowhere, so it can neither write
nor delete, however long it was paused.
"""

import fnmatch
import os
import secrets
import shutil
from pathlib import Path

from foretree.errors import DamagedSnapshotError, SnapshotError
from foretree.snapshots.format import Body, Manifest, part_name, unseal

GENERATIONS = 3


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path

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
            _sync(shard_path.parent)
        _sync(shard_path)
        return cls(shard_path / owner)

    def manifests(self) -> list[str]:
        """Newest first. A folder that was taken over has none."""
        try:
            names = os.listdir(self.path)  # noqa: PTH208
        except FileNotFoundError:
            return []
        return sorted(fnmatch.filter(names, "[0-9]" * 12 + ".manifest"), reverse=True)

    def read(self, name: str, kind: type[Body]) -> Body:
        file = self.path / name
        try:
            content = file.read_bytes()
        except FileNotFoundError:
            raise DamagedSnapshotError(f"{file} is missing") from None
        body = unseal(content, kind, str(file))
        if kind is not Manifest and part_name(content) != name:
            raise DamagedSnapshotError(f"{file} holds another part")
        return body

    def write(self, name: str, content: bytes | bytearray) -> None:
        draft = self.path / f"{name}.draft"
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self.path / name)

    def commit(self, manifest: bytes | bytearray) -> None:
        """Make the parts written so far durable, and then the manifest that names them."""
        generation = max((int(Path(name).stem) for name in self.manifests()), default=0) + 1
        _sync(self.path)
        self.write(f"{generation:012}.manifest", manifest)
        _sync(self.path)

    def prune(self, generations: int = GENERATIONS) -> None:
        """Keep the newest sound generations, but none from before the last erasure."""
        kept: dict[str, Manifest] = {}
        for name in self.manifests():
            try:
                manifest = self.read(name, Manifest)
            except DamagedSnapshotError:
                continue
            if len(kept) == generations or any(
                m.erasures != manifest.erasures for m in kept.values()
            ):
                break
            kept[name] = manifest
        needed = set(kept).union(*(manifest.parts() for manifest in kept.values()))
        # Manifests go first, so that a crash leaves none whose parts are gone.
        for file in sorted(self.path.iterdir(), key=lambda file: file.suffix != ".manifest"):
            if file.name not in needed:
                file.unlink()


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
