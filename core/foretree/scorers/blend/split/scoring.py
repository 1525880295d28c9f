"""Scores a batch of queries from the reports of all processes."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from foretree.catalogue.catalogue import Catalogue
from foretree.kernels.arrays import zeros
from foretree.kernels.jit import Flags, Floats, Ints, Rows, Singles
from foretree.records import fingerprints
from foretree.scorers.blend.cache import empty_cache
from foretree.scorers.blend.categories import NO_CATEGORY, Categories, members_of
from foretree.scorers.blend.memory import TREE_WORDS
from foretree.scorers.blend.runner import categories_in
from foretree.scorers.blend.split.merging import (
    first_hops,
    interleaved,
    keep_totals,
    merge,
    score_one,
    translated,
)
from foretree.scorers.blend.split.report import Report, Wanted, Windows
from foretree.scorers.blend.summaries import ALL_NEIGHBOURS, NEIGHBOURS, TRANSITIONS
from foretree.scorers.blend.votes import ANCHORS
from foretree.scorers.blend.workspace import CURSOR, TRAIL_LENGTH, WORKSPACE
from foretree.scorers.filters import seen_by_enough
from foretree.scorers.queries import Codec, Queries
from foretree.store.store import NO_ITEMS, Store

NO_TREES, NO_CURSORS = np.zeros((0, TREE_WORDS), np.int64), np.zeros(0, CURSOR)
ENTRIES_PER_QUERY = 1_024
"""Room for the summaries of a query's seeds, and for its category's best sellers."""

_idle_spaces: list[Rows] = []


class Candidates(NamedTuple):
    names: list[str]
    scores: Floats


class Scoring:
    """Ask for `first_wanted` and `take_first` the reports, then likewise the second, and `score`.

    The queries are not empty. Items get ids that hold for this batch alone.
    """

    def __init__(
        self, store: Store, catalogue: Catalogue, queries: Sequence[Sequence[str]]
    ) -> None:
        self._store, self._catalogue = store, catalogue
        self._ids: dict[str, int] = {}
        trails = [query[-TRAIL_LENGTH:] for query in queries]
        bounds = np.array([0, *accumulate(map(len, trails))], np.int64)
        self._queries = Queries(self._enter(chain.from_iterable(trails)), bounds)
        anchors = chain.from_iterable(
            list(dict.fromkeys(trail[::-1]))[:ANCHORS] for trail in trails
        )
        last_items = dict.fromkeys(trail[-1] for trail in trails)
        self.first_wanted = Wanted(list(last_items), list(dict.fromkeys(anchors)))
        try:
            self._space = _idle_spaces.pop()
        except IndexError:
            self._space = zeros(1, WORKSPACE)

    def close(self) -> None:
        _idle_spaces.append(self._space)

    def take_first(self, reports: Sequence[Report]) -> Wanted:
        """Sum the anchors' summaries. What is wanted next is the seeds', and the counts."""
        transitions = self._join(reports, [report.transitions for report in reports])
        wide = self._join(reports, [report.wide for report in reports])
        members = self._look_up_categories()
        self._names = names = list(self._ids)
        entries = 2 * (transitions[0].size + wide[0].size) + len(members) + 8 * len(names)
        entries += ENTRIES_PER_QUERY * len(self._queries.bounds)
        self._cache = empty_cache(NO_TREES, len(names) + 1, entries)
        self._context = self._cache, self._space, NO_CURSORS, self._categories
        self._space["clock"] = 0
        last_items, anchors = map(
            self._enter, (self.first_wanted.transitions, self.first_wanted.wide)
        )
        merge(*self._context, *transitions, last_items, TRANSITIONS)
        merge(*self._context, *wide, anchors, NEIGHBOURS)
        merge(*self._context, *wide, anchors, ALL_NEIGHBOURS)
        is_seed, is_counted = first_hops(*self._context, self._queries)
        is_seed[anchors], is_counted[members] = False, True
        self._seeds, self._counted = (
            np.flatnonzero(each).astype(np.int32) for each in (is_seed, is_counted)
        )
        return Wanted([], self._names_of(self._seeds), self._names_of(self._counted))

    def take_second(self, reports: Sequence[Report]) -> None:
        wide = self._join(reports, [report.wide for report in reports])
        merge(*self._context, *wide, self._seeds, NEIGHBOURS)
        counts = np.sum([report.counts for report in reports], 0, np.int32)
        totals = np.sum([report.totals for report in reports], 0)
        keep_totals(*self._context, self._counted, counts, totals)
        self._is_public = np.zeros(len(self._names), np.bool_)
        witnesses = np.array([report.witnesses for report in reports])
        self._is_public[self._counted] = seen_by_enough(witnesses)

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

    def _join(self, reports: Sequence[Report], parts: Sequence[Windows]) -> tuple[Ints, Ints]:
        """All windows in this batch's ids, in the order of the wanted items, and their bounds."""
        shards = sorted(
            {name for each in reports for name in each.shards}, key=lambda n: (len(n), n)
        )
        rows = []
        for report, part in zip(reports, parts, strict=True):
            places = np.array([shards.index(name) for name in report.shards], np.int32)
            rows.append(translated(part.rows, self._enter(report.names), places))
        return interleaved(np.concatenate(rows), np.array([part.lengths for part in parts]))

    def _look_up_categories(self) -> Ints:
        """Enter the members of the last items' categories, and return their ids."""
        with self._store.reading:
            local, codec = (
                categories_in(self._store, self._catalogue),
                Codec(self._store.vocabulary),
            )
            self._categories = Categories(NO_ITEMS, fingerprints([]), 0)
            if not local.changes:
                return NO_ITEMS
            last = set(_categories_of(local, codec.ids(self.first_wanted.transitions)).tolist())
            names = (codec.names(members_of(local, each).tolist()) for each in last - {NO_CATEGORY})
            members = self._enter(chain.from_iterable(names))
            of_item = _categories_of(local, codec.ids(list(self._ids)))
        # Small numbers keep the cache small.
        of_item = np.unique(np.append(of_item, NO_CATEGORY), return_inverse=True)[1][:-1]
        self._categories = Categories(of_item.astype(np.int32), fingerprints(list(self._ids)), 1)
        return members


def _categories_of(categories: Categories, items: Ints) -> Ints:
    of_item = categories.of_item
    return np.where(items < len(of_item), of_item.take(items, mode="clip"), NO_CATEGORY)
