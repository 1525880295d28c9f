"""The column for strings and lists of strings. Filters compare their 64-bit hashes."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foretree.catalogue.changes import ONE_STRING, Texts, Values
from foretree.catalogue.columns import Column, Test
from foretree.catalogue.entries import Kind, Value
from foretree.kernels.arrays import resized, zeros
from foretree.kernels.jit import Flags, Hashes, Ints, Longs, kernel, lean_kernel

FNV_OFFSET, FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
REPLACED = 0
BYTES_BY_ITEM, BYTES_BY_STRING = 6, 20


class Heap(NamedTuple):
    """Strings are only ever appended. Those that were replaced go when the heap is next full."""

    counts: NDArray[np.int16]
    """By item id, as in `Texts`."""
    firsts: Ints
    """By item id: the number of its first string."""
    hashes: Hashes
    """By string, or `REPLACED`."""
    owners: Ints
    """By string: its item."""
    offsets: Longs
    data: NDArray[np.uint8]
    used: Longs
    """One number: how many strings there are."""


class TextColumn(Column):
    def __init__(self) -> None:
        super().__init__(Kind.TEXT)
        self._heap = _empty_heap(0, 0, 0)

    def reserve(self, size: int) -> None:
        heap = self._heap
        counts, firsts = resized(heap.counts, size), resized(heap.firsts, size)
        self._heap = heap._replace(counts=counts, firsts=firsts)

    def prepare(self, values: Values) -> None:
        assert isinstance(values, Texts)
        heap, used = self._heap, self._heap.used.item()
        strings, size = len(values.offsets) - 1, int(values.offsets[-1] - values.offsets[0])
        if used + strings <= len(heap.hashes) and heap.offsets[used] + size <= len(heap.data):
            return
        if heap.hashes[:used].all():
            strings, size = 4 * (used + strings), 4 * (heap.offsets[used] + size)
            self._heap = heap._replace(
                hashes=resized(heap.hashes[:used], strings),
                owners=resized(heap.owners[:used], strings),
                offsets=resized(heap.offsets[: used + 1], strings + 1),
                data=resized(heap.data[: heap.offsets[used]], size),
            )
            return
        ids = np.flatnonzero(heap.counts).astype(np.int32)
        live = self.take(ids)
        strings, size = 2 * (len(live.offsets) + strings), 2 * (len(live.data) + size)
        heap = _empty_heap(len(heap.counts), strings, size)
        _append(heap, ids, live)
        self._heap = heap

    def take(self, ids: Ints) -> Texts:
        counts, offsets, data = _gather(self._heap, ids)
        return Texts(counts, offsets, read_only(data))

    def value(self, item: int) -> Value:
        heap = self._heap
        count, first = heap.counts.item(item), heap.firsts.item(item)
        bounds = pairwise(heap.offsets[first : first + abs(count) + 1].tolist())
        strings = [str(heap.data.data[start:end], "utf-8") for start, end in bounds]
        return strings[0] if count == ONE_STRING else strings or None

    def keys(self, ids: Ints) -> Hashes:
        return _keys(*self._heap[:3], ids)

    def passing(self, test: Test, among: Ints | None = None) -> Ints | Longs:
        heap, wanted = self._heap, hashes_of(Texts.of(test.values))
        if among is None:
            return heap.owners[np.flatnonzero(np.isin(heap.hashes[: heap.used[0]], wanted))]
        return among[_hold_any(*heap[:3], among, wanted)]

    def nbytes(self, size: int) -> int:
        heap = self._heap
        strings = heap.used.item()
        return BYTES_BY_ITEM * size + BYTES_BY_STRING * strings + heap.offsets.item(strings)

    def bytes_of(self, item: int) -> int:
        """Its part of `text_bytes`."""
        heap = self._heap
        count, first = abs(heap.counts.item(item)), heap.firsts.item(item)
        return BYTES_BY_STRING * count + heap.offsets.item(first + count) - heap.offsets.item(first)

    def _write(self, ids: Ints, values: Texts) -> None:
        self.prepare(values)
        self.text_bytes += _append(self._heap, ids, values)

    def _has(self, ids: Ints) -> Flags:
        return self._heap.counts[ids] != 0


def read_only(data: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """`Texts.data` is always so, or each kernel would be compiled twice."""
    data.flags.writeable = False
    return data


def _empty_heap(items: int, strings: int, size: int) -> Heap:
    by_item = zeros(items, np.int16), zeros(items, np.int32)
    by_string = zeros(strings, np.uint64), zeros(strings, np.int32), zeros(strings + 1, np.int64)
    return Heap(*by_item, *by_string, zeros(size, np.uint8), np.zeros(1, np.int64))


@kernel
def hashes_of(texts: Texts) -> Hashes:
    """One for each string."""
    hashes = np.empty(len(texts.offsets) - 1, np.uint64)
    for string in range(len(hashes)):
        hashes[string] = _hash(texts.data, texts.offsets[string], texts.offsets[string + 1])
    return hashes


@lean_kernel
def _hash(data: NDArray[np.uint8], start: int, end: int) -> np.uint64:
    """FNV-1a, but never `REPLACED`."""
    hashed = FNV_OFFSET
    for at in range(start, end):
        hashed = (hashed ^ np.uint64(data[np.uint64(at)])) * FNV_PRIME
    return max(hashed, np.uint64(1))


@lean_kernel
def _append(heap: Heap, ids: Ints, texts: Texts) -> int:
    """Returns by how many bytes the strings that are in use grew."""
    used, replaced = heap.used[0], 0
    shift, string = heap.offsets[used] - texts.offsets[0], 0
    source, target = (
        texts.data[texts.offsets[0] : texts.offsets[-1]],
        heap.data[heap.offsets[used] :],
    )
    for at in range(len(source)):
        target[at] = source[at]
    for row, item in enumerate(ids):
        for old in range(heap.firsts[item], heap.firsts[item] + abs(heap.counts[item])):
            heap.hashes[old] = REPLACED
            replaced += BYTES_BY_STRING + heap.offsets[old + 1] - heap.offsets[old]
        heap.counts[item], heap.firsts[item] = texts.counts[row], used
        for _ in range(abs(texts.counts[row])):
            start, end = texts.offsets[string], texts.offsets[string + 1]
            heap.hashes[used], heap.owners[used] = _hash(texts.data, start, end), item
            heap.offsets[used + 1] = end + shift
            used, string = used + 1, string + 1
    heap.used[0] = used
    return BYTES_BY_STRING * string + len(source) - replaced


@kernel
def _gather(heap: Heap, ids: Ints) -> tuple[NDArray[np.int16], Longs, NDArray[np.uint8]]:
    counts, strings, size = np.empty(len(ids), np.int16), 0, 0
    for row, item in enumerate(ids):
        first, counts[row] = heap.firsts[item], heap.counts[item]
        strings += abs(counts[row])
        size += heap.offsets[first + abs(counts[row])] - heap.offsets[first]
    offsets, data = np.zeros(strings + 1, np.int64), np.empty(size, np.uint8)
    strings = size = 0
    for item in ids:
        for string in range(heap.firsts[item], heap.firsts[item] + abs(heap.counts[item])):
            for at in range(heap.offsets[string], heap.offsets[string + 1]):
                data[np.uint64(size)] = heap.data[np.uint64(at)]
                size += 1
            strings += 1
            offsets[strings] = size
    return counts, offsets, data


@kernel
def _keys(counts: NDArray[np.int16], firsts: Ints, hashes: Hashes, ids: Ints) -> Hashes:
    """A list's key is the sum of its strings' hashes, so their order does not matter."""
    keys = np.zeros(len(ids), np.uint64)
    for row, item in enumerate(ids):
        for string in range(firsts[item], firsts[item] + abs(counts[item])):
            keys[row] += hashes[string]
    return keys


@kernel
def _hold_any(
    counts: NDArray[np.int16], firsts: Ints, hashes: Hashes, ids: Ints, wanted: Hashes
) -> Flags:
    found = np.zeros(len(ids), np.bool_)
    for row, item in enumerate(ids):
        for string in range(firsts[item], firsts[item] + abs(counts[item])):
            for each in wanted:
                found[row] |= hashes[string] == each
    return found
