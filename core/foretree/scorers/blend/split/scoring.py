"""Scores a batch of queries from the reports of all processes."""

from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from foretree.catalogue.catalogue import Catalogue
from foretree.kernels.arrays import zeros
from foretree.kernels.jit import Flags, Floats, Ints, Longs, Rows, Singles
from foretree.records import fingerprints
from foretree.scorers.blend.cache import empty_cache
from foretree.scorers.blend.categories import NO_CATEGORY, Categories, list_members
from foretree.scorers.blend.runner import Context, categories_in
from foretree.scorers.blend.shortlist import SEEDS
from foretree.scorers.blend.split.merging import (
    candidates_of_all,
    interleaved,
    keep_totals,
    merge,
    score_one,
    seeds_of_all,
    translated,
)
from foretree.scorers.blend.split.report import Report, Wanted
from foretree.scorers.blend.summaries import ALL_NEIGHBOURS, NEIGHBOURS, TRANSITIONS
from foretree.scorers.blend.votes import ANCHORS
from foretree.scorers.blend.workspace import CURSOR, FEW, MOST_MEMBERS, TRAIL_LENGTH, WORKSPACE
from foretree.scorers.filters import seen_by_enough
from foretree.scorers.queries import Codec, Queries
from foretree.scorers.trees import TREE_WORDS
from foretree.store.store import NO_ITEMS, Store

NO_TREES, NO_CURSORS = np.zeros((0, TREE_WORDS), np.int64), np.zeros(0, CURSOR)
UNCATEGORISED = Categories(NO_ITEMS, np.zeros(0, np.uint64), 0)
ROOM_PER_QUERY = (SEEDS + 2 * ANCHORS + 2) * FEW + MOST_MEMBERS
"""More entries than a query needs for its headers, its seeds and its category."""

_idle_spaces: list[Rows] = []


class Candidates(NamedTuple):
    names: list[str]
    scores: Floats


