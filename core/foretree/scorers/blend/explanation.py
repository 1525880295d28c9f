"""Why an item got its score: what each kind of evidence added, and which sessions voted for it."""

from collections.abc import Iterator
from heapq import nlargest
from itertools import starmap, takewhile
from math import comb
from operator import eq, itemgetter

import numpy as np

from foretree.kernels.jit import Floats, Ints, Singles
from foretree.scorers.blend import table
from foretree.scorers.blend.census import count_sessions
from foretree.scorers.blend.features import BIAS, IS_LAST
from foretree.scorers.blend.network import forward
from foretree.scorers.blend.ranking import examine, outcome_of, score
from foretree.scorers.blend.voting import TRAIL_LENGTH, vote
from foretree.scorers.scorer import Evidence
from foretree.store.store import Store
from foretree.store.tree import forest_of, gather

EVIDENCE = {
    "after the last item": [table.NEXT],
    "after the last few items": [table.AFTER_TWO, table.AFTER_MORE, table.IN_CONTEXT],
    "near the last item": [table.LATER, table.EARLIER],
    "in similar sessions": [table.NEARBY, table.TOGETHER, table.RELATED],
    "earlier in the query": list(range(IS_LAST, BIAS)),
}
"""Each kind's columns of the features."""
BASELINE = "baseline"
"""The score with none of that evidence. Off the shortlist, it is the whole of a tiny score."""
SESSIONS_SHOWN = 3


def explain(store: Store, weights: Singles, query: Ints, items: Ints) -> list[Evidence]:
    if not len(items):
        return []
    votes, chosen, features = examine(store.forest, query)
    scores = dict(zip(votes.items.tolist(), score(weights, chosen, features).tolist(), strict=True))
    behind, explanations = _sessions_behind(store, query, items), []
    for item in items.tolist():
        amounts = dict.fromkeys(EVIDENCE, 0.0)
        if (place := outcome_of(chosen, item)) < len(chosen.items):
            added = _shapley_values(_partial_scores(weights, features, place))
            amounts.update(zip(EVIDENCE, added, strict=True))
        amounts[BASELINE] = scores[item] - sum(amounts.values())
        explanations.append(Evidence(amounts, behind[item]))
    return explanations


def _partial_scores(weights: Singles, features: Singles, place: int) -> Floats:
    """A row's score with each subset of its evidence, numbered in bits, while its rivals stay."""
    variants = np.tile(features[place], (1 << len(EVIDENCE), 1))
    for bit, columns in enumerate(EVIDENCE.values()):
        variants[np.ix_(np.arange(len(variants)) >> bit & 1 == 0, columns)] = 0
    rivals = np.delete(features, place, axis=0)
    odds, _ = forward(weights, np.concatenate([variants, rivals]))
    return odds[: len(variants)] / (odds[: len(variants)] + odds[len(variants) :].sum())


def _shapley_values(scores: Floats) -> Iterator[float]:
    """What each kind adds, on average over every order in which the kinds could be added."""
    kinds = len(EVIDENCE)
    for bit in range(kinds):
        yield sum(
            float(scores[subset | 1 << bit] - scores[subset])
            / (kinds * comb(kinds - 1, subset.bit_count()))
            for subset in range(len(scores))
            if not subset >> bit & 1
        )


def _sessions_behind(store: Store, query: Ints, items: Ints) -> dict[int, list[Ints]]:
    """For each item, the voters that hold it. Those that went on from the query to it lead."""
    trail = query[-TRAIL_LENGTH:].tolist()
    voters: dict[int, list[tuple[int, int, Ints]]] = {item: [] for item in items.tolist()}
    for session in _voters(store, query):
        held = session.tolist()
        shared, matches = len(set(held).intersection(trail)), dict.fromkeys(held, 0)
        for position in (np.flatnonzero(session[:-1] == trail[-1]) + 1).tolist():
            matches[held[position]] = max(matches[held[position]], _match(held, position, trail))
        for item in matches.keys() & voters.keys():
            voters[item].append((matches[item], shared, session))
    return {
        item: [each[2] for each in nlargest(SESSIONS_SHOWN, found, key=itemgetter(0, 1))]
        for item, found in voters.items()
    }


def _voters(store: Store, query: Ints) -> Iterator[Ints]:
    """The sessions that vote on a query, each shard's newest first."""
    sessions = count_sessions(store.forest)
    for shard in store.voters():
        numbers = vote(forest_of([shard.tree]), query, sessions).voters
        for number in np.unique(numbers)[::-1].tolist():
            yield gather(shard.tree, number, number + 1)


def _match(session: list[int], end: int, trail: list[int]) -> int:
    """How many of the items before `end` are the query's last ones."""
    pairs = zip(reversed(session[max(0, end - len(trail)) : end]), reversed(trail), strict=False)
    return sum(takewhile(bool, starmap(eq, pairs)))
