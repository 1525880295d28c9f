"""Where a shelf's candidates come from. Each source gives its best under a request's filters."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from foretree.answering.counts import newest_time
from foretree.answering.item_stats import ItemStats, item_stats
from foretree.answering.popular import popular
from foretree.answering.requests import Shelf
from foretree.answering.scope import ScopedRequest
from foretree.answering.selection import best_of
from foretree.answering.shards import Shards
from foretree.answering.shelves.co_purchases import co_purchases
from foretree.answering.shelves.interests import Interests
from foretree.kernels.jit import Floats
from foretree.records import Item, Prediction

Finder = Callable[[ScopedRequest], list[Prediction]]

AFTER_TRAIL = "after this trail"
TOGETHER = "bought or seen together"
EARLIER_VISITS = "the visitor's earlier sessions"
SAME_CATEGORY = "in the same category"
TRENDING = "trending"

FAVOURITES = 6
"""On `personal`, what goes with this many of the visitor's own items is offered too."""
RELATED_WORTH = 1.5
TREND_POWER, LEAST_TREND = 0.3, 0.003
SPARE_CANDIDATES = 50


class Sources:
    """For one request. What several searches of it share is gathered once."""

    def __init__(self, shards: Shards, items: list[str], visitor: Item | None) -> None:
        self._shards, self._items, self._visitor = shards, items, visitor

    def of(self, shelf: Shelf) -> Iterator[tuple[str, Finder]]:
        """Each with its name. A later one only fills what the earlier ones leave empty."""
        if self._items and shelf == "next":
            yield AFTER_TRAIL, lambda request: self._shards.predict([request])[0]
        if self._items and shelf == "together":
            yield TOGETHER, self._together
        if shelf == "personal" and self._interests:
            yield EARLIER_VISITS, self._personal
        if shelf in ("next", "together"):
            for path in self._categories():
                yield SAME_CATEGORY, self._trending_in({"category": path})
            if self._visitor is not None and self._interests:
                yield EARLIER_VISITS, self._personal
        yield TRENDING, self._trending
        # Items that too few visitors have seen may crowd new products off the list of nominees.
        if len(self._shards.catalogue):
            yield TRENDING, self._trending_in({})

    @cached_property
    def _now(self) -> int:
        return newest_time(self._shards)

    @cached_property
    def _interests(self) -> Interests:
        return Interests.of(self._shards, self._visitor)

    @cached_property
    def _with_cart(self) -> tuple[list[str], Floats]:
        names, scores = co_purchases(self._shards, dict.fromkeys(self._items, 1.0), self._now)
        return names, scores * self._interests.habits(names)

    @cached_property
    def _with_history(self) -> tuple[list[str], Floats]:
        interests = self._interests
        ties = dict(zip(*co_purchases(self._shards, interests.favourites(FAVOURITES), self._now)))
        names = list(interests.keys() | ties.keys())
        related = RELATED_WORTH * np.array([ties.get(name, 0.0) for name in names])
        return names, (interests.among(names) + related) / (max(interests.values()) + RELATED_WORTH)

    def _together(self, request: ScopedRequest) -> list[Prediction]:
        return self._best(request, *self._leaders(request, *self._with_cart))

    def _personal(self, request: ScopedRequest) -> list[Prediction]:
        stats, scores = self._leaders(request, *self._with_history)
        trends = stats.counts / max(stats.total, 1) + LEAST_TREND
        return self._best(request, stats, scores * trends**TREND_POWER)

    def _leaders(
        self, request: ScopedRequest, names: list[str], scores: Floats
    ) -> tuple[ItemStats, Floats]:
        """Counting items costs far more than scoring them did, so only the best are counted."""
        wider, is_public = (
            replace(request, k=2 * request.k + SPARE_CANDIDATES),
            np.ones(len(names), np.bool_),
        )
        leaders = dict(best_of(self._shards, wider, names, scores, is_public))
        return item_stats(self._shards, leaders, self._now), np.array([*leaders.values()])

    def _best(self, request: ScopedRequest, stats: ItemStats, scores: Floats) -> list[Prediction]:
        # What a visitor has seen is no secret to them.
        may_show = stats.is_public | (self._interests.among(stats.names) > 0)
        return best_of(self._shards, request, stats.names, scores, may_show)

    def _trending(self, request: ScopedRequest) -> list[Prediction]:
        return popular(self._shards, [request], self._now)[0]

    def _trending_in(self, where: dict[str, str]) -> Finder:
        return lambda request: self._trending(replace(request, scope=request.scope.narrowed(where)))

    def _categories(self) -> list[str]:
        """The last item's category and the one above it. In a cart, any one item is the last."""
        if not (self._items and len(self._shards.catalogue)):
            return []
        store = self._shards.store
        with store.reading:
            path = self._shards.catalogue.category_of(store.vocabulary.get(self._items[-1], -1))
        return [each for each in (path, path.rpartition("/")[0]) if each]