class Scoring:
    """First `gather` the evidence, then ask for each query's scores. The queries are not empty.

    Items get ids that hold for this batch alone.
    """

    def __init__(
        self, store: Store, catalogue: Catalogue, queries: Sequence[Sequence[str]]
    ) -> None:
        self._store, self._catalogue = store, catalogue
        self._ids: dict[str, int] = {}
        self._trails = trails = [query[-TRAIL_LENGTH:] for query in queries]
        bounds = np.array([0, *accumulate(map(len, trails))], np.int64)
        self._queries = Queries(self._enter(chain.from_iterable(trails)), bounds)
        try:
            self._space = _idle_spaces.pop()
        except IndexError:
            self._space = zeros(1, WORKSPACE)

    def close(self) -> None:
        _idle_spaces.append(self._space)

    def gather(self, ask: Callable[[Wanted], Sequence[Report]]) -> None:
        """Ask for the anchors' windows, then for the seeds' if there are any, then for counts."""
        anchors = self._gather_anchors(ask)
        is_seed = seeds_of_all(*self._context, self._queries)
        is_seed[anchors] = False
        if len(seeds := np.flatnonzero(is_seed).astype(np.int32)):
            reports = ask(Wanted(wide=self._names_of(seeds)))
            merge(*self._context, *self._join(reports, "wide"), seeds, NEIGHBOURS)
        members = self._look_up_categories()
        self._make_keys()
        is_counted = candidates_of_all(*self._context, self._queries)
        is_counted[members] = True
        counted = np.flatnonzero(is_counted).astype(np.int32)
        self._take_counts(counted, ask(Wanted(counted=self._names_of(counted))))

    def _gather_anchors(self, ask: Callable[[Wanted], Sequence[Report]]) -> Ints:
        latest = (list(dict.fromkeys(trail[::-1]))[:ANCHORS] for trail in self._trails)
        last_names = list(dict.fromkeys(trail[-1] for trail in self._trails))
        anchor_names = list(dict.fromkeys(chain.from_iterable(latest)))
        self._last_items, anchors = self._enter(last_names), self._enter(anchor_names)
        reports = ask(Wanted(last_names, anchor_names))
        transitions, wide = self._join(reports, "transitions"), self._join(reports, "wide")
        room = ROOM_PER_QUERY * len(self._trails)
        entries = 2 * (transitions[0].size + wide[0].size) + room
        cache = empty_cache(NO_TREES, len(self._ids), entries)
        self._context = Context(cache, self._space, NO_CURSORS, UNCATEGORISED)
        self._space["clock"], self._names = 0, list(self._ids)
        merge(*self._context, *transitions, self._last_items, TRANSITIONS)
        merge(*self._context, *wide, anchors, NEIGHBOURS)
        merge(*self._context, *wide, anchors, ALL_NEIGHBOURS)
        return anchors

    def _make_keys(self) -> None:
        """Give the cache a place for each item and category that was entered since it was made."""
        cache, keys = self._context.cache, len(self._ids) + 1
        starts = np.zeros((keys, cache.starts.shape[1]), np.int32)
        starts[: len(cache.starts)] = cache.starts
        cache = cache._replace(starts=starts, counts=np.zeros(keys + 1, cache.counts.dtype))
        self._context = self._context._replace(cache=cache)

    def _take_counts(self, counted: Ints, reports: Sequence[Report]) -> None:
        counts = sum((report.counts for report in reports[1:]), reports[0].counts)
        keep_totals(*self._context, counted, counts, np.sum([each.totals for each in reports], 0))
        self._is_public = np.zeros(len(self._names), np.bool_)
        self._is_public[counted] = seen_by_enough(np.array([each.witnesses for each in reports]))

    def shortlist(self, number: int, weights: Singles) -> tuple[list[str], Floats, Flags]:
        """A query's best candidates, their scores, and whether enough visitors have seen each."""
        items, scores = score_one(*self._context, weights, self._queries, number, False)
        return self._names_of(items), scores, self._is_public[items]

    def everything(self, number: int, weights: Singles) -> Candidates:
        """The shortlist and its tail."""
        items, scores = score_one(*self._context, weights, self._queries, number, True)
        return Candidates(self._names_of(items), scores)

    def _enter(self, names: Iterable[str]) -> Ints:
        ids = self._ids
        return np.array([ids.setdefault(name, len(ids)) for name in names], np.int32)

    def _names_of(self, items: Ints) -> list[str]:
        return list(map(self._names.__getitem__, items.tolist()))

    def _join(self, reports: Sequence[Report], kind: str) -> tuple[Ints, Longs]:
        """All windows in this batch's ids, in the order of the wanted items, and their bounds."""
        shards = sorted(
            {name for each in reports for name in each.shards}, key=lambda n: (len(n), n)
        )
        parts, rows = [getattr(report, kind) for report in reports], []
        for report, part in zip(reports, parts, strict=True):
            places = np.array([shards.index(name) for name in report.shards], np.int32)
            rows.append(translated(part.rows, self._enter(report.names), places))
        return interleaved(np.concatenate(rows), np.array([part.lengths for part in parts]))

    def _look_up_categories(self) -> Ints:
        """Enter the members of the last items' categories, and return their ids."""
        members = NO_ITEMS
        with self._store.reading:
            local = categories_in(self._store, self._catalogue)
            codec = Codec(self._store.vocabulary)
            if local.changes:
                last = _categories_of(local, codec.ids(self._names_of(self._last_items)))
                each = (_members_of(local, number) for number in set(last) - {NO_CATEGORY})
                members = self._enter(
                    codec.names(chain.from_iterable(ids.tolist() for ids in each))
                )
                of_item = _categories_of(local, codec.ids(list(self._ids)))
        self._names = list(self._ids)
        if local.changes:
            # Small numbers keep the cache small.
            numbers = np.unique(np.append(of_item, NO_CATEGORY), return_inverse=True)[1][:-1]
            categories = Categories(numbers.astype(np.int32), fingerprints(self._names), 1)
            self._context = self._context._replace(categories=categories)
        return members


def _members_of(categories: Categories, category: int) -> Ints:
    members = np.empty(MOST_MEMBERS + 1, np.int32)
    return members[: list_members(categories, category, members)]


def _categories_of(categories: Categories, items: Ints) -> Ints:
    of_item = categories.of_item
    return np.where(items < len(of_item), of_item.take(items, mode="clip"), NO_CATEGORY)
