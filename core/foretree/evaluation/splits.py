"""What is learned and what is asked: sessions are cut by time, and test clicks drawn at random."""

import random
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from foretree.errors import InputError
from foretree.evaluation.batches import collect, part, session_numbers
from foretree.kernels.jit import Flags, Longs
from foretree.learning.training import Sessions
from foretree.records import Batch

TRAIN_SHARE = 0.8


class Clicks(NamedTuple):
    """Clicks to predict. Each one's query is all that came before it in its session."""

    batch: Batch
    sessions: Longs
    """Each click's session, by its number in `batch`."""
    starts: Longs
    events: Longs
    """Where each click's session begins in `batch.codes`, and where the click itself is."""

    def queries(self) -> Iterator[list[str]]:
        for start, event in zip(self.starts.tolist(), self.events.tolist()):
            yield [self.batch.names[code] for code in self.batch.codes[start:event].tolist()]

    def targets(self) -> list[str]:
        return [self.batch.names[code] for code in self.batch.codes[self.events].tolist()]

    def where(self, chosen: Flags | Longs | slice) -> "Clicks":
        return Clicks(self.batch, self.sessions[chosen], self.starts[chosen], self.events[chosen])

    def unseen(self, limit: int | None = None) -> "Clicks":
        """The first `limit` clicks whose target is not in their query."""
        codes, spans = self.batch.codes, enumerate(zip(self.starts, self.events))
        kept = (click for click, (start, event) in spans if codes[event] not in codes[start:event])
        return self.where(np.fromiter(islice(kept, limit), np.int64))


def split(sessions: Sessions, train_share: float = TRAIN_SHARE) -> tuple[Batch, Batch]:
    """The oldest sessions, to learn from, and the rest, to test on."""
    batch = collect(sessions)
    count = len(batch.lengths)
    cut = training_size(count, train_share, "sessions")
    return part(batch, 0, cut), part(batch, cut, count)


def training_size(count: int, train_share: float, noun: str) -> int:
    if not 0 < train_share < 1:
        raise InputError(f"the training share must lie between 0 and 1, not {train_share!r}")
    if not (size := int(train_share * count)):
        raise InputError(f"{count:,} {noun} are too few to learn from some and test on the rest")
    return size


def sample_clicks(
    batch: Batch, limit: int | None = 10_000, seed: int = 1, among: Longs | None = None
) -> Clicks:
    """Up to `limit` clicks that are not the first of their session, in random order.

    `among` lists the events to draw from, by default all of them.
    """
    sessions, starts = session_numbers(batch), batch.lengths.cumsum() - batch.lengths
    events = np.arange(len(batch.codes)) if among is None else among
    candidates = events[events != starts[sessions[events]]]
    if not len(candidates):
        raise InputError("no test session has a second click, so there is nothing to predict")
    # Python's own shuffle lets anyone draw the same clicks for another tool.
    random.Random(seed).shuffle(candidates.data)
    events = candidates[:limit].copy()
    return Clicks(batch, sessions[events], starts[sessions[events]], events)
