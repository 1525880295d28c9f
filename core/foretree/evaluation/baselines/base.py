"""What the baselines share: `Model`'s methods, over a plain table of the clicks learned."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from math import nan
from typing import Self

import numpy as np

from foretree.evaluation.batches import ItemIds, collect
from foretree.kernels.arrays import resized, row_type, zeros
from foretree.kernels.jit import Floats, Ints, Rows, lean_kernel
from foretree.learning.training import Sessions
from foretree.records import Item, Prediction, item_name

CLICK = row_type(item="i4", session="i4", previous="i4", time="f8")
"""`previous` is the row of the session's click before this one."""
NO_CLICK = 0
"""Row 0 holds no click, so that zeroed memory means "none"."""
UNKNOWN = -1


class Baseline(ABC):
    """A subclass indexes new rows of `_clicks` in `_learn`, and answers a query in `_rank`."""

    has_probabilities = False

    def __init__(self) -> None:
        self._ids = ItemIds()
        self._clicks, self._end = zeros(1, CLICK), 1
        self._last_clicks, self._session_count = zeros(0, np.int32), 0
        self._open_sessions: dict[Item, int] = {}
        self._added: list[tuple[int, int, float]] = []

    def fit(self, sessions: Sessions) -> Self:
        """Add whole sessions to what is there."""
        self._flush()
        batch = collect(sessions)
        items = self._ids.encode(batch.names)[batch.codes]
        numbers = np.arange(len(batch.lengths), dtype=np.int32).repeat(batch.lengths)
        numbers += self._session_count
        self._session_count += len(batch.lengths)
        times = np.full(len(items), nan) if batch.event_times is None else batch.event_times
        order = times.argsort(kind="stable")
        self._append(items[order], numbers[order], times[order])
        return self

    def add(self, items: Sequence[Item], session: Item, time: float = nan, **_: object) -> None:
        """Extend the named session. The clicks are indexed together, at the next prediction."""
        number = self._open_sessions.setdefault(session, self._session_count)
        self._session_count += number == self._session_count
        self._added += [(self._ids[item_name(item)], number, time) for item in items]

    def predict(
        self, items: Sequence[Item], k: int = 10, exclude_seen: bool = False
    ) -> list[Prediction]:
        self._flush()
        return self._rank(list(map(item_name, items)), k, exclude_seen)

    def predict_many(
        self, queries: Iterable[Sequence[Item]], k: int = 10, exclude_seen: bool = False
    ) -> list[list[Prediction]]:
        return [self.predict(query, k, exclude_seen) for query in queries]

    @abstractmethod
    def _learn(self, first: int, end: int) -> None: ...

    @abstractmethod
    def _rank(self, query: list[str], k: int, exclude_seen: bool) -> list[Prediction]: ...

    def _encode(self, query: list[str]) -> Ints:
        return np.array([self._ids.get(item, UNKNOWN) for item in query], np.int32)

    def _predictions(self, items: Ints, scores: Floats) -> list[Prediction]:
        names = map(self._ids.names.__getitem__, items.tolist())
        return list(map(Prediction, names, scores.tolist()))

    def _flush(self) -> None:
        if self._added:
            items, sessions, times = zip(*self._added)
            self._added = []
            self._append(np.array(items, np.int32), np.array(sessions, np.int32), np.array(times))

    def _append(self, items: Ints, sessions: Ints, times: Floats) -> None:
        first, self._end = self._end, self._end + len(items)
        self._clicks = with_room(self._clicks, self._end)
        self._last_clicks = with_room(self._last_clicks, self._session_count)
        new = self._clicks[first : self._end]
        new["item"], new["session"], new["time"] = items, sessions, times
        _link_sessions(self._clicks, self._last_clicks, first, self._end)
        self._learn(first, self._end)


def with_room(array: Rows, length: int) -> Rows:
    """The array, or a longer copy if it has fewer than `length` rows."""
    return array if length <= len(array) else resized(array, length + len(array))


@lean_kernel
def _link_sessions(clicks: Rows, last_clicks: Ints, first: int, end: int) -> None:
    for row in range(first, end):
        clicks[row].previous = last_clicks[clicks[row].session]
        last_clicks[clicks[row].session] = row


@lean_kernel
def keep_best(items: Ints, scores: Floats, count: int, item: int, score: float) -> int:
    """Insert into a ranking, ahead of equal scores, and return its new length.

    The arrays have one place more than the ranking may, for the item that drops out.
    """
    place = count
    while place and score >= scores[place - 1]:
        items[place], scores[place] = items[place - 1], scores[place - 1]
        place -= 1
    items[place], scores[place] = item, score
    return min(len(items) - 1, count + 1)
