"""Predict, then learn: a sample of clicks is put to the scorer before those clicks are stored."""

from dataclasses import dataclass
from random import Random

import numpy as np

from foretree.kernels.jit import Ints, Longs
from foretree.scorers.queries import Queries
from foretree.scorers.scorer import Scorer
from foretree.store.appends import Appends
from foretree.store.shard import Shard
from foretree.store.store import NO_ITEMS, Store

FIRST_SAMPLES = 10_000
"""Enough for the weights to settle on live traffic, which may be unlike what `fit` was given."""
EARLY_PACE = 6
"""Until then, live samples take this much larger steps, since they are few."""
LEAST_SPACING, EARLY_SPACING = 16, 64
"""Events for each sample: between batches, and within a large one until the weights settle."""
LATE_BATCHES = 4
"""From then on, this many batches pass between samples too."""
LONGEST_QUERY = 256
"""Bounds what a sample of a very long session costs."""


@dataclass
class Accuracy:
    """Running totals over the sampled clicks, at 10 predictions each."""

    samples: int = 0
    hits: int = 0
    reciprocal_ranks: float = 0.0


class OnlineTuner:
    def __init__(self, store: Store, scorer: Scorer, adapt: bool) -> None:
        self.store, self.scorer, self.adapt = store, scorer, adapt and scorer.adapts
        self.accuracy = Accuracy()
        self._random = Random(0)
        self._until_sample, self._live_samples = 1, 0

    def sample(self, shard: Shard, appends: Appends) -> None:
        """Train on a few clicks of a live batch, which continues sessions in `shard`.

        Batches grow with the load, so sampling by the batch keeps the cost flat.
        """
        events = len(appends.items)
        self._until_sample -= events
        if self._until_sample > 0 or not shard.active or not events:
            return
        is_early = self.adapt and self._live_samples < FIRST_SAMPLES
        count = 1 + is_early * events // EARLY_SPACING
        spacing = LEAST_SPACING + (not is_early) * LATE_BATCHES * events
        # A fixed spacing would always meet regular traffic at the same step.
        self._until_sample = self._random.randrange(1, 2 * spacing)
        ends = appends.records["length"].cumsum()
        queries: list[Ints] = []
        targets, bounds = [], [0]
        for click in (self._random.randrange(events) for _ in range(count)):
            number = int(ends.searchsorted(click, "right"))
            trail, start = _trail(shard, appends, number), ends[number - 1] if number else 0
            if trail is not None and len(trail) + click - start > 0:
                queries += trail, appends.items[start:click]
                targets.append(click)
                bounds.append(bounds[-1] + len(trail) + click - start)
        if queries:
            self._live_samples += len(targets)
            sampled = Queries(np.concatenate(queries), np.array(bounds))
            self._train(sampled, appends.items[targets], EARLY_PACE if is_early else 1)

    def train(self, appends: Appends, count: int) -> None:
        """Train on up to `count` random clicks of whole sessions."""
        lengths = appends.records["length"]
        starts = np.repeat(lengths.cumsum() - lengths, lengths)
        clicks = np.flatnonzero(starts < np.arange(len(starts)))
        clicks = np.random.default_rng(self._random.getrandbits(32)).permutation(clicks)[:count]
        starts = np.maximum(starts[clicks], clicks - LONGEST_QUERY)
        self._train(_slices(appends.items, starts, clicks), appends.items[clicks])

    def prepare(self) -> None:
        with self.store.reading:
            self.scorer.prepare(self.store)

    def _train(self, queries: Queries, targets: Ints, pace: float = 1) -> None:
        with self.store.reading:
            places = self.scorer.train(self.store, queries, targets, pace * self.adapt).tolist()
        self.accuracy.samples += len(places)
        self.accuracy.hits += len(places) - places.count(0)
        self.accuracy.reciprocal_ranks += sum(1 / place for place in places if place)


def _slices(items: Ints, starts: Longs, ends: Longs) -> Queries:
    bounds = np.append(0, np.cumsum(ends - starts))
    places = np.arange(bounds[-1]) + np.repeat(starts - bounds[:-1], ends - starts)
    return Queries(items[places], bounds)


def _trail(shard: Shard, appends: Appends, number: int) -> Ints | None:
    """What came before a record, or None if part of that is in this batch and not stored."""
    record = appends.records[number]
    key = record["key"]
    if not key:
        return NO_ITEMS
    if number and key in appends.records["key"][:number]:
        return None
    return shard.trail(key, record["named"], record["time"])
