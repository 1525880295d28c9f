"""Reads a state directory's newest sound generations, while other processes may be writing it."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from foretree.errors import DamagedSnapshotError
from foretree.snapshots.commits import visible
from foretree.snapshots.folder import Folder
from foretree.snapshots.format import unseal
from foretree.snapshots.restore import Generation

log = logging.getLogger(__name__)


class _Outrun(Exception):
    """A writer has committed since the reading began, and may have deleted what it needed."""


def read_newest(
    state: Path, is_wanted: Callable[[str], bool], with_parts: bool = True
) -> dict[str, Generation]:
    """The newest sound generation of each wanted folder, all as they were at one moment."""
    while True:
        listing = {name: found for name, found in visible(state).items() if is_wanted(name)}
        try:
            return {n: _newest(state / n, found, with_parts) for n, found in listing.items()}
        except _Outrun:
            continue


def _newest(path: Path, manifests: list[str], with_parts: bool) -> Generation:
    reader, faults = _Reader(path), []
    for name in manifests:
        try:
            manifest: Any = unseal(reader.content(name), reader.folder.kind, f"{path}: {name}")
            files = {part: reader.content(part) for part in manifest.parts() if with_parts}
        except DamagedSnapshotError as error:
            if visible(path.parent).get(path.name) != manifests:
                raise _Outrun from None
            faults.append(str(error))
            continue
        for fault in faults:
            log.warning("%s: using the earlier snapshot %s", fault, name)
        return Generation(manifest, files, str(reader.folder.path))
    causes = "; ".join(dict.fromkeys(faults))
    raise DamagedSnapshotError(f"{path.name.replace('-', ' ', 1)} has no sound snapshot: {causes}")


class _Reader:
    """Follows a folder through the renames by which writers take it over."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.folder = Folder.find(path) or Folder(path / "owner")

    def content(self, name: str) -> bytes:
        while True:
            try:
                return self.folder.content(name)
            except DamagedSnapshotError:
                if not (current := Folder.find(self._path)) or current.path == self.folder.path:
                    raise
                self.folder = current
