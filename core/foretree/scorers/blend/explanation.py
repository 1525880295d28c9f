"""Why an item got its score: what each kind of evidence added, and which sessions voted for it."""

from collections.abc import Iterator
from heapq import nlargest
from itertools import starmap, takewhile
from math import comb
from operator import eq, itemgetter
from typing import Any

import numpy as np

from foretree.kernels.jit import Floats, Ints, Singles
from foretree.scorers.blend.features import QUERY, TRAIT, VOTE
from foretree.scorers.blend.network import forward
from foretree.scorers.blend.ranking import describe_one
from foretree.scorers.blend.runner import Context, Runner
from foretree.scorers.blend.table import FIRST_ROW
from foretree.scorers.blend.windows import SESSION, SHARD, read_windows
from foretree.scorers.blend.workspace import TRAIL_LENGTH
from foretree.scorers.scorer import Evidence
from foretree.store.cells import ITEM_MASK
from foretree.store.store import Store
from foretree.store.tree import gather

HISTORY, CATEGORY = "earlier in the query", "in a category of the query"
EVIDENCE = {
    "after the last item": [VOTE.next, VOTE.next_lately],
    "after the last few items": [VOTE.after_two, VOTE.after_three, VOTE.after_four],
    "near the last item": [VOTE.later, VOTE.earlier, VOTE.together],
    "in similar sessions": list(VOTE[VOTE.next_of_others :]),
    HISTORY: [],
    CATEGORY: [TRAIT.in_last_category, TRAIT.category_in_query, TRAIT.category_votes],
}
"""Each kind's columns of the candidates' features. `HISTORY` has all the columns of its own."""
BASELINE = "baseline"
"""The score with none of that evidence. Off the shortlist, it is the whole of a tiny score."""
SESSIONS_SHOWN = 3


def explain(
    runner: Runner, store: Store, weights: Singles, query: Ints, items: Ints, scores: Floats
) -> list[Evidence]:
    while True:
        with runner.context(store) as context:
            if describe_one(*context, 0, query):
                behind = _sessions_behind(_sessions_read(store, context), query, items)
                return [
                    Evidence(_amounts(weights, context.space[0], item, score), behind[item])
                    for item, score in zip(items.tolist(), scores.tolist(), strict=True)
                ]


def _amounts(weights: Singles, work: Any, item: int, score: float) -> dict[str, float]:
    has_category = work["example"]["query"][QUERY.category_sessions]
    kinds = [kind for kind in EVIDENCE if kind != CATEGORY or has_category]
    amounts, shortlist = (
        dict.fromkeys(kinds, 0.0),
        work["chosen"][: work["example"]["size"]].tolist(),
    )
    if item in shortlist:
        partial = _partial_scores(weights, work, shortlist.index(item), kinds)
        amounts.update(zip(kinds, _shapley_values(partial, len(kinds)), strict=True))
    amounts[BASELINE] = score - sum(amounts.values())
    return amounts


def _partial_scores(weights: Singles, work: Any, place: int, kinds: list[str]) -> Floats:
    """A row's score with each subset of its evidence, numbered in bits, while its rivals stay."""
    scores = np.empty(1 << len(kinds))
    for subset in range(len(scores)):
        example = work["example"].copy()
        for bit, kind in enumerate(kinds):
            if not subset >> bit & 1:
                example["candidates"][place, EVIDENCE[kind]] = 0
                example["history"][place] *= kind != HISTORY
        forward(weights, example, work)
        scores[subset] = work["chances"][place]
    return scores


def _shapley_values(scores: Floats, kinds: int) -> Iterator[float]:
    """What each kind adds, on average over every order in which the kinds could be added."""
    for bit in range(kinds):
        yield sum(
            float(scores[subset | 1 << bit] - scores[subset])
            / (kinds * comb(kinds - 1, subset.bit_count()))
            for subset in range(len(scores))
            if not subset >> bit & 1
        )


def _sessions_behind(read: Iterator[Ints], query: Ints, items: Ints) -> dict[int, list[Ints]]:
    """For each item, the sessions that hold it. Those that went on from the query to it lead."""
    trail = query[-TRAIL_LENGTH:].tolist()
    holders: dict[int, list[tuple[int, int, Ints]]] = {item: [] for item in items.tolist()}
    for session in read:
        held = session.tolist()
        shared, matches = len(set(held).intersection(trail)), dict.fromkeys(held, 0)
        for position in (np.flatnonzero(session[:-1] == trail[-1]) + 1).tolist():
            matches[held[position]] = max(matches[held[position]], _match(held, position, trail))
        for item in matches.keys() & holders.keys():
            holders[item].append((matches[item], shared, session))
    return {
        item: [each[2] for each in nlargest(SESSIONS_SHOWN, found, key=itemgetter(0, 1))]
        for item, found in holders.items()
    }


def _sessions_read(store: Store, context: Context) -> Iterator[Ints]:
    """The sessions behind the summaries of the query's anchors, the newest first for each."""
    work, shards = context.space[0], store.active_shards()
    last, *_ = anchors = work["table"]["items"][FIRST_ROW:][: work["anchors"]].tolist()
    read: list[tuple[int, int]] = []
    for item, windows in [(last, work["transitions"]), *((each, work["wide"]) for each in anchors)]:
        count = read_windows(context.cache.trees, context.cursors, item, windows)
        read += map(tuple, windows[:count, [SHARD, SESSION]].tolist())
    for shard, number in dict.fromkeys(read):
        yield gather(shards[shard].tree, number, number + 1) & ITEM_MASK


def _match(session: list[int], end: int, trail: list[int]) -> int:
    """How many of the items before `end` are the query's last ones."""
    pairs = zip(reversed(session[max(0, end - len(trail)) : end]), reversed(trail), strict=False)
    return sum(takewhile(bool, starmap(eq, pairs)))
