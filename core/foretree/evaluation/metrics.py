"""From answers to figures. Clicks of one session are alike, so intervals count in sessions."""

from collections.abc import Sequence
from itertools import islice
from math import nan, sqrt
from statistics import NormalDist
from time import process_time
from typing import NamedTuple, Protocol

import numpy as np
from msgspec import Struct

from foretree.evaluation.splits import Clicks
from foretree.kernels.jit import Floats, Longs
from foretree.records import Prediction

CONFIDENCE = 0.95
Z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
CALIBRATION_BINS = 10
THRESHOLDS = 50
QUERIES_PER_CALL = 256
"""Few enough that a model answers them on the calling thread."""


class Predictor(Protocol):
    def predict_many(self, queries: list[list[str]], /, k: int) -> list[list[Prediction]]: ...


class Estimate(Struct, frozen=True):
    """A mean with its 95% confidence interval."""

    value: float
    low: float
    high: float


class Bin(Struct, frozen=True):
    """Clicks with like top scores: their mean score, and how often that prediction was right."""

    score: float
    precision: float
    clicks: int


class Threshold(Struct, frozen=True):
    """What acting only on a top score of at least `score` covers, and how often it is right."""

    score: float
    covered: float
    precision: float
    clicks: int


class Outcomes(NamedTuple):
    """How one predictor fared on each click."""

    sessions: Longs
    places: Longs
    """The target's place in the answer, from 1, or 0."""
    top_scores: Floats
    """NaN where there was no answer."""
    offered: dict[str, int]
    """The best place that each item ever took."""
    seconds: float
    """Of processor time."""

    def hit_rate(self, k: int) -> Estimate:
        return estimate(self.reciprocal_ranks(k) > 0, self.sessions)

    def mrr(self, k: int) -> Estimate:
        return estimate(self.reciprocal_ranks(k), self.sessions)

    def answered(self) -> Estimate:
        return estimate(~np.isnan(self.top_scores), self.sessions)

    def coverage(self, k: int, catalogue: Sequence[str]) -> float:
        """The share of the catalogue that was ever among the top `k`."""
        return sum(self.offered.get(item, k + 1) <= k for item in catalogue) / len(catalogue)

    def reciprocal_ranks(self, k: int) -> Floats:
        return ((self.places > 0) & (self.places <= k)) / np.maximum(self.places, 1)

    def calibration(self) -> list[Bin]:
        """The answers in bins of equal width by their top score, taken as a probability."""
        scores, right = self._top_predictions()
        bins = np.minimum(scores * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(np.int64)
        return [
            Bin(float(scores[within].mean()), float(right[within].mean()), int(within.sum()))
            for within in (bins == number for number in np.unique(bins))
        ]

    def calibration_error(self) -> float:
        """The expected gap between the top score and how often it is right."""
        bins = self.calibration()
        gaps = sum(each.clicks * abs(each.score - each.precision) for each in bins)
        return gaps / max(1, sum(each.clicks for each in bins))

    def thresholds(self) -> list[Threshold]:
        """From the strictest threshold to none, at about even steps in the share covered."""
        scores, right = self._top_predictions()
        if not len(scores):
            return []
        levels = np.quantile(scores, np.arange(THRESHOLDS) / THRESHOLDS, method="lower")
        return [
            Threshold(level, len(above) / len(self.places), float(above.mean()), len(above))
            for level in np.unique(levels)[::-1].tolist()
            for above in [right[scores >= level]]
        ]

    def _top_predictions(self) -> tuple[Floats, Floats]:
        answered = ~np.isnan(self.top_scores)
        return self.top_scores[answered], self.reciprocal_ranks(1)[answered]


def ask(predictor: Predictor, clicks: Clicks, k: int = 10, **filters: bool) -> Outcomes:
    """Put every click's query to a model or a baseline. `filters` go to its `predict_many`."""
    places, top_scores, seconds = [], [], 0.0
    offered: dict[str, int] = {}
    queries, targets = clicks.queries(), iter(clicks.targets())
    while some := list(islice(queries, QUERIES_PER_CALL)):
        began = process_time()
        answers = predictor.predict_many(some, k, **filters)
        seconds += process_time() - began
        for answer, target in zip(answers, targets):
            ranks = {item: place for place, (item, _) in enumerate(answer, 1)}
            places.append(ranks.get(target, 0))
            top_scores.append(answer[0].score if answer else nan)
            _keep_best(offered, ranks)
    return Outcomes(clicks.sessions, np.array(places, int), np.array(top_scores), offered, seconds)


def joined(parts: Sequence[Outcomes]) -> Outcomes:
    sessions, places, top_scores, offers, seconds = zip(*parts)
    offered: dict[str, int] = {}
    for ranks in offers:
        _keep_best(offered, ranks)
    columns = np.concatenate(sessions), np.concatenate(places), np.concatenate(top_scores)
    return Outcomes(*columns, offered, sum(seconds))


def estimate(values: np.ndarray, sessions: Longs) -> Estimate:
    """The mean of values from 0 to 1, in Wilson's interval for the effective sample size."""
    mean, (variance, clusters) = float(values.mean()), _clustered_variance(values, sessions)
    size = mean * (1 - mean) / variance if variance else clusters
    shrink = Z * Z / size
    centre = (mean + shrink / 2) / (1 + shrink)
    reach = sqrt(shrink * mean * (1 - mean) + shrink * shrink / 4) / (1 + shrink)
    return Estimate(mean, max(0.0, min(mean, centre - reach)), min(1.0, max(mean, centre + reach)))


def difference(ours: Floats, theirs: Floats, sessions: Longs) -> Estimate:
    """Of two means, taken click by click, which is far surer than either figure alone."""
    scaled = estimate((ours - theirs + 1) / 2, sessions)
    return Estimate(2 * scaled.value - 1, 2 * scaled.low - 1, 2 * scaled.high - 1)


def _clustered_variance(values: np.ndarray, sessions: Longs) -> tuple[float, int]:
    """The variance of the mean when whole sessions are drawn, and how many sessions there are."""
    _, numbers = np.unique(sessions, return_inverse=True)
    residuals = np.bincount(numbers, values - values.mean()).round(12)
    clusters = len(residuals)
    spread = float(residuals @ residuals) / len(values) ** 2
    return (spread * clusters / (clusters - 1) if clusters > 1 else 0.0), clusters


def _keep_best(offered: dict[str, int], ranks: dict[str, int]) -> None:
    for item, place in ranks.items():
        if place < offered.get(item, place + 1):
            offered[item] = place
