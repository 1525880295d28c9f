"""A cache from the bytes that spell an item to its id, which kernels can read.

Looking each event up in a dict costs more than storing it. msgspec packs a whole batch of item
lists several times faster than that, and one kernel then finds the packed items here, eight bytes
at a time. Only a spelling that is new goes back to Python.
"""

import secrets
from typing import NamedTuple

import numpy as np

from foretree.kernels.arrays import zeros
from foretree.kernels.jit import Hashes, Ints, Longs, lean_kernel

WORD = 8
UNUSABLE = -1
FIXSTR, STR8, STR16, FIXARRAY, ARRAY16, ARRAY32 = 0xA0, 0xD9, 0xDA, 0x90, 0xDC, 0xDD
UINT8, INT64, FIXINT_END, NEGATIVE_FIXINT = 0xCC, 0xD3, 0x80, 0xE0
MIXER = np.uint64(0x9E3779B97F4A7C15)


class Spellings(NamedTuple):
    slots: Ints
    """A hash table, with linear probing, of places in `entries`. 0 is empty."""
    entries: Hashes
    """Each entry is an id, followed by the words of its spelling."""
    used: Longs
    """How many slots and how many words."""
    seed: np.uint64
    """Secret, so that nobody can send items that all collide."""


class Found(NamedTuple):
    places: Ints
    """The entry of each item."""
    new: Longs
    """For each entry that was added: its place, and where its spelling starts and ends."""


def empty_spellings(items: int, packed_bytes: int) -> Spellings:
    slots = zeros(1 << (2 * items).bit_length(), np.int32)
    entries = zeros(1 + _words_for(items, packed_bytes), np.uint64)
    return Spellings(slots, entries, np.array([0, 1]), np.uint64(secrets.randbits(64)))


def has_room(spellings: Spellings, items: int, packed_bytes: int) -> bool:
    slots, words = spellings.used.tolist()
    fits_words = words + _words_for(items, packed_bytes) <= len(spellings.entries)
    return fits_words and 2 * (slots + items) < len(spellings.slots)


def find(spellings: Spellings, packed: bytes, items: int) -> Found | None:
    """Find or add the `items` items of a packed list of lists. None if it holds anything else."""
    words = np.ndarray(len(packed), "<u8", packed + bytes(WORD), strides=1)
    found = Found(np.empty(items, np.int32), np.empty((items, 3), np.int64))
    added = _find_all(spellings, words, found)
    return None if added == UNUSABLE else Found(found.places, found.new[:added])


@lean_kernel
def replace_with_ids(spellings: Spellings, places: Ints) -> None:
    for item, place in enumerate(places):
        places[item] = spellings.entries[place]


def _words_for(items: int, packed_bytes: int) -> int:
    return 2 * items + packed_bytes // WORD


@lean_kernel
def _find_all(spellings: Spellings, words: Hashes, found: Found) -> int:
    """`words[n]` is the eight bytes from byte `n` on."""
    lists, start = _array_header(words[0])
    done = added = 0
    for _ in range(lists):
        length, header = _array_header(words[start])
        start += header
        if length == UNUSABLE or done + length > len(found.places):
            return UNUSABLE
        for item in range(done, done + length):
            end = start + _item_size(words[start])
            if end == start:
                return UNUSABLE
            slot = _slot(spellings, words, start, end)
            if not spellings.slots[slot]:
                spellings.slots[slot] = place = _add(spellings, words, start, end)
                found.new[added, 0], found.new[added, 1], found.new[added, 2] = place, start, end
                added += 1
            found.places[item], start = spellings.slots[slot], end
        done += length
    return added if done == len(found.places) else UNUSABLE


@lean_kernel
def _slot(spellings: Spellings, words: Hashes, start: int, end: int) -> np.uint64:
    """The slot of this spelling, or the empty one where it belongs."""
    slot, mask = spellings.seed, np.uint64(len(spellings.slots) - 1)
    for at in range(start, end, WORD):
        slot = (slot ^ _word(words, at, end)) * MIXER
        slot ^= slot >> np.uint64(32)
    slot = (slot * MIXER >> np.uint64(32)) & mask
    while spellings.slots[slot]:
        place, at = spellings.slots[slot] + 1, start
        # The first word holds the length, so a match cannot be a mere prefix.
        while at < end and spellings.entries[place] == _word(words, at, end):
            place, at = place + 1, at + WORD
        if at >= end:
            break
        slot = (slot + np.uint64(1)) & mask
    return slot


@lean_kernel
def _add(spellings: Spellings, words: Hashes, start: int, end: int) -> int:
    place = last = spellings.used[1]
    for at in range(start, end, WORD):
        last += 1
        spellings.entries[last] = _word(words, at, end)
    spellings.used[0] += 1
    spellings.used[1] = last + 1
    return place


@lean_kernel
def _word(words: Hashes, at: int, end: int) -> np.uint64:
    return words[np.uint64(at)] << np.uint64(8 * max(0, at + WORD - end))


@lean_kernel
def _item_size(word: np.uint64) -> int:
    """The bytes of the msgpack string or integer that begins with `word`, else 0."""
    kind = _big_endian(word, 0, 1)
    if FIXSTR <= kind < FIXSTR + 32:
        return 1 + kind - FIXSTR
    if kind < FIXINT_END or kind >= NEGATIVE_FIXINT:
        return 1
    if UINT8 <= kind <= INT64:
        return 1 + (1 << (kind - UINT8) % 4)
    if STR8 <= kind <= STR16:
        return 2 + kind - STR8 + _big_endian(word, 1, 1 + kind - STR8)
    return 0


@lean_kernel
def _array_header(word: np.uint64) -> tuple[int, int]:
    """The length of the msgpack array that begins with `word`, and the bytes of its header."""
    kind = _big_endian(word, 0, 1)
    if FIXARRAY <= kind < FIXARRAY + 16:
        return kind - FIXARRAY, 1
    size = 2 if kind == ARRAY16 else 4
    return _big_endian(word, 1, size) if ARRAY16 <= kind <= ARRAY32 else UNUSABLE, 1 + size


@lean_kernel
def _big_endian(word: np.uint64, first: int, size: int) -> int:
    number = 0
    for byte in range(first, first + size):
        number = number << 8 | int(np.int64(word) >> 8 * byte & 0xFF)
    return number
