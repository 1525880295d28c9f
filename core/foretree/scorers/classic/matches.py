"""Reading stored sessions: which of them hold a whole query, and what came next in each."""

from typing import NamedTuple

import numpy as np

from foretree.jit import Ints, Longs, Rows, inlined, kernel, lean_kernel
from foretree.scorers.classic.bounds import SUPPORT_SAMPLE
from foretree.store.arrays import row_type
from foretree.store.tree import Forest, Tree, sessions_with

MATCH = row_type(shard="i4", session="i4", start="u4", end="u4")
"""A similar session. Its consequent is the cells `start` to `end` of its shard's trie."""

UNSEEN = -(2**31)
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
    stamps: Ints,
    allowance: int,
) -> tuple[Rows, int]:
    """The sessions that hold all of `items`, rarest first, and what is left of the allowance.

    A consequent starts after the last `anchor`, or with `AFTER_ALL` once every item was seen.
    `stamps` has a zero for each item id, before and after.
    """
    room = 0
    for shard, tree in enumerate(forest):
        room += len(_candidates(tree, shard, items, shortlist))
    matches, found = np.empty(min(room, allowance), MATCH), 0
    for shard, tree in enumerate(forest):
        candidates = _candidates(tree, shard, items, shortlist)
        share = allowance // (len(forest) - shard)
        count, read = _scan(tree, candidates, items, split_length, stamps, share, matches[found:])
        for match in matches[found : found + count]:
            match.shard = shard
            if anchor != AFTER_ALL:
                match.start = match.end
                while tree.trie.items[match.start - 1] != anchor:
                    match.start -= 1
        found, allowance = found + count, max(0, allowance - read)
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
            items[filled] = cells[position]
            filled += 1
    return items


@kernel
def count_sessions(forest: Forest, item: int, split_length: int) -> tuple[int, int]:
    """How many sessions hold `item` anywhere, and how many in their last `split_length` items."""
    anywhere = support = 0
    for tree in forest:
        sessions = sessions_with(tree, item)
        anywhere += len(sessions)
        if split_length and len(sessions):
            sample = sessions[-max(1, SUPPORT_SAMPLE // (split_length * len(forest))) :]
            holding = 0
            for session in sample:
                holding += place_in_tail(tree, session, item, split_length) >= 0
            support += holding * len(sessions) // len(sample)
    return anywhere, support if split_length else anywhere


@lean_kernel
def place_in_tail(tree: Tree, session: int, item: int, split_length: int) -> int:
    """Where the part of a session that counts first has `item`, or -1."""
    start, end = tail_of(tree, session, split_length)
    for position in range(start, end):
        if tree.trie.items[position] == item:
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
def _scan(
    tree: Tree,
    candidates: Ints,
    items: Ints,
    split_length: int,
    stamps: Ints,
    allowance: int,
    matches: Rows,
) -> tuple[int, int]:
    """Read candidates, newest first. Return how many matched, and how many events were read."""
    # A wanted item's stamp names the last session that showed it, and stays below the other
    # items' zeros. So one comparison tells whether an item is both wanted and new.
    for item in items:
        stamps[item] = UNSEEN
    cells, stamp, found, read = tree.trie.items, UNSEEN, 0, 0
    for session in candidates[::-1]:
        if read >= allowance:
            break
        position, end = tail_of(tree, session, split_length)
        read, stamp, missing = read + end - position, stamp + 1, len(items)
        while missing and position < end:
            item = np.uint32(cells[np.uint64(position)])
            missing -= stamps[item] < stamp
            stamps[item] = max(stamps[item], stamp)
            position += 1
        matches[found].session, matches[found].start, matches[found].end = session, position, end
        found += missing == 0
    for item in items:
        stamps[item] = 0
    return found, read
