"""The depth-first search for sequential patterns, after PPIC (Aoga, Guns and Schaus, 2016).

All projections live in one array, a pattern owns a window of it, and backtracking gives the
window back. The stack is an array too, so the search can pause after any pattern.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from foretree.kernels.arrays import row_type, zeros
from foretree.kernels.jit import Longs, Rows, lean_kernel
from foretree.mining import projection
from foretree.mining.database import SUFFIX, Cells, Database, sort
from foretree.mining.expression import START
from foretree.mining.goal import UNBOUNDED, Goal, items_needed, successors
from foretree.mining.projection import NO_SLOT
from foretree.mining.search import DONE, METER, PAUSED, TOO_DEEP, Search, Walk, goes_on, record

NODE = row_type(
    item="i8",
    length="i8",
    support="i8",
    state="i8",  # of the automaton
    missing="i8",  # the bits of the required items that the pattern lacks
    first="i8",  # its window of suffixes
    stop="i8",
    cells="i8",  # how many cells and suffixes are in use while it is visited
    suffixes="i8",
)

COPIES, SPARE_SUFFIXES, SPARE_NODES = 3, 1 << 24, 1 << 20
ANY = NO_ROOM = -1


class Space(NamedTuple):
    """One thread's memory. The arrays from `counts` on have an entry for each item."""

    meter: Rows
    cells: Cells
    suffixes: Rows
    nodes: Rows
    counts: Longs
    slots: Longs
    streaks: Longs
    met: Cells
    children: Cells


def pattern_search(database: Database, goal: Goal) -> Search:
    """Extend the empty pattern here. The threads share the outcome, and only read it."""
    names, cells, suffixes = database
    roots = new_space(database, np.zeros(1, METER))._replace(cells=cells)
    roots.suffixes[: len(suffixes)] = suffixes
    empty = roots.nodes[0]
    empty.state, empty.missing, empty.cells = START, goal.required, len(cells)
    empty.stop = empty.suffixes = len(suffixes)
    extend(goal, roots)

    def walker(walk: Walk) -> partial[int]:
        return partial(advance, goal, roots, new_space(database, walk.meter), walk)

    longest = int((suffixes["end"] - suffixes["start"]).max(initial=0))
    return Search(names, goal.min_support, int(roots.meter[0].nodes), longest, walker)


def new_space(database: Database, meter: Rows) -> Space:
    """The large arrays take memory only as far as the search gets into them."""
    items, room = len(database.names) + 2, COPIES * len(database.cells)
    return Space(
        meter,
        cells=zeros(room, np.uint32),
        suffixes=zeros(len(database.suffixes) + room + SPARE_SUFFIXES, SUFFIX),
        nodes=zeros(COPIES * items + SPARE_NODES, NODE),
        counts=np.zeros(items, np.int64),
        slots=np.full(items, NO_SLOT),
        streaks=np.zeros(items, np.int64),
        met=np.zeros(items, np.uint32),
        children=np.zeros(items, np.uint32),
    )


@lean_kernel
def advance(goal: Goal, roots: Space, space: Space, walk: Walk) -> int:
    meter, signature = walk.meter[0], np.uint64(0)
    while goes_on(walk):
        if not meter.nodes:
            if meter.root == meter.stop:
                return DONE
            adopt(roots, roots.nodes[roots.meter[0].nodes - 1 - meter.root], space)
            meter.root += 1
        meter.nodes -= 1
        node = space.nodes[meter.nodes]
        length, support = node.length, node.support
        walk.path[length - 1] = node.item
        wanted = length >= goal.min_length and node.state & goal.final and not node.missing
        if wanted and goal.closed:
            _, signature = projection.sessions_of(space.suffixes[node.first : node.stop])
        best = extend(goal, space) if length < goal.max_length else 0
        if best == NO_ROOM:
            return TOO_DEEP
        if wanted and not (goal.skip_unclosed and best == support):
            record(walk, length, support, signature)
    return PAUSED


