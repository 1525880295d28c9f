"""What prefetching would have done: visits replayed through the service's own steps."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from foretree.answering.calibration import CANDIDATES, Calibrator
from foretree.answering.requests import Request
from foretree.evaluation.batches import under_visitor_ids, visitor_ids
from foretree.kernels.jit import Flags, Floats
from foretree.model import Model
from foretree.records import Batch, Item
from foretree.web.prefetching import PrefetchPolicy

MIN_VISITORS = 3
"""As the service has it."""
TRAIL = 20
"""As the browser script has it."""
THRESHOLDS = (0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5)
BANDS = 10
FEWEST_PREFETCHES = 30
LEAST_USE = 0.25
"""The recommended threshold is the lowest at which this share of the prefetches is used."""


class Choice(Struct):
    """What fetching at once would do at one threshold."""

    threshold: float
    prefetches: int
    covered: float
    """The share of navigations that went to a page so fetched."""
    wasted: float


class Band(Struct):
    """Prefetches with like chances: their mean chance, and the share that was used."""

    chance: float
    used: float
    prefetches: int


class Prefetching(Struct):
    views: int
    navigations: int
    choices: list[Choice]
    bands: list[Band]
    recommended: Choice | None

    def advice(self) -> str:
        if not (choice := self.recommended):
            return (
                f"At no threshold were {LEAST_USE:.0%} of {FEWEST_PREFETCHES} or more prefetches "
                'used. Set data-budget="0" on the tag, to prefetch only on hover.'
            )
        return (
            f'To prefetch, set data-threshold="{choice.threshold:g}" on the tag. It would have '
            f"fetched {choice.covered:.1%} of navigations at once, and wasted {choice.wasted:.0%} "
            "of those requests."
        )


class Prefetches(NamedTuple):
    """All that would be fetched at once at a threshold of 0."""

    chances: Floats
    used: Flags
    views: int
    navigations: int

    @classmethod
    def of(cls, rows: list[tuple[float, bool]], views: int, navigations: int) -> "Prefetches":
        chances, used = np.array(rows, np.float64).reshape(-1, 2).T
        return cls(chances, used > 0, views, navigations)

    def at(self, threshold: float) -> Choice:
        used = self.used[self.chances >= threshold]
        wasted = 1 - float(used.mean()) if len(used) else 0.0
        return Choice(threshold, len(used), int(used.sum()) / max(self.navigations, 1), wasted)

    def bands(self) -> list[Band]:
        numbers = np.minimum(self.chances * BANDS, BANDS - 1).astype(np.int64)
        return [
            Band(float(self.chances[rows].mean()), float(self.used[rows].mean()), int(rows.sum()))
            for rows in (numbers == number for number in np.unique(numbers))
        ]

    def summary(self) -> Prefetching:
        choices = [each for each in map(self.at, THRESHOLDS) if each.prefetches]
        sure = (each for each in choices if each.prefetches >= FEWEST_PREFETCHES)
        recommended = next((each for each in sure if 1 - each.wasted >= LEAST_USE), None)
        bands = [band for band in self.bands() if band.prefetches >= FEWEST_PREFETCHES]
        return Prefetching(self.views, self.navigations, choices, bands, recommended)


class Visit(NamedTuple):
    pages: list[str]
    visitor: Item | None = None
    time: float | None = None


def evaluate_prefetching(train: Batch, test: Batch, views: int | None) -> Prefetching | None:
    """Learn `train`, and replay the first `views` of `test`. None unless the items are pages."""
    if 2 * sum(name.startswith("/") for name in test.names) <= len(test.names):
        return None
    model = Model(min_visitors=MIN_VISITORS).fit(under_visitor_ids(train))
    return replay(model, visits_in(test, views)).summary()


def visits_in(batch: Batch, views: int | None = None) -> Iterator[Visit]:
    """The first sessions, with about so many page views. The script reports no reload."""
    times = np.full(len(batch.lengths), np.nan) if batch.times is None else batch.times
    seen = 0
    for items, visitor, time in zip(batch.sessions(), visitor_ids(batch), times.tolist()):
        if views is not None and seen >= views:
            return
        pages = [page for page, _ in groupby(items)]
        seen += len(pages)
        yield Visit(pages, visitor, None if np.isnan(time) else time)


def replay(model: Model, visits: Iterable[Visit]) -> Prefetches:
    """Plan for each page of a visit, then learn it. On its last page all prefetches are wasted."""
    calibrator, policy = Calibrator(), PrefetchPolicy()
    rows, views, navigations = [], 0, 0
    for number, (pages, visitor, time) in enumerate(visits):
        trails = (pages[max(end - TRAIL, 0) : end] for end in range(1, len(pages) + 1))
        requests = [Request(items=[*trail], k=CANDIDATES) for trail in trails]
        answers = model.engine.answer(requests, trusted=False, onward=True)
        for answer, following in zip(answers, [*pages[1:], None]):
            forecast = calibrator.forecast(answer)
            chosen = policy.tiers(forecast.pages, threshold=0).pages
            rows += [(page.score or 0.0, page.item == following) for page in chosen]
            view = calibrator.observe(forecast, came_by_click=len(answer.query) > 1)
            if following:
                view.led_to(following)
        if due := calibrator.due():
            calibrator.fit(due)
        model.add(pages, number, visitor, time)
        views, navigations = views + len(pages), navigations + len(pages) - 1
    return Prefetches.of(rows, views, navigations)
