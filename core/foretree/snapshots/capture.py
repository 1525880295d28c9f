"""From a shard or the catalogue to its files: a manifest, and the parts not yet on disk."""

from collections.abc import Callable, Iterator
from collections.abc import Set as AbstractSet
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from foretree.catalogue.catalogue import Catalogue
from foretree.kernels.jit import Flags
from foretree.snapshots.format import (
    NAMES_PER_PART,
    CatalogueManifest,
    CataloguePart,
    Manifest,
    Names,
    Profile,
    Segment,
    Window,
    part_name,
    seal,
)
from foretree.store import recent
from foretree.store.lookup import SEGMENT_SESSIONS
from foretree.store.shard import Shard
from foretree.store.tree import cells_of
from foretree.store.vocabulary import Vocabulary

WINDOWS = "open", "ids", "tombstones"


class Capture(NamedTuple):
    """One moment's state, ready to be written while learning goes on."""

    manifest: Manifest | CatalogueManifest
    files: dict[str, bytes]


class Part(NamedTuple):
    field: str
    """The field of the manifest that lists it."""
    key: int | str
    revision: int
    """Differs whenever the content does."""
    build: Callable[[], Struct]


def capture(
    shard: Shard, vocabulary: Vocabulary, profile: Profile, on_disk: AbstractSet[str]
) -> Capture:
    """Encode the parts that have changed, or whose files are not `on_disk`. Hold `writing`."""
    files, saved = {}, {}
    listed: dict[str, Any] = {"segments": [], "names": [], "windows": []}
    for field, key, revision, build in parts_of(shard, vocabulary):
        saved_revision, name = shard.saved.get((field, key), (None, ""))
        if saved_revision != revision or name not in on_disk:
            content = seal(build())
            if (name := part_name(content)) not in on_disk:
                files[name] = content
        saved[field, key] = revision, name
        listed[field].append(name)
    shard.saved, meter, first = saved, shard.meter, shard.segments().start
    manifest = Manifest(
        profile,
        shard.position,
        sessions=int(meter.sessions),
        events=int(meter.events),
        erasures=shard.erasures,
        clock=list(shard.clock.item()),
        first_segment=int(meter.dropped) // SEGMENT_SESSIONS + first,
        late_rows=int(meter.in_order - meter.oldest),
        sort_due=int(shard.counters.sort_due),
        **listed,
    )
    return Capture(manifest, files)


def capture_catalogue(catalogue: Catalogue, on_disk: AbstractSet[str]) -> Capture:
    contents = [seal(CataloguePart(part)) for part in catalogue.parts()]
    files = {name: each for each in contents if (name := part_name(each)) not in on_disk}
    return Capture(CatalogueManifest(list(map(part_name, contents))), files)


def parts_of(shard: Shard, vocabulary: Vocabulary) -> Iterator[Part]:
    dropped = int(shard.meter.dropped) // SEGMENT_SESSIONS
    for number in shard.segments():
        revision = int(shard.tree.lookup.revisions[number])
        yield Part("segments", dropped + number, revision, partial(_segment, shard, number))
    held = np.trim_zeros(shard.tree.inverted.entries["events"] > 0, "b")
    for number, first in enumerate(range(0, len(held), NAMES_PER_PART)):
        some = held[first : first + NAMES_PER_PART]
        revision = xxh3_64_intdigest(
            (vocabulary.fingerprints[first : first + len(some)] * some).data
        )
        yield Part("names", number, revision, partial(_names, vocabulary, first, some))
    for name in WINDOWS:
        window = getattr(shard.ledger, name)
        # A click changes its session's entry in place, and sorting changes every entry.
        changes = shard.meter.changes if name == "open" and window.total[0] else 0
        yield Part("windows", name, int(window.total[0] + changes), partial(_window, window))


def _segment(shard: Shard, number: int) -> Segment:
    first = number * SEGMENT_SESSIONS
    sessions = slice(first, min(first + SEGMENT_SESSIONS, shard.meter.end))
    rows, tables = shard.tree.lookup.rows[sessions], shard.tables
    return Segment(
        rows["length"].astype("<u2").tobytes(),
        cells_of(shard.tree, np.arange(sessions.start, sessions.stop)).astype("<i4").tobytes(),
        _unless_zeros(rows["visitor"], "<u8"),
        _unless_zeros(rows["time"], "<u4"),
        _unless_zeros(tables.accounts.keys[sessions], "<u8"),
        _unless_zeros(tables.imports.keys[sessions], "<u8"),
    )


def _unless_zeros(column: NDArray[Any], dtype: str) -> bytes:
    return column.astype(dtype).tobytes() if column.any() else b""


def _names(vocabulary: Vocabulary, first: int, held: Flags) -> Names:
    names = np.array(vocabulary.names[first : first + len(held)], object)
    names[~held] = ""
    return Names(names.tolist())


def _window(window: recent.Recent) -> Window:
    keys, values = recent.contents(window)
    return Window(keys.astype("<u8").tobytes(), values.astype("<f8").tobytes())
