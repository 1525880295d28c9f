"""From the files of one generation to a shard, or to the catalogue."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foretree.catalogue.catalogue import Catalogue
from foretree.errors import DamagedSnapshotError
from foretree.kernels.arrays import zeros
from foretree.kernels.jit import Ints
from foretree.limits import MAX_SESSION_LENGTH
from foretree.records import ACTIONS
from foretree.snapshots import format1
from foretree.snapshots.capture import WINDOWS, parts_of
from foretree.snapshots.format import (
    NAMES_PER_PART,
    Body,
    CataloguePart,
    Manifest,
    Names,
    Segment,
    Window,
    unseal,
)
from foretree.store import index, loading, recent, trie
from foretree.store.cells import ACTION_SHIFT, ITEM_MASK
from foretree.store.editing import tables_of
from foretree.store.lookup import SEGMENT_SESSIONS, empty_lookup
from foretree.store.shard import Shard
from foretree.store.store import Store
from foretree.store.tree import Tree
from foretree.store.vocabulary import UNKNOWN


class Generation(NamedTuple):
    """A manifest and its parts, in memory, where no writer can take them away."""

    manifest: Any
    files: dict[str, bytes]
    place: str

    def take(self, names: Sequence[str], kind: type[Body]) -> Iterator[Body]:
        """Decode parts, and let go of each one's bytes."""
        uses = Counter(names)
        for name in names:
            uses[name] -= 1
            content = self.files[name] if uses[name] else self.files.pop(name, b"")
            yield unseal(content, kind, f"{self.place}/{name}")


def restore_catalogue(catalogue: Catalogue, saved: Generation) -> None:
    catalogue.restore(part.items for part in saved.take(saved.manifest.items, CataloguePart))


def restore_shard(store: Store, saved: Generation) -> Shard:
    """The caller holds `store.writing` until the shard is attached."""
    try:
        return _restore(store, saved)
    except ValueError as error:
        raise DamagedSnapshotError(f"a snapshot in {saved.place} is malformed: {error}") from None


def _restore(store: Store, saved: Generation) -> Shard:
    manifest, vocabulary = saved.manifest, store.vocabulary
    shard, windows = Shard(manifest.position), list(saved.take(manifest.windows, Window))
    shard.erasures, shard.counters.sort_due = manifest.erasures, manifest.sort_due
    if manifest.names is None:
        old_segments = saved.take(manifest.segments, format1.Segment)
        _fill(store, shard, manifest, (format1.with_ids(vocabulary, s) for s in old_segments), None)
        _fill_ledger(shard, *format1.dated(shard, manifest.clock, windows, store.horizon()))
        format1.sort_if_needed(store, shard)
        return shard
    ids = _restore_names(store, saved.take(manifest.names, Names))
    are_same = ((ids == UNKNOWN) | (ids == np.arange(len(ids)))).all()
    _fill(store, shard, manifest, saved.take(manifest.segments, Segment), None if are_same else ids)
    _fill_ledger(shard, manifest.clock, windows)
    # With other ids than it was saved with, the shard has to be written afresh.
    parts = list(parts_of(shard, vocabulary))
    files = [*manifest.segments, *manifest.names, *manifest.windows]
    if are_same and len(parts) == len(files):
        shard.saved = {part[:2]: (part.revision, file) for part, file in zip(parts, files)}
    return shard


def _restore_names(store: Store, parts: Iterable[Names]) -> Ints:
    """For each id in the snapshot, the id that its name has now, or `UNKNOWN`."""
    all_ids = [np.zeros(0, np.int32)]
    for number, part in enumerate(parts):
        if len(part.names) > NAMES_PER_PART:
            raise ValueError("a part has too many names")
        held = np.flatnonzero(np.fromiter(map(bool, part.names), np.bool_)).astype(np.int32)
        ids, names = np.full(NAMES_PER_PART, UNKNOWN, np.int32), compress(part.names, part.names)
        ids[held] = store.vocabulary.restore(list(names), held + number * NAMES_PER_PART)
        all_ids.append(ids)
    return np.concatenate(all_ids)


