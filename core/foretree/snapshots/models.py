"""A whole model to and from generations in memory, for loading and for pickling."""

from foretree.catalogue.catalogue import Catalogue
from foretree.snapshots.capture import capture, capture_catalogue
from foretree.snapshots.directory import SHARD, attach
from foretree.snapshots.folder import CATALOGUE
from foretree.snapshots.format import CatalogueManifest, Manifest, Profile, seal, unseal, verify
from foretree.snapshots.restore import Generation, restore_catalogue
from foretree.store.store import Store

PICKLE = "a pickled model"

Files = dict[str, tuple[bytes, dict[str, bytes]]]
"""For each folder of a state directory, its manifest and its parts."""


def profile_of(saved: dict[str, Generation]) -> Profile:
    """That of the last shard, since those that `train` left sort before a service's own."""
    return saved[max(saved.keys() - {CATALOGUE})].manifest.profile.usable()


def fill(store: Store, catalogue: Catalogue, saved: dict[str, Generation]) -> None:
    # The catalogue comes last, so that the shards' items can have the ids they were saved with.
    for folder in sorted(saved.keys() - {CATALOGUE}):
        attach(store, folder.removeprefix(SHARD), saved.pop(folder))
    if CATALOGUE in saved:
        restore_catalogue(catalogue, saved[CATALOGUE])


def to_files(store: Store, profile: Profile, catalogue: Catalogue) -> Files:
    with store.writing:
        if not store.shards:
            store.own_shards()
        captures = {CATALOGUE: capture_catalogue(catalogue, set())}
        for name, shard in store.shards.items():
            captures[SHARD + name] = capture(shard, store.vocabulary, profile, set())
    return {folder: (seal(manifest), parts) for folder, (manifest, parts) in captures.items()}


def from_files(files: Files) -> dict[str, Generation]:
    saved = {}
    for folder, (manifest, parts) in files.items():
        for content in manifest, *parts.values():
            verify(content, PICKLE)
        kind = CatalogueManifest if folder == CATALOGUE else Manifest
        saved[folder] = Generation(unseal(manifest, kind, PICKLE), dict(parts), PICKLE)
    return saved
