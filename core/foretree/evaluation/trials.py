"""The two ways to try a predictor: learn and then predict, or predict and learn in turns."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from foretree.evaluation.baselines import Baseline
from foretree.evaluation.metrics import Outcomes, ask, joined
from foretree.evaluation.results import Point
from foretree.evaluation.splits import Clicks, part
from foretree.model import Model
from foretree.records import Batch

Maker = Callable[[], Model | Baseline]

CURVE_SHARES = (1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2)
CURVE_CLICKS = 2_500
STREAM_POINTS = 10


class Trial(NamedTuple):
    train: Batch
    clicks: Clicks
    k: int

    def held_out(self, make: Maker, learning_curve: bool) -> tuple[Outcomes, list[Point]]:
        """Learn nothing from the test sessions. The curve tries the newest shares of `train`."""
        outcomes = ask(make().fit(self.train), self.clicks, self.k)
        if not learning_curve:
            return outcomes, []
        count, some = len(self.train.lengths), self.clicks.where(slice(CURVE_CLICKS))
        points = []
        for size in sorted({int(share * count) for share in CURVE_SHARES} - {0}):
            newest = part(self.train, count - size, count)
            mrr = ask(make().fit(newest), some, self.k).mrr(self.k)
            points.append(Point(len(newest.codes), mrr))
        # The last point rests on the same clicks as the others, so that their luck is the same.
        first = outcomes._replace(sessions=some.sessions, places=outcomes.places[:CURVE_CLICKS])
        return outcomes, [*points, Point(len(self.train.codes), first.mrr(self.k))]

    def streamed(self, make: Maker, steps: int) -> tuple[Outcomes, list[Point]]:
        """Predict a step's clicks, learn its sessions, and go on to the next."""
        test, predictor = self.clicks.batch, make().fit(self.train)
        edges = np.linspace(0, len(test.lengths), steps + 1).astype(int).tolist()
        stretches: dict[int, list[tuple[int, Outcomes]]] = {}
        events = len(self.train.codes)
        for step, (first, end) in enumerate(pairwise(edges)):
            due = self.clicks.where((first <= self.clicks.sessions) & (self.clicks.sessions < end))
            if len(due.sessions):
                stretch = stretches.setdefault(step * STREAM_POINTS // steps, [])
                stretch.append((events, ask(predictor, due, self.k)))
            sessions = part(test, first, end)
            predictor.fit(sessions)
            events += len(sessions.codes)
        points, parts = [], []
        for stretch in stretches.values():
            learned, outcomes = zip(*stretch)
            parts.append(joined(outcomes))
            points.append(Point(sum(learned) // len(learned), parts[-1].mrr(self.k)))
        return joined(parts), points
