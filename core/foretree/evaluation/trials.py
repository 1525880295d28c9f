"""The protocols for next clicks: held out, streamed in steps, and live."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from foretree.errors import InputError
from foretree.evaluation.baselines import Baseline
from foretree.evaluation.batches import (
    actions,
    collect,
    part,
    select,
    session_numbers,
    under_visitor_ids,
    visitor_ids,
)
from foretree.evaluation.metrics import Outcomes, ask, joined
from foretree.evaluation.results import Point, Size
from foretree.evaluation.splits import TRAIN_SHARE, Clicks, sample_clicks, training_size
from foretree.kernels.jit import Longs
from foretree.learning.training import Sessions
from foretree.model import Model
from foretree.records import ACTIONS, Batch

Learner = Model | Baseline
Maker = Callable[[], Learner]

CURVE_SHARES = (1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2)
CURVE_CLICKS = 2_500
STREAM_POINTS = 10


class Run(NamedTuple):
    """How one predictor fared."""

    all: Outcomes
    unseen: Outcomes
    """On the clicks whose target is not in the query, asked with `exclude_seen`."""
    curve: list[Point]


class Step(NamedTuple):
    """The outcomes of some clicks of a stream, and how many events were learned before them."""

    learned: int
    all: Outcomes
    unseen: Outcomes


class HeldOut(NamedTuple):
    """Nothing is learned from the test sessions. The curve tries the newest shares of `train`."""

    train: Batch
    clicks: Clicks
    learning_curve: bool = False

    def sizes(self) -> tuple[Size, Size]:
        return Size.of(self.train), Size.of(self.clicks.batch)

    def run(self, make: Maker, k: int = 10) -> Run:
        outcomes, unseen = _ask_both(make().fit(self.train), self.clicks, k)
        if not self.learning_curve:
            return Run(outcomes, unseen, [])
        count, some = len(self.train.lengths), self.clicks.where(slice(CURVE_CLICKS))
        points = []
        for size in sorted({int(share * count) for share in CURVE_SHARES} - {0}):
            newest = part(self.train, count - size, count)
            points.append(Point(len(newest.codes), ask(make().fit(newest), some, k).mrr(k)))
        # The last point rests on the same clicks as the others, so that their luck is the same.
        first = outcomes._replace(sessions=some.sessions, places=outcomes.places[:CURVE_CLICKS])
        return Run(outcomes, unseen, [*points, Point(len(self.train.codes), first.mrr(k))])


class Streamed(NamedTuple):
    """Predict a step's clicks, learn its sessions, and go on to the next."""

    train: Batch
    clicks: Clicks
    steps: int

    def sizes(self) -> tuple[Size, Size]:
        return Size.of(self.train), Size.of(self.clicks.batch)

    def run(self, make: Maker, k: int = 10) -> Run:
        test, learner = self.clicks.batch, make().fit(self.train)
        edges = np.linspace(0, len(test.lengths), self.steps + 1).astype(int).tolist()
        learned, steps = len(self.train.codes), []
        for first, end in pairwise(edges):
            due = self.clicks.where((first <= self.clicks.sessions) & (self.clicks.sessions < end))
            if len(due.sessions):
                steps.append(Step(learned, *_ask_both(learner, due, k)))
            sessions = part(test, first, end)
            learner.fit(sessions)
            learned += len(sessions.codes)
        return _joined_run(steps, k)


class Live(NamedTuple):
    """Learn click by click in order of time, and predict each sampled click just before it."""

    train: Batch
    """The sessions that ended before the test period, which are learned in bulk."""
    clicks: Clicks
    """In order of time."""
    events: Longs
    """The events of all other sessions, in order of time."""
    test_events: int

    @classmethod
    def of(
        cls,
        sessions: Sessions,
        train_share: float = TRAIN_SHARE,
        clicks: int | None = 10_000,
        seed: int = 1,
    ) -> Self:
        """The test period follows the oldest `train_share` of the clicks."""
        batch = collect(sessions)
        if batch.event_times is None or np.isnan(batch.event_times).any():
            raise InputError(
                "the live protocol needs a time for every click: without times, stream in steps"
            )
        order, numbers = batch.event_times.argsort(kind="stable"), session_numbers(batch)
        tested = order[training_size(len(order), train_share, "clicks") :]
        is_open = np.zeros(len(batch.lengths), np.bool_)
        is_open[numbers[tested]] = True
        sample = sample_clicks(batch, clicks, seed, among=tested)
        sample = sample.where(np.lexsort((sample.events, batch.event_times[sample.events])))
        return cls(select(batch, ~is_open), sample, order[is_open[numbers[order]]], len(tested))

    def sizes(self) -> tuple[Size, Size]:
        train, whole = Size.of(self.train), Size.of(self.clicks.batch)
        test = Size(whole.sessions - train.sessions, self.test_events)
        return Size(train.sessions, whole.events - test.events), test

    def run(self, make: Maker, k: int = 10) -> Run:
        batch, learner = self.clicks.batch, make().fit(under_visitor_ids(self.train))
        assert batch.event_times is not None
        visitors, steps = visitor_ids(batch), list[Step]()
        is_sampled = np.isin(np.arange(len(batch.codes)), self.clicks.events)
        columns = is_sampled, batch.codes, session_numbers(batch), batch.event_times, actions(batch)
        rows = zip(*(column[self.events].tolist() for column in columns))
        for learned, (sampled, code, session, time, action) in enumerate(
            rows, len(self.train.codes)
        ):
            if sampled:
                click = self.clicks.where(slice(len(steps), len(steps) + 1))
                steps.append(Step(learned, *_ask_both(learner, click, k)))
            item, visitor = batch.names[code], visitors[session]
            learner.add([item], session=session, visitor=visitor, time=time, action=ACTIONS[action])
        return _joined_run(steps, k)


Trial = HeldOut | Streamed | Live


def _ask_both(learner: Learner, clicks: Clicks, k: int) -> tuple[Outcomes, Outcomes]:
    return ask(learner, clicks, k), ask(learner, clicks.unseen(), k, exclude_seen=True)


def _joined_run(steps: list[Step], k: int) -> Run:
    """The steps as one run, whose curve has a point for each tenth of them."""
    edges = sorted({len(steps) * point // STREAM_POINTS for point in range(STREAM_POINTS + 1)})
    curve = []
    for first, end in pairwise(edges):
        learned, outcomes, _ = zip(*steps[first:end])
        curve.append(Point(sum(learned) // len(learned), joined(outcomes).mrr(k)))
    _, outcomes, unseen = zip(*steps)
    return Run(joined(outcomes), joined(unseen), curve)
