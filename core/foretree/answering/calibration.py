"""The chance that a page is the next one opened, learned from what visitors go on to do.

A page view has one of three kinds of outcome: the visit ends, it goes on to one of the predicted
pages, or it goes elsewhere. A softmax over them joins the scorer's scores with plain counts of
where visitors went from this page. Its few weights are fitted to the latest views.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from foretree.answering.requests import Answer
from foretree.kernels.jit import Floats
from foretree.records import Prediction
from foretree.scorers.exits import (
    ALL_VIEWS,
    ELSEWHERE,
    ENDED,
    FIRST_CANDIDATE,
    SAME_KIND,
    SAME_PREVIOUS,
)

CANDIDATES = 20
"""How many predictions get a chance of their own."""
OUTCOMES = FIRST_CANDIDATE + CANDIDATES

STARTING_WEIGHTS = {
    "scores": 0.4,
    "all views": 0.3,
    "same previous page": 0.3,
    "never opened from here": 0,
    "once opened from here": 0,
    "high scores": 0,
    "seen before": 0,
    "elsewhere": 0,
    "ends": 0,
    "ends at landing": 0,
    "ends by depth": 0,
}
"""The first three weigh the logarithms of three estimates. The others start with no effect."""
PRIOR_VIEWS = 20
"""Counts are smoothed towards the scores, as if those came from this many views."""
REGULARISATION = 50.0
"""The L2 penalty on the weights' distance from `STARTING_WEIGHTS`."""
WINDOW = 2_000
VIEWS_PER_FIT = 100
LEAST_CHANCE = 1e-4

_START = np.array(list(STARTING_WEIGHTS.values()))


class Forecast(NamedTuple):
    pages: list[Prediction]
    """Each with its chance, the likeliest first."""
    onward: float
    """The chance that the visit goes on."""
    outcomes: dict[str, int]
    """Each page's row of the features."""
    features: Floats | None


@dataclass(slots=True)
class View:
    """A forecast that a visitor was given. It counts as the visit's end until a click follows."""

    forecast: Forecast
    came_by_click: bool
    outcome: int = ENDED

    def led_to(self, page: str) -> None:
        self.outcome = self.forecast.outcomes.get(page, ELSEWHERE)


class Calibrator:
    def __init__(self) -> None:
        self.weights = _START
        self._views: deque[View] = deque(maxlen=WINDOW)
        self._unfitted = 0

    def forecast(self, answer: Answer) -> Forecast:
        """The answer must come with `onward`, and have at most `CANDIDATES` predictions."""
        # A popular item's score is its share of all views, and says nothing of this click.
        if answer.source != "model" or answer.steps is None:
            return Forecast([], answer.onward, {}, None)
        features = _features(answer)
        chances = _softmax(features, self.weights).tolist()
        outcomes = {
            page: row
            for row, (page, _) in enumerate(answer.predictions, FIRST_CANDIDATE)
            if page != answer.query[-1]
        }
        pages = [Prediction(page, chances[row]) for page, row in outcomes.items()]
        pages.sort(key=lambda page: -page.score)
        return Forecast(pages, 1 - chances[ENDED], outcomes, features)

    def observe(self, forecast: Forecast, came_by_click: bool) -> View:
        """Record a page view. Call `led_to` on the result if a click follows."""
        self._views.append(view := View(forecast, came_by_click))
        self._unfitted += 1
        return view

    def due(self) -> list[View]:
        """The views to `fit` now, if enough are new. Fitting may then run on another thread."""
        if self._unfitted < VIEWS_PER_FIT:
            return []
        self._unfitted = 0
        return list(self._views)

    def fit(self, views: Sequence[View]) -> None:
        """Take one step of Newton's method, shortened until it lowers the loss."""
        importance = _importance(views)
        known = [n for n, view in enumerate(views) if view.forecast.features is not None]
        if not known:
            return
        features = np.array([views[n].forecast.features for n in known])
        importance = importance[known]
        happened = features[np.arange(len(known)), [views[n].outcome for n in known], :-1]

        def loss(weights: Floats) -> float:
            totals = np.exp(_logits(features, weights)).sum(axis=1)
            log_loss = importance @ (np.log(totals) - happened @ weights)
            return float(log_loss + REGULARISATION / 2 * np.square(weights - _START).sum())

        chances, columns = _softmax(features, self.weights), features[..., :-1]
        expected = np.einsum("vo,vof->vf", chances, columns)
        gradient = importance @ (expected - happened) + REGULARISATION * (self.weights - _START)
        centred = (columns - expected[:, None]) * np.sqrt(importance[:, None] * chances)[..., None]
        centred = centred.reshape(-1, len(_START))
        step = np.linalg.solve(centred.T @ centred + REGULARISATION * np.eye(len(_START)), gradient)
        before = loss(self.weights)
        for length in (1, 1 / 4, 1 / 16):
            if loss(self.weights - length * step) < before:
                self.weights = self.weights - length * step
                return


