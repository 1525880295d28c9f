"""Reading stored sessions: which of them hold a whole query, and what came next in each."""

from typing import NamedTuple

import numpy as np

from foretree.kernels.arrays import row_type
from foretree.kernels.cache_hints import prefetch
from foretree.kernels.jit import Hashes, Ints, Longs, Rows, inlined, kernel, lean_kernel
from foretree.scorers.classic.bounds import SUPPORT_SAMPLE
from foretree.store.cells import item_of
from foretree.store.tree import Forest, Tree, sessions_with

MATCH = row_type(shard="i4", session="i4", first="u4", start="u4", end="u4")
"""A similar session: the cells `first` to `end` of a trie, with its consequent from `start`."""

WORD = 64
"""This many items are looked for at a time, one bit each."""
LOOK_AHEAD = 8
"""Sessions lie scattered, so each is fetched from memory this many turns before it is read."""
AFTER_ALL = -1


class Shortlist(NamedTuple):
    """Shard `n` may have similar sessions in `sessions[bounds[n]:bounds[n + 1]]`."""

    sessions: Ints
    bounds: Longs


EVERY_SESSION = Shortlist(np.zeros(0, np.int32), np.zeros(0, np.int64))


@kernel
def find_matches(
    forest: Forest,
    items: Ints,
    shortlist: Shortlist,
    anchor: int,
    split_length: int,
    bits: Hashes,
    allowance: int,
) -> tuple[Rows, int]:
    """The sessions that hold all of `items`, rarest first, and what is left of the allowance.

    A consequent starts after the last `anchor`, or with `AFTER_ALL` once every item was seen.
    `bits` has a zero for each item id, before and after.
    """
    room = 0
    for shard, tree in enumerate(forest):
        room += len(_candidates(tree, shard, items, shortlist))
    matches, found = np.empty(min(room, allowance), MATCH), 0
    for shard, tree in enumerate(forest):
        candidates = _candidates(tree, shard, items, shortlist)
        share = -(-allowance * len(candidates) // max(1, room))
        count, read = _look_up(tree, shard, candidates, split_length, share, matches[found:])
        for at in range(0, len(items), WORD):
            some = items[at : at + WORD]
            count = _keep_holders(tree.trie.items, some, bits, matches[found : found + count])
        if anchor != AFTER_ALL:
            _start_after_last(tree.trie.items, anchor, matches[found : found + count])
        found, room, allowance = found + count, room - len(candidates), max(0, allowance - read)
    return matches[:found], allowance


@kernel
def consequents(forest: Forest, matches: Rows) -> Ints:
    """The matches' consequents, end to end."""
    length = 0
    for match in matches:
        length += match.end - match.start
    items, filled = np.empty(length, np.int32), 0
    shard, cells = 0, forest[0].trie.items
    for match in matches:
        if match.shard != shard:
            shard, cells = match.shard, forest[match.shard].trie.items
        for position in range(match.start, match.end):
            items[filled] = item_of(cells[position])
            filled += 1
    return items


@kernel
def count_holders(forest: Forest, item: int, split_length: int) -> int:
    """How many sessions have `item` in their last `split_length` items, or with 0 anywhere."""
    holders = 0
    for tree in forest:
        sessions = sessions_with(tree, item)
        if split_length and len(sessions):
            sample = sessions[-max(1, SUPPORT_SAMPLE // (split_length * len(forest))) :]
            holding = 0
            for session in sample:
                holding += place_in_tail(tree, session, item, split_length) >= 0
            holders += holding * len(sessions) // len(sample)
        else:
            holders += len(sessions)
    return holders


@lean_kernel
def place_in_tail(tree: Tree, session: int, item: int, split_length: int) -> int:
    """Where the part of a session that counts first has `item`, or -1."""
    start, end = tail_of(tree, session, split_length)
    for position in range(start, end):
        if item_of(tree.trie.items[position]) == item:
            return position - start
    return -1


@inlined
def tail_of(tree: Tree, session: int, split_length: int) -> tuple[int, int]:
    """The trie's cells that hold a session's last `split_length` items, or with 0 all of them."""
    row = tree.lookup.rows[session]
    end = row.start + row.length
    return (max(row.start, end - split_length) if split_length else row.start), end


@inlined
def _candidates(tree: Tree, shard: int, items: Ints, shortlist: Shortlist) -> Ints:
    sessions, bounds = shortlist
    if len(bounds):
        return sessions[bounds[shard] : bounds[shard + 1]]
    return sessions_with(tree, items[0])


@lean_kernel
def _look_up(
    tree: Tree, shard: int, candidates: Ints, split_length: int, allowance: int, matches: Rows
) -> tuple[int, int]:
    """List the newest candidates. Return how many they are, and how many events they hold."""
    count = events = 0
    while count < len(candidates) and events < allowance:
        match, session = matches[np.uint64(count)], candidates[-1 - count]
        first, end = tail_of(tree, session, split_length)
        match.shard, match.session = shard, session
        match.first, match.start, match.end = first, first, end
        count, events = count + 1, events + end - first
    return count, events


@lean_kernel
def _keep_holders(cells: Ints, items: Ints, bits: Hashes, matches: Rows) -> int:
    """Move the matches that hold all of `items` to the front, and return how many they are."""
    wanted, kept = np.uint64(0), 0
    for place, item in enumerate(items):
        bits[item] = np.uint64(1) << np.uint64(place)
        wanted |= bits[item]
    for place, match in enumerate(matches):
        coming = matches[np.uint64(min(place + LOOK_AHEAD, len(matches) - 1))]
        prefetch(cells[coming.first :])
        prefetch(cells[np.uint64(coming.end - 1) :])
        position, held = np.uint64(match.first), np.uint64(0)
        while held != wanted and position < match.end:
            held |= bits[np.uint32(item_of(cells[position]))]
            position += np.uint64(1)
        matches[np.uint64(kept)] = match
        matches[np.uint64(kept)].start = max(match.start, position)
        kept += held == wanted
    for item in items:
        bits[item] = 0
    return kept


@lean_kernel
def _start_after_last(cells: Ints, anchor: int, matches: Rows) -> None:
    for match in matches:
        match.start = match.end
        while item_of(cells[match.start - 1]) != anchor:
            match.start -= 1
