"""From a shard to the files that changed since its last snapshot, and from files to a shard."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from math import nan
from typing import NamedTuple

import numpy as np
from msgspec import Raw, Struct, msgpack

from foretree.errors import DamagedSnapshotError
from foretree.records import Batch
from foretree.snapshots.folder import Folder
from foretree.snapshots.format import Manifest, Profile, Segment, Window, part_name, seal
from foretree.store import loading, recent
from foretree.store.appends import Appends, from_columns
from foretree.store.lookup import SEGMENT_SESSIONS
from foretree.store.shard import Shard
from foretree.store.store import Store

WINDOWS = "open", "ids", "tombstones"


class Capture(NamedTuple):
    """A shard at one moment, ready to be written while learning goes on."""

    manifest: Manifest
    files: dict[str, bytearray]
    saved: dict[str, tuple[int, str]]


def capture(store: Store, shard: Shard, profile: Profile, present: set[str]) -> Capture:
    """Encode the parts that have changed, or whose files are not among those `present`."""
    files, saved = {}, {}
    for label, revision, build in _parts(store, shard):
        saved_revision, name = shard.saved.get(label, (-1, ""))
        if saved_revision != revision or name not in present:
            content = seal(build())
            name = part_name(content)
            files[name] = content
        saved[label] = revision, name
    *segments, open_sessions, ids, tombstones = (name for _, name in saved.values())
    manifest = Manifest(
        profile,
        shard.position,
        sessions=int(shard.meter.sessions),
        events=int(shard.meter.events),
        erasures=shard.erasures,
        clock=shard.clock.item(),
        first_segment=int(shard.meter.dropped) // SEGMENT_SESSIONS + shard.segments().start,
        segments=segments,
        windows=(open_sessions, ids, tombstones),
    )
    return Capture(manifest, files, saved)


def rebuild(store: Store, folder: Folder, manifest: Manifest) -> Shard:
    """The shard of `manifest`. The caller holds `store.writing` until it is attached."""
    shard = Shard(manifest.position)
    shard.tree = loading.tree_for(manifest.events, manifest.sessions, len(manifest.segments) + 1)
    shard.meter.dropped = manifest.first_segment * SEGMENT_SESSIONS
    try:
        # Looking up a segment's names takes as long as planting it, so the two overlap.
        with ThreadPoolExecutor(1) as reader:
            for appends in reader.map(partial(_read_segment, store, folder), manifest.segments):
                _check_fit(shard, appends, manifest)
                loading.plant(shard.tree, *appends)
        for label, name in zip(WINDOWS, manifest.windows):
            _fill_window(getattr(shard.intake, label), folder.read(name, Window))
        if (shard.meter.sessions, shard.meter.events) != (manifest.sessions, manifest.events):
            raise ValueError("its parts do not add up")
    except ValueError as error:
        raise DamagedSnapshotError(f"a snapshot in {folder.path} is malformed: {error}") from None
    shard.tree = loading.indexed(shard.tree, len(store.vocabulary.names))
    shard.erasures = manifest.erasures
    shard.intake.clock[0] = manifest.clock
    names = [*manifest.segments, *manifest.windows]
    parts = zip(_parts(store, shard), names[-len(shard.segments()) - len(WINDOWS) :])
    shard.saved = {label: (revision, name) for (label, revision, _), name in parts}
    shard.advance(nan, store.retention)
    return shard


def _parts(store: Store, shard: Shard) -> Iterator[tuple[str, int, Callable[[], Struct]]]:
    """Each part's label, a number that rises whenever it changes, and how to build it."""
    for number in shard.segments():
        label = str(shard.meter.dropped // SEGMENT_SESSIONS + number)
        yield label, shard.tree.lookup.revisions[number], partial(_segment, store, shard, number)
    for label in WINDOWS:
        window = getattr(shard.intake, label)
        # A click changes its session's entry in place, without a new key.
        clicks = shard.intake.tally[0].records if label == "open" and window.total[0] else 0
        yield label, window.total[0] + clicks, partial(_window, window)


def _segment(store: Store, shard: Shard, number: int) -> Segment:
    batch = shard.copy(store.vocabulary.names, range(number, number + 1)).pruned()
    assert batch.visitors is not None and batch.times is not None
    return Segment(
        Raw(msgpack.encode(batch.names)),
        batch.codes.astype("<i4").tobytes(),
        batch.lengths.astype("<u2").tobytes(),
        batch.visitors.astype("<u8").tobytes(),
        np.nan_to_num(batch.times).astype("<u4").tobytes(),
    )


def _read_segment(store: Store, folder: Folder, name: str) -> Appends:
    segment = folder.read(name, Segment)
    batch = Batch(
        (),
        np.frombuffer(segment.codes, "<i4"),
        np.frombuffer(segment.lengths, "<u2").astype(np.int32),
        np.frombuffer(segment.visitors, "<u8"),
        np.frombuffer(segment.times, "<u4").astype(np.float64),
    )
    names = int(batch.codes.max(initial=-1)) + 1
    if names > len(segment.names):
        raise ValueError("a code has no name")
    with store.reading:
        ids = store.vocabulary.encode_packed(msgpack.encode([segment.names]), names)
    return from_columns(batch, ids)


def _check_fit(shard: Shard, appends: Appends, manifest: Manifest) -> None:
    if shard.meter.end % SEGMENT_SESSIONS or len(appends.records) > SEGMENT_SESSIONS:
        raise ValueError("a segment has the wrong length")
    sessions = shard.meter.sessions + np.count_nonzero(appends.records["length"])
    if sessions > manifest.sessions or shard.meter.events + len(appends.items) > manifest.events:
        raise ValueError("its parts do not add up")


def _window(window: recent.Recent) -> Window:
    keys, values = recent.contents(window)
    return Window(keys.astype("<u8").tobytes(), values.astype("<f8").tobytes())


def _fill_window(window: recent.Recent, saved: Window) -> None:
    keys = np.frombuffer(saved.keys, "<u8")
    values = np.frombuffer(saved.values, "<f8").reshape(len(keys), window.values.shape[1])
    if len(keys):
        recent.refill(window, keys.astype(np.uint64), values.astype(np.float64))
