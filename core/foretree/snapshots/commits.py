"""Commits all the folders of a state directory at once.

While a whole model is being saved, the file `committed` lists the folders that count and the last
manifest of each. It first lists the old model, so what is written meanwhile stays unseen. One
rename then makes it list the new one. Whatever it leaves out is deleted, and at last the file is.
"""

import shutil
from contextlib import suppress
from pathlib import Path

from foretree.snapshots.erased import holds_erased
from foretree.snapshots.folder import CATALOGUE, Folder, sync, write_whole
from foretree.snapshots.format import Committed, seal, unseal, verify

COMMITTED = "committed"

Listing = dict[str, list[str]]
"""The manifests of each folder that has any, newest first."""


def visible(state: Path) -> Listing:
    """The manifests that counted at one moment, whatever writers are doing."""
    listing = _listing(state)
    while True:
        last, before, listing = _read(state), listing, _listing(state)
        if listing == before:
            break
    if last is not None:
        listing = {n: [m for m in found if m <= last.get(n, "")] for n, found in listing.items()}
    return {name: manifests for name, manifests in listing.items() if manifests}


def commit(state: Path, folders: set[str] | None = None) -> None:
    """Let those folders count, or all, as they are now. Later writes count after `settle`."""
    listing = _listing(state)
    last = {n: found[0] for n, found in listing.items() if folders is None or n in folders}
    write_whole(state / COMMITTED, seal(Committed(last)))
    sync(state)


def settle(state: Path) -> None:
    """Delete what a save did not commit, or has replaced. The caller holds the directory's lock."""
    import fcntl

    with suppress(FileNotFoundError), (state / COMMITTED).open("r+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # Split processes that start together share that lock.
        if (last := _read(state)) is None:
            return
        for path in _folders(state):
            if path.name not in last:
                shutil.rmtree(path)
            elif folder := Folder.find(path):
                for manifest in folder.manifests():
                    if manifest > last[path.name]:
                        (folder.path / manifest).unlink()
                folder.prune(holds_erased)
                sync(folder.path)
        sync(state)
        (state / COMMITTED).unlink()
        sync(state)


def _read(state: Path) -> dict[str, str] | None:
    try:
        content = (state / COMMITTED).read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    verify(content, str(state / COMMITTED))
    return unseal(content, Committed, str(state / COMMITTED)).folders


def _folders(state: Path) -> list[Path]:
    return [*state.glob("shard-*/"), *state.glob(f"{CATALOGUE}/")]


def _listing(state: Path) -> Listing:
    return {path.name: found for path in _folders(state) if (found := _manifests(path))}


def _manifests(path: Path) -> list[str]:
    """Another process may take the folder over at any moment."""
    while folder := Folder.find(path):
        if (manifests := folder.manifests()) or folder.path.exists():
            return manifests
    return []
