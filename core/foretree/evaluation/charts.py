"""The geometry of the report's line charts. The template draws them as SVG."""

from collections.abc import Callable, Iterable
from itertools import count
from math import ceil, floor, log10
from typing import NamedTuple

from foretree.evaluation.results import FEWEST_CASES, Evaluation, Result

MOST_TICKS = 6
FEWEST_POINTS = 3
"""Fewer points than this are stray dots, which show no trend."""

Pairs = list[tuple[float, float]]


class Axis(NamedTuple):
    title: str
    ticks: list[float]
    """From one end to the other."""
    label: Callable[[float], str]
    scale: Callable[[float], float] = float

    def share(self, value: float) -> float:
        low, high = self.scale(self.ticks[0]), self.scale(self.ticks[-1])
        return (self.scale(value) - low) / (high - low)


class Chart(NamedTuple):
    x: Axis
    y: Axis
    lines: dict[str, Pairs]

    def place(self, x: float, y: float) -> tuple[float, float]:
        """In percent of the plot, from its top left corner."""
        return round(100 * self.x.share(x), 2), round(100 * (1 - self.y.share(y)), 2)


def learning_chart(evaluation: Evaluation) -> Chart | None:
    lines = _lines(evaluation, lambda r: ((p.events, p.mrr.value) for p in r.learning_curve))
    if not lines:
        return None
    events, values = zip(*(pair for line in lines.values() for pair in line))
    if evaluation.steps:
        x = Axis("Events learned", _ticks(max(events)), _short)
    elif evaluation.live:
        x = Axis("Events learned", _ticks(max(events), min(events)), _short)
    else:
        ticks = sorted(set(events)) if len(set(events)) > 1 else [events[0] / 2, events[0]]
        x = Axis("Newest events learned", ticks, _short, log10)
    return Chart(x, Axis(f"MRR@{evaluation.k}", _ticks(max(values)), "{:g}".format), lines)


def calibration_chart(evaluation: Evaluation) -> Chart | None:
    def pairs(result: Result) -> Pairs:
        line = [(b.score, b.precision) for b in result.calibration if b.clicks >= FEWEST_CASES]
        return line if len(line) >= FEWEST_POINTS else []

    x, y = Axis("Top score", _ticks(1), "{:g}".format), Axis("Right", _ticks(1), _percent)
    return Chart(x, y, lines) if (lines := _lines(evaluation, pairs)) else None


def threshold_chart(evaluation: Evaluation) -> Chart | None:
    lines = _lines(evaluation, lambda r: ((t.covered, t.precision) for t in r.sure_thresholds()))
    if not (lines := {name: line for name, line in lines.items() if len(line) >= FEWEST_POINTS}):
        return None
    best = max(precision for line in lines.values() for _, precision in line)
    x, y = Axis("Clicks covered", _ticks(1), _percent), Axis("Right", _ticks(best), _percent)
    return Chart(x, y, lines)


def _lines(
    evaluation: Evaluation, pairs: Callable[[Result], Iterable[tuple[float, float]]]
) -> dict[str, Pairs]:
    """The best result comes last, so that it is drawn on top."""
    return {each.name: line for each in evaluation.results[::-1] if (line := list(pairs(each)))}


def _ticks(top: float, bottom: float = 0) -> list[float]:
    """Round numbers from at most `bottom` to at least `top`."""
    span = top - bottom or 1
    steps = (digit * 10.0**power for power in count(floor(log10(span)) - 1) for digit in (1, 2, 5))
    step = next(step for step in steps if span / step <= MOST_TICKS)
    last = ceil(round((bottom + span) / step, 9))
    return [number * step for number in range(floor(bottom / step), last + 1)]


def _short(value: float) -> str:
    size, unit = next((each for each in ((1e6, "M"), (1e3, "k")) if value >= each[0]), (1, ""))
    return f"{float(f'{value / size:.3g}'):g}{unit}"


def _percent(share: float) -> str:
    return f"{100 * share:g}%"
