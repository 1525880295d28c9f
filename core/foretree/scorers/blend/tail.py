"""The candidates that missed the shortlist. They are sought only if it cannot fill an answer."""

from typing import Any

import numpy as np

from foretree.kernels.jit import Flags, Rows, inlined, lean_kernel
from foretree.scorers.blend.cache import Cache, find_summaries, shares_at, visits_at
from foretree.scorers.blend.categories import NO_CATEGORY, Categories, category_of, find_members
from foretree.scorers.blend.summaries import ALL_NEIGHBOURS, LATER, TOGETHER, TRANSITIONS, WHOLE
from foretree.scorers.blend.table import FIRST_ROW, row_of
from foretree.scorers.blend.votes import anchors_of
from foretree.scorers.filters import is_in_scope

MEMBER_WORTH = 1e-6
"""Of being in the last item's category, which is all that is known of a new product."""


@lean_kernel
def add_tail(
    cache: Cache, work: Any, cursors: Rows, categories: Categories, in_scope: Flags
) -> int:
    """Extend `work.items` and `work.scores` past the shortlist, and return their new length.

    The tail ranks below the shortlist, and together gets less than "none of these". Items
    that are not `in_scope` may be left out, which saves most of the work and changes no score.
    """
    table, size = work.table, work.example.size
    count, total, ceiling = size, 0.0, 1.0
    for row in range(FIRST_ROW, table.end):
        total += table.rough[row]
    total += _add_all_votes(cache, work, cursors, categories, in_scope)
    for row in work.rows[:size]:
        table.rough[row] = 0
    for row in range(FIRST_ROW, table.end):
        work.items[count], work.scores[count] = table.items[row], table.rough[row]
        count += table.rough[row] > 0
    for chance in work.chances[: size + 1]:
        ceiling = min(ceiling, chance)
    for place in range(size, count):
        work.scores[place] *= ceiling / (2 * total)
    return count


@lean_kernel
def _add_all_votes(
    cache: Cache, work: Any, cursors: Rows, categories: Categories, in_scope: Flags
) -> float:
    """Returns their sum."""
    table, total = work.table, 0.0
    find_summaries(cache, work, cursors, work.trail[:1], TRANSITIONS)
    visits = visits_at(cache, work.starts[0])
    find_summaries(cache, work, cursors, anchors_of(work), ALL_NEIGHBOURS)
    for anchor in range(work.anchors):
        weight = work.anchor_weights[anchor] / WHOLE
        for share in shares_at(cache, work.starts[anchor]):
            amount = weight * (1 + share.votes[LATER] + share.votes[TOGETHER])
            total += _add(table, in_scope, share.item, amount)
    for visit in visits:
        total += _add(table, in_scope, visit.follower, 1 / (len(visits) + 1))
    category = category_of(categories, work.trail[0])
    if category != NO_CATEGORY:
        for member in shares_at(cache, find_members(cache, work, categories, category)):
            total += _add(table, in_scope, member.item, MEMBER_WORTH)
    return total


@inlined
def _add(table: Any, in_scope: Flags, item: int, amount: float) -> float:
    if is_in_scope(in_scope, item):
        end = table.end
        row = row_of(table, item)
        table.rough[row] = (table.rough[row] if row < end else 0) + np.float32(amount)
    return amount
