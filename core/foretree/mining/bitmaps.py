"""Counts the supports of itemsets by intersecting bitmaps, depth first.

Each item in turn is the rarest of its itemsets. Its bitmaps have a bit only for the sessions
that hold it, so they are short just where the candidates are many.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from foretree.kernels.arrays import row_type, zeros
from foretree.kernels.jit import Hashes, Ints, Longs, Rows, lean_kernel
from foretree.mining.database import Cells, numbering, sort
from foretree.mining.search import DONE, PAUSED, TOO_DEEP, Search, Walk, goes_on, record
from foretree.records import Batch

WORD = 64
DEEPEST = 32
"""An itemset this long has more subsets than any limit admits."""

POSTING = row_type(start="u4", end="u4")
"""A session that holds an item, as the cells of its more frequent items."""
NODE = row_type(item="i8", length="i8", support="i8", first_sibling="i8")


class Index(NamedTuple):
    """Items are ranked from the most frequent, and each has `supports` postings from `firsts`."""

    cells: Cells
    postings: Rows
    firsts: Longs
    supports: Longs


class Stack(NamedTuple):
    """One thread's memory. The node at n has the bitmap at n + 1; the first is a spare."""

    nodes: Rows
    bitmaps: Hashes
    counts: Longs
    met: Cells


def itemset_search(
    batch: Batch, ranked: list[int], supports: Longs, min_support: int, max_length: int
) -> Search:
    items, supports = len(ranked), supports[ranked]
    firsts = np.append(0, (supports + 1).cumsum())
    index = Index(
        np.empty(len(batch.codes), np.uint32), np.empty(firsts[-1] + 1, POSTING), firsts, supports
    )
    starts = (batch.lengths.cumsum() - batch.lengths).astype(np.uint32)
    numbers, latest = numbering(batch, ranked), np.full(items + 1, -1)
    invert(batch.codes, batch.lengths, numbers, index.postings, firsts.copy(), latest)
    transpose(index, starts, starts.copy())
    # A level has a bitmap for each more frequent item, at most.
    level_words = int((np.arange(1, items + 1) * -(-supports // WORD)).max(initial=0))

    def walker(walk: Walk) -> partial[int]:
        large = zeros(DEEPEST * items, NODE), zeros(DEEPEST * level_words, np.uint64)
        stack = Stack(*large, np.zeros(items, np.int64), np.zeros(items + 1, np.uint32))
        return partial(advance, index, min_support, max_length, stack, walk)

    return Search([batch.names[code] for code in ranked], min_support, items, DEEPEST, walker)


@lean_kernel
def invert(
    codes: Ints, lengths: Ints, numbers: Cells, postings: Rows, free: Longs, latest: Longs
) -> None:
    """List each item's sessions, for now as `start`. What is not wanted goes to a spare posting."""
    start, rare = 0, len(free) - 1
    for session, length in enumerate(lengths):
        for code in codes[start : start + length]:
            item = numbers[code]
            postings[free[item]].start = session
            free[item] += (latest[item] != session) & (item != rare)
            latest[item] = session
        start += length


@lean_kernel
def transpose(index: Index, starts: Cells, ends: Cells) -> None:
    """Write the sessions back item by item, which leaves each of them sorted."""
    for item, support in enumerate(index.supports):
        for posting in index.postings[index.firsts[item] :][:support]:
            session = posting.start
            posting.start, posting.end = starts[session], ends[session]
            index.cells[ends[session]] = item
            ends[session] += 1


@lean_kernel
def advance(index: Index, min_support: int, max_length: int, stack: Stack, walk: Walk) -> int:
    meter = walk.meter[0]
    while goes_on(walk):
        if meter.nodes:
            meter.nodes -= 1
            node = stack.nodes[meter.nodes]
            item, length, support = node.item, node.length, node.support
        elif meter.root < meter.stop:
            item, length, support = meter.root, 1, index.supports[meter.root]
            meter.root += 1
        else:
            return DONE
        if length == DEEPEST:
            return TOO_DEEP
        walk.path[length - 1] = item
        record(walk, length, support, np.uint64(0))
        words = -(-index.supports[walk.path[0]] // WORD)
        if length == 1 < max_length:
            postings = index.postings[index.firsts[item] :][:support]
            meter.nodes = stack_pairs(index.cells, postings, min_support, words, stack)
            meter.work += support
        elif length < max_length:
            meter.work += words * (meter.nodes - stack.nodes[meter.nodes].first_sibling)
            meter.nodes = stack_children(stack, meter.nodes, min_support, words)
    return PAUSED


@lean_kernel
def stack_pairs(cells: Cells, postings: Rows, min_support: int, words: int, stack: Stack) -> int:
    """Stack the items that are frequent in one item's sessions, with the rarest on top."""
    nodes, bitmaps, counts, met = stack
    distinct, frequent = np.uint64(0), 0
    for posting in postings:
        for position in range(np.uint64(posting.start), np.uint64(posting.end)):
            met[distinct] = item = cells[position]
            distinct += np.uint64(counts[item] == 0)
            counts[item] += 1
    for item in met[:distinct]:
        met[frequent] = item
        counts[item] *= counts[item] >= min_support
        frequent += counts[item] > 0
    sort(met[:frequent])
    for place, item in enumerate(met[:frequent]):
        node = nodes[place]
        node.item, node.length, node.support, node.first_sibling = item, 2, counts[item], 0
        counts[item] = (place + 1) * words  # Where its bitmap is. The other items get the spare.
    bitmaps[: (frequent + 1) * words] = 0
    for number, posting in enumerate(postings[: len(postings) if frequent > 1 else 0]):
        word, bit = number // WORD, np.uint64(1) << np.uint64(number % WORD)
        for position in range(np.uint64(posting.start), np.uint64(posting.end)):
            bitmaps[np.uint64(counts[cells[position]] + word)] |= bit
    for item in met[:frequent]:
        counts[item] = 0
    return frequent


@lean_kernel
def stack_children(stack: Stack, place: int, min_support: int, words: int) -> int:
    """Join the node at `place` with each sibling below it. Returns the stack's new height."""
    nodes, bitmaps, _, _ = stack
    length, first_sibling, top = nodes[place].length + 1, nodes[place].first_sibling, place
    for word in range(words):  # Its first child is about to take its place.
        bitmaps[word] = bitmaps[(place + 1) * words + word]
    for sibling in range(first_sibling, place):
        other, joint = bitmaps[(sibling + 1) * words :], bitmaps[(top + 1) * words :]
        support = 0
        for word in range(words):
            joint[word] = both = bitmaps[word] & other[word]
            support += count_bits(both)
        node = nodes[top]
        node.item, node.length = nodes[sibling].item, length
        node.support, node.first_sibling = support, place
        top += support >= min_support
    return top


@lean_kernel
def count_bits(word: np.uint64) -> int:
    """LLVM knows this loop, and makes it one instruction."""
    count = 0
    while word:
        word &= word - np.uint64(1)
        count += 1
    return count
