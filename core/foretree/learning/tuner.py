"""Predict, then learn: a sample of clicks is put to the scorer before those clicks are stored."""

from dataclasses import dataclass

import numpy as np

from foretree.kernels.jit import Ints
from foretree.scorers.queries import Queries
from foretree.scorers.scorer import Scorer
from foretree.store.appends import Appends
from foretree.store.shard import Shard
from foretree.store.store import NO_ITEMS, Store

FIRST_LESSONS = 10_000
"""Enough for the weights to settle. It is also what one `fit` may spend."""
LEAST_EVENTS_PER_LESSON = 4
EARLY_EVENTS_PER_LESSON = 64
LATE_EVENTS_PER_LESSON = 8_192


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
        self._random = np.random.default_rng(0)
        self._unsampled = 0

    def sample(self, shard: Shard, appends: Appends) -> None:
        """Study a few clicks of a live batch.

        Batches grow with the traffic, so one lesson to a batch samples a trickle densely and
        costs a flood next to nothing.
        """
        self._unsampled += len(appends.items)
        if self._unsampled < LEAST_EVENTS_PER_LESSON or not shard.active:
            return
        is_early = self.adapt and self.accuracy.samples < FIRST_LESSONS
        spacing = EARLY_EVENTS_PER_LESSON if is_early else LATE_EVENTS_PER_LESSON
        self.study(appends, 1 + len(appends.items) // spacing, shard)
        self._unsampled = 0

    def study(self, appends: Appends, lessons: int, shard: Shard | None = None) -> None:
        """Study up to `lessons` random clicks. `shard` holds the sessions that they continue."""
        clicks = self._random.choice(len(appends.items), min(lessons, len(appends.items)), False)
        ends = appends.records["length"].cumsum()
        if shard is None:
            starts = (ends - appends.records["length"])[ends.searchsorted(clicks, "right")]
            starts, clicks = starts[starts < clicks], clicks[starts < clicks]
            starts = np.maximum(starts, clicks - 50)
            bounds = np.append(0, np.cumsum(clicks - starts))
            places = np.arange(bounds[-1]) + np.repeat(starts - bounds[:-1], clicks - starts)
            self._record(Queries(appends.items[places], bounds), appends.items[clicks])
            return
        queries, targets = [], []
        for click, number in zip(clicks.tolist(), ends.searchsorted(clicks, "right").tolist()):
            trail = self._trail(shard, appends, number) if shard else NO_ITEMS
            start = ends[number - 1] if number else 0
            if trail is not None and len(trail) + click - start > 0:
                queries.append(np.concatenate([trail, appends.items[start:click]]))
                targets.append(appends.items[click])
        if queries:
            bounds = np.cumsum([0, *map(len, queries)])
            self._record(Queries(np.concatenate(queries), bounds), np.array(targets))

    def _trail(self, shard: Shard, appends: Appends, number: int) -> Ints | None:
        """What came before a record, or None if part of that is in this batch and not stored."""
        record = appends.records[number]
        if not record.key:
            return NO_ITEMS
        if record.key in appends.records["key"][:number]:
            return None
        return shard.trail(record.key, record.named, record.time)

    def _record(self, queries: Queries, targets: Ints) -> None:
        with self.store.reading:
            places = self.scorer.train(self.store, queries, targets, self.adapt).tolist()
        self.accuracy.samples += len(places)
        self.accuracy.hits += sum(place > 0 for place in places)
        self.accuracy.reciprocal_ranks += sum(1 / place for place in places if place)