def _importance(views: Sequence[View]) -> Floats:
    """How much each view counts.

    A click may reach another replica, or come after its view has left the window, and the view
    then looks like the end of a visit. But each click leaves one view and arrives at another. So
    the views that led to a click are scaled up to the number that came by one, and the rest down.
    """
    went_on = np.array([view.outcome != ENDED for view in views])
    seen, clicks = int(went_on.sum()), sum(view.came_by_click for view in views)
    if not 0 < seen < clicks:
        return np.ones(len(views))
    return np.where(went_on, clicks / seen, (len(views) - clicks) / (len(views) - seen))


def _features(answer: Answer) -> Floats:
    """A row for each outcome. The last column is 1 where the outcome is possible."""
    pages, scores = [page for page, _ in answer.predictions], _scored_chances(answer)
    counts = np.array(answer.steps, np.float64)
    all_views = _smoothed(counts[ALL_VIEWS], scores, PRIOR_VIEWS)
    same_kind = _smoothed(counts[SAME_KIND], scores, PRIOR_VIEWS)
    same_previous = _smoothed(counts[SAME_PREVIOUS], same_kind, PRIOR_VIEWS / 2)
    rows = np.arange(len(scores))
    ends, is_page = rows == ENDED, rows >= FIRST_CANDIDATE
    columns = {
        "scores": np.log(scores),
        "all views": np.log(all_views),
        "same previous page": np.log(same_previous),
        "never opened from here": is_page & (counts[ALL_VIEWS] == 0),
        "once opened from here": is_page & (counts[ALL_VIEWS] == 1),
        "high scores": is_page * np.maximum(np.log(10 * scores), 0),
        "seen before": [False, False, *(page in answer.query for page in pages)],
        "elsewhere": rows == ELSEWHERE,
        "ends": ends,
        "ends at landing": ends * (len(answer.query) == 1),
        "ends by depth": ends * np.log(len(answer.query)),
    }
    is_possible = [True, True, *(page != answer.query[-1] for page in pages)]
    features = np.zeros((OUTCOMES, len(columns) + 1))
    features[: len(rows)] = np.transpose([*map(columns.__getitem__, STARTING_WEIGHTS), is_possible])
    return features


def _scored_chances(answer: Answer) -> Floats:
    """The outcomes' chances by the scores and `onward` alone, with a reload left out."""
    scores = np.maximum([score for _, score in answer.predictions], 0)
    elsewhere = max(1 - scores.sum(), 0.01)  # A classic scorer's votes may add up to more than 1.
    scores[[page == answer.query[-1] for page, _ in answer.predictions]] = 0
    going_on = np.array([elsewhere, *scores]) * answer.onward / (elsewhere + scores.sum())
    return np.maximum([1 - answer.onward, *going_on], LEAST_CHANCE)


def _smoothed(counts: Floats, prior: Floats, prior_views: float) -> Floats:
    return (counts + prior_views * prior) / (counts.sum() + prior_views)


def _logits(features: Floats, weights: Floats) -> Floats:
    return np.where(features[..., -1], features[..., :-1] @ weights, -np.inf)


def _softmax(features: Floats, weights: Floats) -> Floats:
    odds = np.exp(_logits(features, weights))
    return odds / odds.sum(axis=-1, keepdims=True)
