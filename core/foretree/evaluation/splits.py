"""What is learned and what is asked: sessions are cut by time, and test clicks drawn by lot."""

import random
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from foretree.errors import InputError
from foretree.kernels.jit import Flags, Longs
from foretree.learning.training import Sessions, chunks
from foretree.records import Batch
from foretree.store.appends import from_batch, from_sessions
from foretree.store.vocabulary import Vocabulary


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

    def where(self, chosen: Flags | slice) -> "Clicks":
        return Clicks(self.batch, self.sessions[chosen], self.starts[chosen], self.events[chosen])


def collect(sessions: Sessions) -> Batch:
    """Whatever `Model.fit` takes, as one batch."""
    vocabulary = Vocabulary()
    pieces = [from_sessions(vocabulary, [])] + [
        from_batch(vocabulary, chunk)
        if isinstance(chunk, Batch)
        else from_sessions(vocabulary, chunk)
        for chunk in chunks(sessions)
    ]
    codes, records = map(np.concatenate, zip(*pieces))
    records = records[records["length"] > 0]
    lengths = records["length"].astype(np.int32)
    return Batch(vocabulary.names, codes, lengths, records["visitor"], records["time"])


def part(batch: Batch, first: int, end: int) -> Batch:
    """Sessions `first` to `end`. It names no other items, so a model learns nothing of them."""
    start, lengths = batch.lengths[:first].sum(), batch.lengths[first:end]
    visitors = None if batch.visitors is None else batch.visitors[first:end]
    times = None if batch.times is None else batch.times[first:end]
    codes = batch.codes[start : start + lengths.sum()]
    return Batch(batch.names, codes, lengths, visitors, times).pruned()


def split(sessions: Sessions, train_share: float = 0.8) -> tuple[Batch, Batch]:
    """The oldest sessions, to learn from, and the rest, to test on."""
    if not 0 < train_share < 1:
        raise InputError(f"the training share must lie between 0 and 1, not {train_share!r}")
    batch = collect(sessions)
    count = len(batch.lengths)
    cut = int(train_share * count)
    if cut == 0:
        raise InputError(f"{count:,} sessions are too few to learn from some and test on the rest")
    return part(batch, 0, cut), part(batch, cut, count)


def sample_clicks(batch: Batch, limit: int | None = 10_000, seed: int = 1) -> Clicks:
    """Up to `limit` clicks that are not the first of their session, in random order."""
    ends = batch.lengths.cumsum()
    starts = ends - batch.lengths
    candidates = np.delete(np.arange(len(batch.codes)), starts)
    if not len(candidates):
        raise InputError("no test session has a second click, so there is nothing to predict")
    # Python's own shuffle lets anyone draw the same clicks for another tool.
    random.Random(seed).shuffle(candidates.data)  # type: ignore[arg-type]
    events = candidates[:limit].copy()
    sessions = ends.searchsorted(events, "right")
    return Clicks(batch, sessions, starts[sessions], events)
