"""Putting clicks in order. This module knows neither Kafka nor the clock."""

import heapq
from bisect import bisect_right
from collections import deque
from math import inf
from operator import itemgetter

from msgspec import Struct


class Click(Struct, array_like=True, gc=False):
    time: float
    due: float
    """Its time, or when its message was written if that is earlier: clocks can be years ahead."""
    key: bytes
    record: bytes


class Progress(Struct, array_like=True):
    """How far one partition of the source has been read."""

    reached: float = -inf
    """In the time of its clicks."""
    drained_at: float = -inf
    """When it was last seen to have nothing more, by the wall clock."""


class Parcel(Struct, array_like=True):
    """What a router sends down a lane. Its progress covers its own clicks and all before."""

    clicks: list[Click]
    read_at: float
    progress: dict[int, Progress]
    sources: int
    """How many partitions the source has."""


class Bookmark(Struct, array_like=True):
    """Of the parcels before the offset `read`, the clicks that are due by `horizon` have left."""

    read: int = 0
    horizon: float = -inf


class Lane:
    """Holds each click until no partition of the source can have an earlier one in store.

    A partition clears a click in one of two ways. It reaches a time `disorder` seconds past the
    click's, which is how a backlog goes. Or it is still found drained `disorder` seconds after the
    click was read, which is how a quiet topic goes.
    """

    def __init__(self, disorder: float, bookmark: Bookmark) -> None:
        self._disorder = disorder
        self._resumed = bookmark
        self._read = 0
        self.horizon = bookmark.horizon
        self._held: list[tuple[float, int, int, Click]] = []
        self._open: deque[tuple[int, float]] = deque()
        """The offset of each parcel that may have clicks held, and the last that it has due."""
        self._marks: list[tuple[float, float]] = []
        """Wall clock times, each with the last that was due among the clicks read by then."""
        self._progress: dict[int, Progress] = {}
        self._sources = 1

    def __len__(self) -> int:
        return len(self._held)

    def add(self, offset: int, parcel: Parcel) -> None:
        self._read = offset + 1
        self._progress |= parcel.progress
        self._sources = max(self._sources, parcel.sources)
        gone = self._resumed.horizon if offset < self._resumed.read else -inf
        if not (clicks := [click for click in parcel.clicks if click.due > gone]):
            return
        for place, click in enumerate(clicks):
            heapq.heappush(self._held, (click.due, offset, place, click))
        last = max(click.due for click in clicks)
        self._open.append((offset, last))
        earlier_at, earlier_last = self._marks[-1] if self._marks else (-inf, -inf)
        self._marks.append((max(earlier_at, parcel.read_at), max(earlier_last, last)))

    @property
    def is_resuming(self) -> bool:
        """Until it has read as far as its bookmark, a lane can neither release nor be marked."""
        return not self._read or self._read < self._resumed.read

    def release(self, keep_at_most: float = inf) -> list[Click]:
        """The clicks that are cleared, in order, and more of the oldest if too many are held."""
        cleared = min(map(self._cleared_by, range(self._sources)))
        self.horizon = max(self.horizon, cleared)
        leaving = []
        while self._held and (self._held[0][0] <= self.horizon or len(self) > keep_at_most):
            due, offset, place, click = heapq.heappop(self._held)
            self.horizon = max(self.horizon, due)
            leaving.append((click.time, offset, place, click))
        while self._open and self._open[0][1] <= self.horizon:
            self._open.popleft()
        del self._marks[: bisect_right(self._marks, self.horizon, key=itemgetter(1))]
        if not self._held:
            self.horizon = -inf  # So that one click with a wrong time does no lasting harm.
        return [click for *_, click in sorted(leaving)]

    def mark(self) -> tuple[int, Bookmark]:
        """The offset from which a successor has to read, and what it must not release again."""
        return self._open[0][0] if self._open else self._read, Bookmark(self._read, self.horizon)

    def _cleared_by(self, source: int) -> float:
        progress = self._progress.get(source, Progress())
        waited = bisect_right(self._marks, progress.drained_at - self._disorder, key=itemgetter(0))
        return max(
            progress.reached - self._disorder, self._marks[waited - 1][1] if waited else -inf
        )
