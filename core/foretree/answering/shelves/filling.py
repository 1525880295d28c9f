"""A shelf: its pins, and then the best candidates after the boosts, one for each distinct value."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from foretree.answering.history import history
from foretree.answering.requests import Answer, Request, Source
from foretree.answering.scope import EVERYTHING, Scope, ScopedRequest
from foretree.answering.selection import best_of, predictions_of
from foretree.answering.shards import Shards
from foretree.answering.shelves.sources import SAME_CATEGORY, TRENDING, Finder, Sources
from foretree.catalogue.sets import holds
from foretree.errors import InputError
from foretree.limits import MAX_K
from foretree.records import Item, Prediction, item_name
from foretree.scorers.queries import Codec
from foretree.store.store import NO_ITEMS

PINNED = "pinned"
PURCHASED = "purchased"
FLOOR = 1e-6
"""Added to a source's scores. The next source's are scaled down by as much, so they rank lower."""
WIDENING = 6
"""If the candidates do not fill the shelf, this many times more are sought."""


class Pick(Struct, frozen=True, gc=False):
    item: str
    score: float
    source: str
    boost: float = 1.0


def answer_of(picks: list[Pick], request: Request) -> Answer:
    sources = {pick.source for pick in picks}
    source: Source = "model" if sources - {PINNED, TRENDING, SAME_CATEGORY} else "popular"
    predictions = predictions_of([pick.item for pick in picks], [pick.score for pick in picks])
    return Answer(predictions, source if picks else "none", request.items or [])


def fill(shards: Shards, request: Request, trusted: bool = True) -> list[Pick]:
    """Refuses what the catalogue cannot answer, or must not for this caller."""
    return _Filling(shards, request, trusted).picks()


class _Filling:
    def __init__(self, shards: Shards, request: Request, trusted: bool) -> None:
        self._shards, self._request, self._shelf = shards, request, request.shelf or "next"
        items = list(map(item_name, request.items or ()))
        where: dict[str, Any] = dict(request.where or {})
        if not isinstance(where.get(PURCHASED, False), bool):
            raise InputError(f"`{PURCHASED}` is true or false")
        purchased, last = where.pop(PURCHASED, None), items[-1] if items else None
        if request.boost and any(PURCHASED in rule.where for rule in request.boost):
            raise InputError(f"`{PURCHASED}` goes in the shelf's own `where`, and not in a boost")
        parse = shards.catalogue.parse
        self._scope = Scope(parse(where, last, trusted)) if where else EVERYTHING
        self._boosts = [(parse(rule.where, last, trusted), rule.by) for rule in request.boost]
        if request.distinct is not None:
            with shards.store.reading:
                shards.catalogue.keys(request.distinct, NO_ITEMS, trusted)
        if self._shelf == "together":
            items.sort()  # The order of a cart means nothing.
        self._sources = Sources(shards, self._shelf, items, request.visitor)

        exclude, only = request.exclude, request.only
        if purchased is False:
            exclude = [*exclude, *self._purchases()]
        elif purchased:
            bought = self._purchases()
            only = list(bought if only is None else bought.intersection(map(str, only)))
        self._search = ScopedRequest(None, list(items), request.k, exclude, only, True)

    def picks(self) -> list[Pick]:
        k, distinct = self._request.k, self._request.distinct
        if distinct is None and not self._request.boost and not self._request.pin:
            return list(self._candidates(self._scope, k).values())
        found = {pick.item: pick for pick in self._pins()}
        depth, scope = min(k * (1 if distinct is None else 3), MAX_K), self._scope
        while True:
            lowest = self._find(scope, depth, found)
            picks = self._one_of_each(sorted(found.values(), key=_order))[:k]
            # A boost under 1 may have pushed a pick below items that were not yet found.
            if lowest is None or (len(picks) == k and picks[-1].score >= lowest):
                break
            if depth < MAX_K:
                depth = min(depth * WIDENING, MAX_K)
            elif len(picks) < k and (taken := self._with_values(picks)) != scope.unlike:
                scope = replace(scope, distinct=distinct, unlike=taken)
            else:
                break
        best = max([1.0, *(pick.score for pick in picks if pick.source != PINNED)])
        return [replace(pick, score=best) if pick.source == PINNED else pick for pick in picks]

    def _find(self, scope: Scope, depth: int, found: dict[str, Pick]) -> float | None:
        """Add the best `depth` candidates. Return the last one's score, or None if they ran out."""
        best = self._candidates(scope, depth)
        candidates = dict(best)
        for conditions, by in self._boosts:
            if by > 1:
                candidates = self._candidates(scope.narrowed(conditions), depth) | candidates
        picks = self._boosted(list(candidates.values()))
        found |= {pick.item: pick for pick in picks if pick.item not in found}
        return None if len(best) < depth else min(pick.score for pick in best.values())

    def _candidates(self, scope: Scope, depth: int) -> dict[str, Pick]:
        search, scale = replace(self._search, k=depth, scope=scope), 1.0
        found: dict[str, Pick] = {}
        for name, source in self._sources:
            for item, score in self._without_pages(source, search):
                if item not in found:
                    found[item] = Pick(item, scale * (score + FLOOR), name)
                    if len(found) == depth:
                        return found
            scale *= FLOOR / 2
        return found

    def _without_pages(self, source: Finder, search: ScopedRequest) -> list[Prediction]:
        """A shop's model also learns pages such as `/cart`, which have no place among products."""
        found, catalogue = source(search), self._shards.catalogue
        is_catalogued = search.scope.conditions is not None
        if is_catalogued or not len(catalogue) or all(item[0] != "/" for item, _ in found):
            return found
        listed, k = dict(source(replace(search, scope=search.scope.narrowed(())))), search.k
        while True:
            merged = {item: score for item, score in found if item[0] != "/"} | listed
            best = sorted(map(Prediction, merged, merged.values()), key=lambda each: -each.score)
            ran_out = len(found) < search.k or search.k == MAX_K
            # The pages may have taken the places of products that the catalogue lacks.
            if ran_out or (len(best) >= k and best[k - 1].score >= found[-1].score):
                return best[:k]
            search = replace(search, k=min(search.k * WIDENING, MAX_K))
            found = source(search)

    def _pins(self) -> Iterable[Pick]:
        """A pin need not meet `where`, but it is available, and neither given nor excluded."""
        if not (names := list(dict.fromkeys(map(item_name, self._request.pin)))):
            return []
        places, is_public = -np.arange(len(names), dtype=float), np.ones(len(names), np.bool_)
        search = replace(self._search, exclude=self._request.exclude, only=None)
        kept = best_of(self._shards, search, names, places, is_public)
        return [Pick(item, place, PINNED) for item, place in kept]

    def _boosted(self, picks: list[Pick]) -> list[Pick]:
        if not self._request.boost:
            return picks
        boosts, store = np.ones(len(picks)), self._shards.store
        with store.reading:
            ids = Codec(store.vocabulary).ids([pick.item for pick in picks])
            for conditions, by in self._boosts:
                boosts[holds(self._shards.catalogue.select(conditions), ids)] *= by
        return [Pick(p.item, p.score * by, p.source, by) for p, by in zip(picks, boosts.tolist())]

    def _one_of_each(self, picks: list[Pick]) -> list[Pick]:
        """An item with no value is like no other."""
        if self._request.distinct is None:
            return picks
        firsts: dict[object, Pick] = {}
        for pick, key in zip(picks, self._keys(picks)):
            firsts.setdefault(pick.item if pick.source == PINNED else key or pick.item, pick)
            firsts.setdefault(key or pick.item, pick)
        return list(dict.fromkeys(firsts.values()))

    def _with_values(self, picks: list[Pick]) -> tuple[str, ...]:
        return tuple(pick.item for pick, key in zip(picks, self._keys(picks)) if key)

    def _keys(self, picks: list[Pick]) -> list[int]:
        if self._request.distinct is None:
            return []
        with self._shards.store.reading:
            ids = Codec(self._shards.store.vocabulary).ids([pick.item for pick in picks])
            return list(self._shards.catalogue.keys(self._request.distinct, ids).tolist())

    def _purchases(self) -> set[Item]:
        visitor = self._request.visitor
        visits = [] if visitor is None else history(self._shards, visitor)
        return {i for v in visits for i, action in zip(v.items, v.actions) if action == "purchase"}


def _order(pick: Pick) -> tuple[bool, float]:
    return pick.source != PINNED, -pick.score
