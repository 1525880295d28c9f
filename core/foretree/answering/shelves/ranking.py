"""Re-orders the candidates of a category or search page for one visitor. None is left out.

The scorer has evidence for only a few of a page's candidates. The rest are told apart by what they
are seen with, and then by how popular they are.
"""

from itertools import repeat

import numpy as np

from foretree.answering.counts import newest_time
from foretree.answering.item_stats import item_stats
from foretree.answering.requests import Answer, Request, item_names
from foretree.answering.selection import predictions_of
from foretree.answering.shards import Shards
from foretree.answering.shelves.co_purchases import co_purchases
from foretree.answering.shelves.interests import Interests
from foretree.kernels.jit import Floats
from foretree.limits import MAX_K
from foretree.records import Item, item_name
from foretree.scorers.queries import Codec

POSITION_POWER = 0.1
"""The candidate in place `n` of the given order starts from 1 / n to this power."""
LAST_ITEMS, LIKELY_ITEMS, FAVOURITES = 4, 8, 4
"""How many of the trail's items, the likely next ones and the visitor's own vouch for others."""
SESSIONS = 25
"""Read for each of those. More gave no better order, and took most of the time."""
TIE_WEIGHT, POPULARITY_WEIGHT, TREND_SHARE = 1e-3, 1e-3, 0.3
FLOOR = 1e-8


def rank(shards: Shards, request: Request) -> Answer:
    """With nothing to go on about this visitor, the given order stands."""
    names = list(dict.fromkeys(item_names(request.candidates or ())))
    query, interests = request.items or [], Interests.of(shards, request.visitor)
    evidence = _evidence(shards, names, query, interests) if names else None
    scores = np.arange(1, len(names) + 1) ** -POSITION_POWER
    if evidence is not None:
        scores *= (evidence + FLOOR) * interests.habits(names)
    with shards.store.reading:
        ids = Codec(shards.store.vocabulary).ids(names)
        unavailable = shards.catalogue.by_id.unavailable
        scores[unavailable.take(ids, mode="clip") & (ids < len(unavailable))] = 0
    order = np.argsort(-scores, kind="stable")
    ranked = predictions_of(map(names.__getitem__, order.tolist()), scores[order].tolist())
    return Answer(ranked, "none" if evidence is None else "model", query)


def _evidence(
    shards: Shards, names: list[str], query: list[Item], interests: Interests
) -> Floats | None:
    chosen, likely = shards.predict(
        [
            Request(items=query, k=min(len(names), MAX_K), only=[*names], exclude_seen=True),
            Request(items=query, k=LIKELY_ITEMS, exclude_seen=True),
        ]
    )
    if not (chosen or likely or interests):
        return None
    trail = list(dict.fromkeys(map(item_name, reversed(query))))
    vouching = dict.fromkeys((item for item, _ in likely), 0.5)
    vouching |= interests.favourites(FAVOURITES) | dict.fromkeys(trail[:LAST_ITEMS], 1.0)
    now = newest_time(shards)
    ever, lately = item_stats(shards, names), item_stats(shards, names, now)
    is_own = interests.among(names) > 0
    may_show = ever.is_public | is_own
    # A rare item must not set the scale, or the other candidates' scores would tell of it.
    ties = co_purchases(shards, vouching, now, names, SESSIONS)[1] * may_show
    ties /= ties.max() or 1
    ties[is_own] = 1
    # Somebody who is back on the list has seen these, and is looking for others.
    ties[np.fromiter(map(set(trail).__contains__, names), np.bool_, len(names))] = 0
    chances = np.fromiter(map(dict(chosen).get, names, repeat(0.0)), np.float64, len(names))
    popularity = ever.counts / max(ever.total, 1)
    popularity += lately.counts * (TREND_SHARE / max(lately.total, 1))
    evidence = chances + TIE_WEIGHT * ties + POPULARITY_WEIGHT * popularity
    return evidence * may_show
