"""A query's constraints in the form that kernels read, and the automaton's steps."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foretree.kernels.jit import Longs, lean_kernel
from foretree.mining.expression import Expression
from foretree.mining.queries import PatternQuery

UNBOUNDED = 1 << 40


class Goal(NamedTuple):
    min_support: int
    min_length: int
    max_length: int
    max_tied_length: int
    """The greatest length of a pattern that has just `min_support`."""
    reach: int
    """How many cells ahead the next item may lie."""
    closed: bool
    skip_unclosed: bool
    """Whether a pattern with one more item always meets the constraints too."""
    required: int
    """One bit for each item that a pattern must contain."""
    final: int
    follow: Longs
    terms: Longs
    """The terms of the expression that each item matches."""
    bits: Longs
    """Each item's bit in `required`, or 0."""


def goal_of(query: PatternQuery, min_support: int, names: Sequence[str]) -> Goal:
    """Items are positions in `names`. One more, the hole, stands for all others in a gap."""
    expression = Expression(".+" if query.regex is None else query.regex)
    masks = [expression.final] * len(names) if query.regex is None else expression.masks(names)
    bits = {name: 1 << n for n, name in enumerate(set(map(str, query.contains)))}
    grows_freely = (query.max_length, query.max_gap, query.regex) == (None, None, None)
    return Goal(
        min_support=min_support,
        min_length=query.min_length,
        max_length=query.max_length or UNBOUNDED - 1,
        max_tied_length=UNBOUNDED,
        reach=UNBOUNDED if query.max_gap is None else query.max_gap + 1,
        closed=query.closed,
        skip_unclosed=query.closed and grows_freely,
        required=sum(bits.values()),
        final=expression.final,
        follow=np.array(expression.follow, np.int64),
        terms=np.array([*masks, 0], np.int64),
        bits=np.array([*(bits.get(name, 0) for name in names), 0], np.int64),
    )


@lean_kernel
def successors(follow: Longs, state: int) -> int:
    """The terms that may come next."""
    terms = 0
    for bit in range(len(follow)):
        if state >> bit & 1:
            terms |= follow[bit]
    return terms


@lean_kernel
def items_needed(follow: Longs, final: int, state: int, usable: int, missing: int) -> int:
    """At least how many more items make a match, by `usable` terms and with the `missing` ones."""
    steps, reached = 0, state
    while not state & final:
        if not state:
            return UNBOUNDED
        state = successors(follow, state) & usable & ~reached
        reached |= state
        steps += 1
    lacking = 0
    while missing:
        missing &= missing - 1
        lacking += 1
    return max(steps, lacking)
