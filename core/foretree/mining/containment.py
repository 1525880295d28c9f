"""Which sessions hold a pattern, and which patterns lie inside others."""

import numpy as np

from foretree.kernels.jit import Flags, Ints, Longs, lean_kernel
from foretree.mining.queries import SessionQuery
from foretree.mining.results import Found, Results, Spans
from foretree.mining.search import Effort
from foretree.records import Batch

SLICE_COMPARISONS = 1 << 21


def matching_sessions(batch: Batch, query: SessionQuery) -> Results[list[str]]:
    codes = {name: code for code, name in enumerate(batch.names)}
    pattern = np.array([codes.get(str(item), -1) for item in query.pattern], np.int32)
    reach = 0 if query.max_gap is None else query.max_gap + 1
    held = np.zeros(len(batch.lengths), np.bool_)
    mark_holders(batch.codes, batch.lengths, pattern, reach, np.zeros_like(pattern), held)
    sessions = Spans.end_to_end(batch.names, batch.codes, batch.lengths)
    return Results(list, lambda at: map(list, sessions.spell(at)), np.flatnonzero(held))


def closed_flags(found: Found, effort: Effort) -> Flags:
    """False for each pattern that lies inside a longer one with the very same sessions."""
    _, items, starts, lengths = found.spans
    order = np.lexsort((-lengths, found.supports, found.signatures))
    signatures, supports = found.signatures[order], found.supports[order]
    opens = np.ones(len(order), np.bool_)
    opens[1:] = (signatures[1:] != signatures[:-1]) | (supports[1:] != supports[:-1])
    closed = np.zeros(len(order), np.bool_)
    kept, done, count = np.zeros_like(order), 0, 0
    while done < len(order):
        done, count = mark_closed(items, starts, lengths, order, opens, closed, kept, done, count)
        effort.report(done / len(order), len(order))
    return closed


@lean_kernel
def mark_closed(
    items: Ints,
    starts: Longs,
    lengths: Ints,
    order: Longs,
    opens: Flags,
    closed: Flags,
    kept: Longs,
    done: int,
    count: int,
) -> tuple[int, int]:
    """Go on through the groups, longest first. `kept[:count]` are this group's closed ones."""
    comparisons = 0
    while done < len(order) and comparisons < SLICE_COMPARISONS:
        index, count = order[done], 0 if opens[done] else count
        pattern = items[starts[index] : starts[index] + lengths[index]]
        closed[index] = True
        for other in kept[:count]:
            if lengths[other] == len(pattern) or not closed[index]:
                break
            closed[index] = not holds(
                items[starts[other] : starts[other] + lengths[other]], pattern
            )
            comparisons += 1
        kept[count] = index
        count += closed[index]
        done += 1
    return done, count


@lean_kernel
def mark_holders(
    codes: Ints, lengths: Ints, pattern: Ints, reach: int, ends: Ints, held: Flags
) -> None:
    start = 0
    for session, length in enumerate(lengths):
        items = codes[start : start + length]
        if holds(items, pattern):
            held[session] = not reach or holds_within(items, pattern, reach, ends)
        start += length


@lean_kernel
def holds(items: Ints, pattern: Ints) -> bool:
    matched = 0
    for item in items:
        matched += item == pattern[matched]
        if matched == len(pattern):
            return True
    return False


@lean_kernel
def holds_within(items: Ints, pattern: Ints, reach: int, ends: Ints) -> bool:
    """`ends[n]` is the latest position at which the pattern's first n + 1 items have ended."""
    ends[:] = -reach - 1
    for position, item in enumerate(items):
        for place in range(len(pattern) - 1, -1, -1):
            if item == pattern[place] and (place == 0 or position - ends[place - 1] <= reach):
                ends[place] = position
    return ends[-1] >= 0
