"""Where a shelf's candidates come from. Each source gives its best under a request's filters."""

from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

import numpy as np
from msgspec.structs import replace

from foretree.answering.event_time import newest_time
from foretree.answering.item_stats import ItemStats, item_stats
from foretree.answering.popular import popular
from foretree.answering.requests import Shelf
from foretree.answering.scope import ScopedRequest
from foretree.answering.selection import best_of, places_of_best
from foretree.answering.shards import Shards
from foretree.answering.shelves.co_purchases import Confidences, co_purchases
from foretree.answering.shelves.interests import Interests
from foretree.answering.shelves.repeats import repeat_rates
from foretree.catalogue.where import Condition, in_category
from foretree.kernels.jit import Floats, Longs
from foretree.records import Item, Prediction

Finder = Callable[[ScopedRequest], list[Prediction]]
Value = TypeVar("Value")

AFTER_TRAIL = "after this trail"
TOGETHER = "bought or seen together"
EARLIER_VISITS = "the visitor's earlier sessions"
SAME_CATEGORY = "in the same category"
TRENDING = "trending"

FAVOURITES = 6
"""On `personal`, what goes with this many of the visitor's own items is offered too."""
RELATED_WORTH = 0.5
TREND_POWER, LEAST_TREND = 0.5, 0.003
REPEAT_POWER, LEAST_REPEAT_RATE = 0.25, 0.03
SPARE_CANDIDATES = 50


class _once(Generic[Value]):
    """`cached_property`, which in Python 3.11 has one lock for all instances.

    Under that lock every shelf would wait for the others, and a forked child for ever.
    """

    def __init__(self, gather: Callable[[Any], Value]) -> None:
        self._gather = gather

    def __get__(self, sources: object, kind: type) -> Value:
        value = vars(sources)[self._gather.__name__] = self._gather(sources)
        return value


class Sources:
    """For one request. What several searches of it share is gathered once."""

    def __init__(
        self, shards: Shards, shelf: Shelf, items: list[str], visitor: Item | None
    ) -> None:
        self._shards, self._shelf, self._items, self._visitor = shards, shelf, items, visitor

    def __iter__(self) -> Iterator[tuple[str, Finder]]:
        """Each with its name. A later one only fills what the earlier ones leave empty."""
        shelf = self._shelf
        if self._items and shelf == "next":
            yield AFTER_TRAIL, lambda request: self._shards.predict([request])[0]
        if self._items and shelf == "together":
            yield TOGETHER, self._together
        if shelf == "personal" and self._interests:
            yield EARLIER_VISITS, self._personal
        if shelf in ("next", "together"):
            for path in self._categories():
                yield SAME_CATEGORY, self._trending_in(in_category(path))
            if self._visitor is not None and self._interests:
                yield EARLIER_VISITS, self._personal
        yield TRENDING, self._trending
        # Items that too few visitors have seen may crowd new products off the top items.
        if len(self._shards.catalogue):
            yield TRENDING, self._trending_in()

    @_once
    def _now(self) -> int:
        return newest_time(self._shards)

    @_once
    def _interests(self) -> Interests:
        cart = set(self._items if self._shelf == "together" else ())
        return Interests.of(self._shards, self._visitor, cart)

    @_once
    def _with_cart(self) -> tuple[Confidences, Floats]:
        found = co_purchases(self._shards, dict.fromkeys(self._items, 1.0), self._now)
        return found, found.scores() * self._interests.habits(found.names)

    @_once
    def _with_history(self) -> tuple[list[str], Floats]:
        interests = self._interests
        found = co_purchases(self._shards, interests.favourites(FAVOURITES), self._now)
        scores = dict(zip(found.names, found.scores().tolist()))
        names = list(interests.keys() | scores.keys())
        related = RELATED_WORTH * np.array([scores.get(name, 0.0) for name in names])
        return names, (interests.among(names) + related) / (max(interests.values()) + RELATED_WORTH)

    def _together(self, request: ScopedRequest) -> list[Prediction]:
        found, rough = self._with_cart
        places, names = self._promising(request, found.names, rough)
        stats = item_stats(self._shards, names)
        scores = found.discounted(places, stats.counts) * self._interests.habits(names)
        return self._best(request, stats, scores)

    def _personal(self, request: ScopedRequest) -> list[Prediction]:
        known, rough = self._with_history
        places, names = self._promising(request, known, rough)
        stats = item_stats(self._shards, names, self._now)
        trends = stats.counts / max(stats.total, 1) + LEAST_TREND
        repeats = repeat_rates(self._shards, names) + LEAST_REPEAT_RATE
        return self._best(
            request, stats, rough[places] * trends**TREND_POWER * repeats**REPEAT_POWER
        )

    def _promising(
        self, request: ScopedRequest, names: list[str], scores: Floats
    ) -> tuple[Longs, list[str]]:
        """Counting items costs far more than scoring them did, so only the best are counted."""
        wider = replace(request, k=2 * request.k + SPARE_CANDIDATES)
        places = places_of_best(self._shards, wider, names, scores, np.ones(len(names), np.bool_))
        return places, [names[place] for place in places.tolist()]

    def _best(self, request: ScopedRequest, stats: ItemStats, scores: Floats) -> list[Prediction]:
        # What a visitor has seen is no secret to them.
        may_show = stats.is_public | (self._interests.among(stats.names) > 0)
        return best_of(self._shards, request, stats.names, scores, may_show)

    def _trending(self, request: ScopedRequest) -> list[Prediction]:
        return popular(self._shards, [request], self._now)[0]

    def _trending_in(self, *where: Condition) -> Finder:
        return lambda request: self._trending(replace(request, scope=request.scope.narrowed(where)))

    def _categories(self) -> list[str]:
        """The last item's category and the one above it. In a cart, any one item is the last."""
        if not (self._items and len(self._shards.catalogue)):
            return []
        store = self._shards.store
        with store.reading:
            path = self._shards.catalogue.category_of(store.vocabulary.get(self._items[-1], -1))
        return [each for each in (path, path.rpartition("/")[0]) if each]