def _fill(
    store: Store, shard: Shard, manifest: Manifest, segments: Iterable[Segment], ids: Ints | None
) -> None:
    lookup = empty_lookup(len(manifest.segments) * 9 // 8 + 1)
    tree = Tree(trie.empty_trie(manifest.events * 9 // 8), lookup, index.empty_index())
    meter = lookup.meter[0]
    accounts, imports = (zeros(len(lookup.rows), np.uint64) for _ in range(2))
    for segment in segments:
        lengths, cells = np.frombuffer(segment.lengths, "<u2"), _cells(segment, ids)
        first, meter.end = meter.end, meter.end + len(lengths)
        meter.sessions += np.count_nonzero(lengths)
        meter.events += len(cells)
        if first % SEGMENT_SESSIONS or not 0 < len(lengths) <= SEGMENT_SESSIONS:
            raise ValueError("a segment has the wrong length")
        if lengths.max() > MAX_SESSION_LENGTH or lengths.sum() != len(cells):
            raise ValueError("a segment's lengths do not fit its events")
        if len(cells) and (cells & ITEM_MASK).max() >= len(store.vocabulary.names):
            raise ValueError("an item has no name")
        if meter.sessions > manifest.sessions or meter.events > manifest.events:
            raise ValueError("its parts do not add up")
        rows = lookup.rows[first : meter.end]
        rows["length"] = lengths
        _set(rows["visitor"], segment.visitors, lengths)
        _set(rows["time"], segment.times, lengths)
        _set(accounts[first : meter.end], segment.accounts, lengths)
        _set(imports[first : meter.end], segment.imports, lengths)
        start = trie.add_run(tree.trie, cells, len(cells))
        rows["start"] = start + lengths.cumsum() - lengths
    if (meter.sessions, meter.events) != (manifest.sessions, manifest.events):
        raise ValueError("its parts do not add up")
    is_live = np.append(lookup.rows["length"][: meter.end] > 0, True)
    meter.dropped, meter.oldest = manifest.first_segment * SEGMENT_SESSIONS, is_live.argmax()
    meter.in_order = meter.oldest + manifest.late_rows
    if not (meter.in_order <= meter.end and is_live[meter.in_order]):
        raise ValueError("its late sessions do not add up")
    shard.tables = tables_of(lookup, accounts, imports)
    sizes = store.vocabulary.sizes[: len(store.vocabulary.names)]
    shard.tree = loading.indexed(tree, shard.tables.visitors, sizes)
    if not sizes[shard.tree.inverted.entries["events"] > 0].all():
        raise ValueError("an item has no name")


def _cells(segment: Segment, ids: Ints | None) -> Ints:
    """The segment's cells, with its ids translated through `ids`."""
    cells = np.frombuffer(segment.cells, "<i4").astype(np.int32)
    if len(cells) and not 0 <= cells.min() <= cells.max() < len(ACTIONS) << ACTION_SHIFT:
        raise ValueError("an event has no known action")
    if ids is None or not len(cells):
        return cells
    items = cells & ITEM_MASK
    if items.max() >= len(ids) or (present := ids.take(items)).min() == UNKNOWN:
        raise ValueError("an item has no name")
    return cells ^ items | present


def _set(column: NDArray[Any], saved: bytes, lengths: NDArray[np.uint16]) -> None:
    if saved:
        column[:] = np.frombuffer(saved, column.dtype.newbyteorder("<")) * (lengths > 0)


def _fill_ledger(shard: Shard, clock: list[float], windows: list[Window]) -> None:
    if len(clock) != len(shard.clock) or not all(0 <= time < 2**32 for time in clock):
        raise ValueError("its clock is no time")
    shard.ledger.clock[0] = tuple(clock)
    for name, saved in zip(WINDOWS, windows, strict=True):
        window, keys = getattr(shard.ledger, name), np.frombuffer(saved.keys, "<u8")
        values = np.frombuffer(saved.values, "<f8").reshape(len(keys), window.values.shape[1])
        if len(keys):
            recent.refill(window, keys.astype(np.uint64), values.astype(np.float64))
