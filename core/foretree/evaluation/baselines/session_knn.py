"""Session kNN in the manner of VSTAN (Ludewig and others), which picks its own settings."""

from functools import cache

import numpy as np

from foretree.evaluation.baselines import neighbours
from foretree.evaluation.baselines.base import NO_CLICK, Baseline, with_room
from foretree.evaluation.baselines.neighbours import ITEM, SESSION, Index, Settings
from foretree.kernels.arrays import zeros
from foretree.kernels.jit import Ints
from foretree.records import Prediction

FIRST_SETTINGS = Settings(
    sample=500,
    neighbours=200,
    query_decay=2.0,
    gap_decay=2.0,
    age_decay=2.0,
    backward=1.0,
    repeat=1.0,
    revisit=1.0,
)
REVISITS = (1.0, 1.0), (0.0, 1.0), (0.0, 0.0), (2.0, 2.0)
"""`repeat` and `revisit`, which are tried first and together: half measures gain nothing."""
CHOICES: dict[str, tuple[float, ...]] = {
    "backward": (0.0, 0.5, 1.0),
    "age_decay": (0.5, 1.0, 2.0, 5.0, 20.0),
    "query_decay": (0.5, 1.0, 2.0, 5.0, 20.0),
    "gap_decay": (0.5, 1.0, 2.0, 5.0, 100.0),
    "repeat": (0.0, 0.5, 1.0, 2.0),
    "revisit": (0.0, 0.5, 1.0, 2.0),
    "neighbours": (100, 200, 500),
    "sample": (500, 1_500),
}
VALIDATION_SHARE = 0.1
LEAST_VALIDATION_CLICKS = 100
VALIDATION_SAMPLE = 500, 3_000
"""Tuning predicts one in a hundred of the clicks learned, within these bounds."""
VALIDATION_QUERY_ITEMS = 25_000
"""Long queries are slow, so there it predicts fewer."""
VALIDATION_K = 10
TUNING_ROUNDS = 2
QUERY_ITEMS = 50
"""Only a query's last items count, which bounds the time that a long session takes."""


class SessionKnn(Baseline):
    """Ranks the items of the stored sessions that are most like the query.

    Unless `settings` are given, they are picked by predicting the newest tenth of the training
    clicks before those are indexed, and again whenever a `fit` has doubled the clicks.
    """

    def __init__(self, settings: Settings | None = None) -> None:
        super().__init__()
        self.settings = dict.fromkeys((False, True), settings or FIRST_SETTINGS)
        """By `exclude_seen`, since the best settings for unseen targets are others."""
        self._next_tuning = np.inf if settings else 0
        self._index = Index(self._clicks, zeros(0, np.int32), zeros(0, ITEM), zeros(0, SESSION))

    def _learn(self, first: int, end: int) -> None:
        self._index = Index(
            self._clicks,
            with_room(self._index.older, end),
            with_room(self._index.items, len(self._ids.names)),
            with_room(self._index.sessions, self._session_count),
        )
        cut = max(first, end - int(VALIDATION_SHARE * end)) if end >= self._next_tuning else end
        neighbours.add_clicks(self._index, first, cut)
        rows = cut + np.flatnonzero(self._clicks["previous"][cut:end] != NO_CLICK)
        if len(rows) >= LEAST_VALIDATION_CLICKS:
            rows = np.random.default_rng(0).permutation(rows)[
                : np.clip(end // 100, *VALIDATION_SAMPLE)
            ]
            self.settings = {unseen: self._tuned(rows, unseen) for unseen in self.settings}
            self._next_tuning = 2 * end
        neighbours.add_clicks(self._index, cut, end)

    def _rank(self, query: list[str], k: int, exclude_seen: bool) -> list[Prediction]:
        items, settings = self._encode(query), self.settings[exclude_seen]
        excluded = items if exclude_seen else items[:0]
        found = neighbours.rank(self._index, settings, items[-QUERY_ITEMS:], excluded, k)
        return self._predictions(*found)

    def _tuned(self, rows: np.ndarray, unseen: bool) -> Settings:
        """Move each setting in turn along its choices, for as long as the MRR rises."""
        cases = [(self._query_before(row), int(self._clicks["item"][row])) for row in rows]
        cases = [(query, target) for query, target in cases if not (unseen and target in query)]
        query_items = np.cumsum([len(query) for query, _ in cases])
        cases = cases[: query_items.searchsorted(VALIDATION_QUERY_ITEMS)]

        @cache
        def reciprocal_ranks(settings: Settings) -> float:
            total = 0.0
            for query, target in cases:
                excluded = query if unseen else query[:0]
                items = neighbours.rank(self._index, settings, query, excluded, VALIDATION_K)[0]
                if target in (ranking := items.tolist()):
                    total += 1 / (ranking.index(target) + 1)
            return total

        starts = (FIRST_SETTINGS._replace(repeat=last, revisit=rest) for last, rest in REVISITS)
        best = FIRST_SETTINGS if unseen else max(starts, key=reciprocal_ranks)
        for name, choices in [*CHOICES.items()] * TUNING_ROUNDS:
            at = choices.index(getattr(best, name))
            for onward in choices[at + 1 :], choices[:at][::-1]:
                for value in onward:
                    tried = best._replace(**{name: value})  # type: ignore[arg-type]
                    if reciprocal_ranks(tried) <= reciprocal_ranks(best):
                        break
                    best = tried
        return best

    def _query_before(self, row: int) -> Ints:
        rows, previous = list[int](), self._clicks["previous"]
        while (row := previous[row]) != NO_CLICK and len(rows) < QUERY_ITEMS:
            rows.append(row)
        return self._clicks["item"][rows[::-1]]
