"""Re-orders the candidates of a category or search page for one visitor. None is left out.

The scorer gives a chance to only a few of a page's candidates. The rest are told apart by how often
they are seen with the trail's items, the likely next ones and the visitor's favourites, and then by
how popular they are.
"""

from collections.abc import Iterable
from itertools import chain, islice, repeat
from typing import Any, NamedTuple, TypeVar

import numpy as np

from foretree.answering.event_time import newest_time
from foretree.answering.local import LocalShards
from foretree.answering.requests import Answer, Request
from foretree.answering.selection import filters_for, predictions_of
from foretree.answering.shards import Shards
from foretree.answering.shelves.co_views import (
    CO_VIEWS,
    EVENTS,
    INTEREST,
    LISTED,
    UNAVAILABLE,
    UNIT,
    AskPageCounts,
    count_page,
)
from foretree.answering.shelves.interests import Interests
from foretree.kernels.jit import Floats, Hashes, Longs, kernel
from foretree.limits import MAX_SESSION_LENGTH
from foretree.records import item_name
from foretree.scorers.filters import seen_by_enough
from foretree.scorers.queries import Codec

PRIORS = np.arange(1, MAX_SESSION_LENGTH + 1) ** -0.1
"""What each place in the given order multiplies a score by."""
LIKELY_ITEMS = 32
"""How many items the scorer is asked for."""
LIKELY_ANCHORS, FAVOURITES = 12, 4
TRAIL_WORTHS = [0.1 / (1 + 0.3 * step) for step in range(6)]
"""Of the trail's last items as anchors, the latest first. A likely item is worth its chance."""
CO_VIEW_WEIGHT, POPULARITY_WEIGHT, TREND_SHARE = 0.05, 0.0005, 0.3
OWN_CHANCE = 1e-3
"""Added for an item in the visitor's history."""
IN_TRAIL = -1.0
"""In place of a chance. Somebody who is back on the list has seen it, and is looking for others."""
FLOOR = 1e-9

Key = TypeVar("Key", int, str)


class _Evidence(NamedTuple):
    counts: Longs
    witnesses: Hashes
    """Each process's."""
    chances: Floats
    is_informed: bool


def rank(shards: Shards, request: Request) -> Answer:
    """With nothing to go on about this visitor, the given order stands."""
    given: Any = request.candidates or ()
    names = list(dict.fromkeys(given if set(map(type, given)) == {str} else map(item_name, given)))
    interests = Interests.of(shards, request.visitor)
    favourites = interests.favourites(FAVOURITES, TRAIL_WORTHS[0]) if interests else {}
    asked = Request(None, query := request.items or [], LIKELY_ITEMS, exclude_seen=True)
    if isinstance(shards, LocalShards):
        evidence = _evidence_by_id(shards, asked, names, favourites)
    else:
        evidence = _evidence_by_name(shards, asked, names, favourites)
    scores = _scores(*evidence, interests.habits(names))
    order = (-scores).argsort(kind="stable")
    ranked = predictions_of([names[place] for place in order.tolist()], scores[order].tolist())
    return Answer(ranked, "model" if evidence.is_informed and names else "none", query)


def _evidence_by_name(
    shards: Shards, asked: Request, names: list[str], favourites: dict[str, float]
) -> _Evidence:
    likely, trail = dict(shards.predict([asked])[0]), list(map(item_name, asked.items or ()))
    chances, anchors = _chances_and_anchors(names, trail, likely, favourites.items())
    now = newest_time(shards)
    replies = shards.gather(AskPageCounts(names, anchors, shards.count, shards.min_visitors, now))
    counts, witnesses = (
        np.sum([each.counts for each in replies], axis=0),
        [each.witnesses for each in replies],
    )
    return _Evidence(counts, np.array(witnesses), chances, bool(likely or favourites))


def _evidence_by_id(
    shards: LocalShards, asked: Request, names: list[str], favourites: dict[str, float]
) -> _Evidence:
    """The same with every shard at hand. It saves looking the likely items' names up, and back."""
    store = shards.store
    with store.reading:
        codec = Codec(store.vocabulary)
        trail, page = codec.query(asked.items or []), codec.id_list(names)
        filters = filters_for(shards, codec, asked)
        likely = dict(zip(*shards.scorer.rank_one(store, trail, filters, asked.k)))
        own = zip(codec.id_list(favourites), favourites.values())
        chances, anchors = _chances_and_anchors(page, trail, likely, own)
        numbers = shards.count, shards.min_visitors, newest_time(shards)
        found = count_page(shards, [*page, *anchors], anchors.values(), *numbers)
    return _Evidence(found.counts, found.witnesses[None], chances, bool(likely or favourites))


def _chances_and_anchors(
    page: list[Key],
    trail: list[Key],
    likely: dict[Key, float],
    favourites: Iterable[tuple[Key, float]],
) -> tuple[Floats, dict[Key, float]]:
    seen = dict.fromkeys(reversed(trail), IN_TRAIL)
    chances = np.fromiter(map((likely | seen).get, page, repeat(0.0)), np.float64, len(page))
    anchors = chain(islice(likely.items(), LIKELY_ANCHORS), favourites, zip(seen, TRAIL_WORTHS))
    return chances, dict(anchors)


@kernel
def _scores(
    counts: Longs, witnesses: Hashes, chances: Floats, is_informed: bool, habits: Floats
) -> Floats:
    scores, is_public = np.empty(len(chances)), seen_by_enough(witnesses)
    for place, chance in enumerate(chances):
        is_own, evidence = habits[place] > 1, 0.0
        if is_public[place] or is_own or counts[LISTED, place]:
            evidence = POPULARITY_WEIGHT * (
                counts[EVENTS, place] / max(counts[EVENTS, -1], 1)
                + counts[INTEREST, place] / max(counts[INTEREST, -1], 1) * TREND_SHARE
            )
            if chance != IN_TRAIL:
                co_views = counts[CO_VIEWS, place] / UNIT
                evidence += chance + CO_VIEW_WEIGHT * co_views + OWN_CHANCE * is_own
        score = (evidence + FLOOR) * habits[place] if is_informed else 1.0
        scores[place] = 0 if counts[UNAVAILABLE, place] else score * PRIORS[place]
    return scores
