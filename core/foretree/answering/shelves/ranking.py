"""Re-orders the candidates of a category or search page for one visitor. None is left out.

The scorer gives a chance to only a few of a page's candidates. The rest are told apart by how often
they are seen with the trail's items, the likely next ones and the visitor's favourites, and then by
how popular they are.
"""

from typing import TypeVar

import numpy as np

from foretree.answering.event_time import newest_time
from foretree.answering.local import LocalShards
from foretree.answering.requests import Answer, Request, Source, item_names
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
from foretree.answering.shelves.positions import ABSENT, hash_table, position_of
from foretree.kernels.jit import Direct, Floats, Hashes, Ints, Longs, kernel
from foretree.limits import MAX_SESSION_LENGTH
from foretree.records import Item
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
FLOOR = 1e-9

NO_HABITS = np.zeros(0)

Key = TypeVar("Key")
"""An item by its id or by its name."""


def rank(shards: Shards, request: Request) -> Answer:
    """With nothing to go on about this visitor, the given order stands."""
    interests = Interests.of(shards, request.visitor)
    asked = Request(None, request.items or [], LIKELY_ITEMS, exclude_seen=True)
    if isinstance(shards, LocalShards):
        return _rank_by_id(shards, asked, request.candidates or [], interests)
    return _rank_by_name(shards, asked, request.candidates or [], interests)


def _rank_by_name(
    shards: Shards, asked: Request, candidates: list[Item], interests: Interests
) -> Answer:
    page, trail = list(dict.fromkeys(item_names(candidates))), item_names(asked.items or ())
    predictions, favourites = dict(shards.predict([asked])[0]), _favourites(interests)
    likely, chances = [*predictions], [*predictions.values()]
    anchors = _anchors(trail, likely, chances, [*favourites], [*favourites.values()])
    now = newest_time(shards)
    replies = shards.gather(AskPageCounts(page, *anchors, shards.count, shards.min_visitors, now))
    counts = np.sum([each.counts for each in replies], axis=0)
    witnesses = np.array([each.witnesses for each in replies])
    with shards.store.reading:
        codec = Codec(shards.store.vocabulary)
        ids = codec.ids(page), codec.id_list(trail), codec.id_list(likely)
        return _answer(codec, asked, counts, witnesses, *ids, chances, interests)


def _rank_by_id(
    shards: LocalShards, asked: Request, candidates: list[Item], interests: Interests
) -> Answer:
    """The same with every shard at hand, which spares turning ids into names and back."""
    store, favourites = shards.store, _favourites(interests)
    with store.reading:
        codec = Codec(store.vocabulary)
        trail, distinct = codec.query(asked.items or []), dict.fromkeys(codec.id_list(candidates))
        page = np.fromiter(distinct, np.int32, len(distinct))
        likely, chances = shards.scorer.rank_one(
            store, trail, shards.filters(codec, asked), asked.k
        )
        anchors = _anchors(
            trail, likely, chances, codec.id_list(favourites), [*favourites.values()]
        )
        counts, witnesses = count_page(
            shards, page, *anchors, shards.count, shards.min_visitors, newest_time(shards)
        )
        return _answer(
            codec, asked, counts, witnesses[None], page, trail, likely, chances, interests
        )


def _favourites(interests: Interests) -> dict[str, float]:
    return interests.favourites(FAVOURITES, TRAIL_WORTHS[0]) if interests else {}


def _anchors(
    trail: list[Key], likely: list[Key], chances: list[float], own: list[Key], worths: list[float]
) -> tuple[list[Key], list[float]]:
    """The items whose sessions are read, and what each is worth."""
    latest = [*dict.fromkeys(reversed(trail))][: len(TRAIL_WORTHS)]
    return (
        latest + likely[:LIKELY_ANCHORS] + own,
        TRAIL_WORTHS[: len(latest)] + chances[:LIKELY_ANCHORS] + worths,
    )


def _answer(
    codec: Codec,
    asked: Request,
    counts: Longs,
    witnesses: Hashes,
    page: Ints,
    trail: list[int],
    likely: list[int],
    chances: list[float],
    interests: Interests,
) -> Answer:
    habits = interests.habits(codec.names(page.tolist())) if interests else NO_HABITS
    known = np.array(likely + trail, np.int32), np.array(chances, np.float64)
    ids, scores = ORDER.call(counts, witnesses, page, *known, habits)
    source: Source = "model" if len(page) and (likely or interests) else "none"
    return Answer(codec.named(ids.tolist(), scores.tolist()), source, asked.items or [])


@kernel
def _order(
    counts: Longs, witnesses: Hashes, page: Ints, known: Ints, chances: Floats, habits: Floats
) -> tuple[Ints, Floats]:
    """`known` has a likely item for each of the `chances`, and then the trail."""
    scores, is_public = np.empty(len(page)), seen_by_enough(witnesses)
    slots = hash_table(known, 8 * len(known))
    for place, item in enumerate(page):
        habit = habits[place] if len(habits) else 1.0
        is_own, row, evidence = habit > 1, position_of(slots, known, item), FLOOR
        if is_public[place] or is_own or counts[LISTED, place]:
            evidence += POPULARITY_WEIGHT * (
                counts[EVENTS, place] / max(counts[EVENTS, -1], 1)
                + counts[INTEREST, place] / max(counts[INTEREST, -1], 1) * TREND_SHARE
            )
            # Somebody who is back on the list has seen the trail, and is looking for others.
            if row < len(chances):
                evidence += 0 if row == ABSENT else chances[row]
                evidence += CO_VIEW_WEIGHT * counts[CO_VIEWS, place] / UNIT + OWN_CHANCE * is_own
        score = evidence * habit if len(chances) or len(habits) else 1.0
        scores[place] = 0 if counts[UNAVAILABLE, place] else score * PRIORS[place]
    order = np.argsort(-scores, kind="mergesort")
    return page[order], scores[order]


ORDER = Direct(_order)
