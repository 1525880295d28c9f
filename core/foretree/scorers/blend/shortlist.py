"""A rough score for every item that has votes, and the few that deserve a closer look."""

from typing import Any

import numpy as np

from foretree.kernels.jit import Ints, Rows, lean_kernel
from foretree.scorers.blend.cache import Cache, shares_at
from foretree.scorers.blend.categories import (
    NO_CATEGORY,
    Categories,
    category_of,
    find_best_sellers,
)
from foretree.scorers.blend.features import KINDS, QUERY, SHORTLIST, VOTE, Votes
from foretree.scorers.blend.simd import add_up, load, multiply
from foretree.scorers.blend.summaries import NEXT, WHOLE
from foretree.scorers.blend.table import FIRST_ROW, best_rows, row_of
from foretree.scorers.blend.votes import add_neighbours, add_related, add_transitions, enter_trail
from foretree.scorers.blend.workspace import TRAIL_LENGTH

OTHER_WORTH = {"related": 4.0, "next_lately": 0.5, "after_three": 0.5, "after_four": 0.5}
WORTH = np.array([OTHER_WORTH.get(kind, 1) for kind in Votes._fields], np.float32)
"""Of a share of each vote. `related` stands alone, where the other votes echo one another."""
HEAD_STARTS = (2 * 0.75 ** np.arange(TRAIL_LENGTH)).astype(np.float32)
"""Added to the rough scores of the query's own items, which are likely even with no votes."""
BEST_SELLER_WORTH, CATEGORY_GAIN = np.float32(0.4), np.float32(2)

SEEDS = 12
PLENTY = 150
"""With this many transitions, a second hop is not worth its time."""


@lean_kernel
def first_hop(cache: Cache, work: Any, cursors: Rows, query: Ints) -> None:
    """Gather the anchors' votes, and pick the seeds: the best candidates not in the query."""
    enter_trail(work, query)
    add_transitions(cache, work, cursors)
    add_neighbours(cache, work, cursors)
    table, worth = work.table, multiply(load(WORTH, 0, KINDS), load(work.scales, 0, KINDS))
    for row in range(FIRST_ROW, table.end):
        table.rough[row] = add_up(multiply(worth, load(table.votes, row * KINDS, KINDS)))
    for place in range(work.own):
        table.rough[FIRST_ROW + place] += HEAD_STARTS[place]
    work.seed_count = 0
    if work.example.query[QUERY.transitions] < PLENTY:
        work.seed_count = best_rows(table, FIRST_ROW + work.own, SEEDS, work.seeds)
        for place in range(work.seed_count):
            work.seed_weights[place] = np.sqrt(table.rough[work.seeds[place]])
            work.seeds[place] = table.items[work.seeds[place]]


@lean_kernel
def second_hop(cache: Cache, work: Any, cursors: Rows) -> None:
    if work.seed_count:
        table, voted = work.table, work.table.end
        add_related(cache, work, cursors)
        worth = WORTH[VOTE.related] * work.scales[VOTE.related]
        for row in range(voted, table.end):
            table.rough[row] = 0
        for row in range(FIRST_ROW, table.end):
            table.rough[row] += worth * table.votes[row, VOTE.related]


@lean_kernel
def draw_up_shortlist(cache: Cache, work: Any, categories: Categories) -> None:
    """The shortlist is in the table's order, so the query's last item leads."""
    table, example = work.table, work.example
    category = category_of(categories, work.trail[0])
    if category != NO_CATEGORY:
        _add_category(cache, work, categories, category)
    example.size, example.own = best_rows(table, FIRST_ROW, SHORTLIST, work.rows), 0
    for place in range(example.size):
        work.chosen[place] = table.items[np.uint32(work.rows[place])]
        example.own += work.rows[place] < FIRST_ROW + work.own


@lean_kernel
def _add_category(cache: Cache, work: Any, categories: Categories, category: int) -> None:
    table, voted = work.table, work.table.end
    for row in range(FIRST_ROW + work.own, voted):
        table.rough[row] *= (
            CATEGORY_GAIN if category_of(categories, table.items[row]) == category else 1
        )
    start = find_best_sellers(cache, work, categories, category)
    work.example.query[QUERY.category_sessions] = cache.headers[start].windows
    for share in shares_at(cache, start):
        row = row_of(table, share.item)
        earlier = table.rough[row] if row < voted else 0
        table.rough[row] = earlier + BEST_SELLER_WORTH * np.sqrt((1 + share.votes[NEXT]) / WHOLE)