@lean_kernel
def adopt(roots: Space, root: Any, space: Space) -> None:
    """Start on a one-item pattern, with a copy of its suffixes that this thread may change."""
    used, session = 0, projection.NO_SESSION
    for number, suffix in enumerate(roots.suffixes[root.first : root.stop]):
        if suffix.session != session:
            session = suffix.session
            for cell in roots.cells[suffix.start : suffix.end]:
                space.cells[used] = cell
                used += 1
        row = space.suffixes[number]
        row.session, row.start, row.end = session, used + suffix.start - suffix.end, used
    space.nodes[0] = root
    node = space.nodes[0]
    node.first, node.stop, node.cells = 0, root.stop - root.first, used
    node.suffixes = node.stop
    space.meter[0].nodes = 1
    space.meter[0].work += used


@lean_kernel
def extend(goal: Goal, space: Space) -> int:
    """Put the children of the node just off the stack in its place.

    Returns how often the commonest next item was counted, or `NO_ROOM`.
    """
    meter, counts = space.meter[0], space.counts
    node = space.nodes[meter.nodes]
    length, state, missing, free = node.length, node.state, node.missing, node.suffixes
    suffixes = space.suffixes[node.first : node.stop]
    kept, size = projection.drop_short(suffixes, max(1, goal.min_length - length))
    if kept < goal.min_support:
        return 0
    suffixes = suffixes[:kept]
    meter.work += size

    gapped, usable, available, met = goal.reach != UNBOUNDED, ANY, ANY, 0
    reach = goal.reach if length else UNBOUNDED
    if not gapped or missing or not state & goal.final:
        met = projection.count_remaining(space.cells, suffixes, counts, space.met)
        usable = available = 0
        for item in space.met[:met]:
            if counts[item] >= goal.min_support:
                usable |= goal.terms[item]
                available |= goal.bits[item]
            counts[item] *= not gapped
    if gapped:
        met = projection.count_within(space.cells, suffixes, reach, counts, space.met)

    ahead = 0 if missing & ~available else successors(goal.follow, state)
    children = best = needed = 0
    for item in space.met[:met]:
        if counts[item] >= goal.min_support:
            terms, lacking = ahead & goal.terms[item], missing & ~goal.bits[item]
            if (
                length + items_needed(goal.follow, goal.final, terms, usable, lacking)
                < goal.max_length
            ):
                space.children[children] = item
                children += 1
                needed += counts[item]
                best = max(best, counts[item])
    if free + needed > len(space.suffixes) or meter.nodes + children >= len(space.nodes):
        return NO_ROOM

    cells = node.cells
    if children and not gapped and children < met and cells + size < len(space.cells):
        cells = projection.shrink(space.cells, suffixes, counts, goal.min_support, cells)
    if children:
        branch(goal, space, suffixes, space.children[:children], reach, cells)
    for item in space.met[:met]:
        counts[item] = 0
    return best


@lean_kernel
def branch(goal: Goal, space: Space, suffixes: Rows, items: Cells, reach: int, cells: int) -> None:
    """Project on each of `items`, and stack those worth a visit with the first on top."""
    meter, slots = space.meter[0], space.slots
    parent = space.nodes[meter.nodes]
    length, missing, free = parent.length + 1, parent.missing, parent.suffixes
    ahead, gapped = successors(goal.follow, parent.state), goal.reach != UNBOUNDED
    sort(items)
    for item in items[::-1]:
        slots[item] = free - 1
        free += space.counts[item]
    if gapped:
        projection.project_within(space.cells, suffixes, reach, slots, space.suffixes)
    else:
        projection.project_first(space.cells, suffixes, slots, space.suffixes)

    for item in items[::-1]:
        stop, slots[item] = slots[item] + 1, NO_SLOT
        first = stop - space.counts[item]
        window = space.suffixes[first:stop]
        support = projection.sessions_of(window)[0] if gapped else len(window)
        if support < goal.min_support + (length > goal.max_tied_length):
            continue
        if goal.skip_unclosed:
            round_, meter.rounds = meter.rounds, meter.rounds + support
            if projection.has_forerunner(space.cells, suffixes, window, space.streaks, round_):
                continue
        node = space.nodes[meter.nodes]
        node.item, node.length, node.support = item, length, support
        node.state, node.missing = ahead & goal.terms[item], missing & ~goal.bits[item]
        # Siblings lie in the order of the stack, so those above this window are done with.
        node.first, node.stop, node.cells, node.suffixes = first, stop, cells, stop
        meter.nodes += 1
