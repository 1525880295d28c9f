"""A task: cases that ask for a shelf, and the figures of each way to fill it."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from foretree.evaluation.metrics import estimate
from foretree.evaluation.results import Lead, Shelf, ShelfResult
from foretree.model import Model


class Case(NamedTuple):
    """One shelf to fill, and the items that would be right on it."""

    group: int
    """Cases of one group, such as a session or a customer, are alike. Intervals count groups."""
    targets: set[str]
    items: Sequence[str] = ()
    visitor: int | None = None
    candidates: Sequence[str] = ()


Ranker = Callable[[Case], Sequence[str]]


class Task(NamedTuple):
    name: str
    method: str
    """What a case is, to follow their number."""
    cases: list[Case]
    ask: Callable[[Model, Case], Sequence[tuple[str, float]]]
    baselines: dict[str, Ranker]
    k: int

    def run(self, models: Mapping[str, Model]) -> Shelf:
        """The models must have been fitted to the training part `under_visitor_ids`."""
        rights = {
            name: self._right([[item for item, _ in self.ask(model, case)] for case in self.cases])
            for name, model in models.items()
        }
        rights |= {
            name: self._right(list(map(rank, self.cases))) for name, rank in self.baselines.items()
        }
        groups = np.array([case.group for case in self.cases])
        ranks = {name: right.any(1) / (right.argmax(1) + 1) for name, right in rights.items()}
        results = [
            ShelfResult(
                name,
                is_baseline=name in self.baselines,
                hit_rate=estimate(ranks[name] > 0, groups),
                mrr=estimate(ranks[name], groups),
                precision=estimate(right.mean(1), groups),
            )
            for name, right in rights.items()
        ]
        results.sort(key=lambda result: -result.mrr.value)
        lead = Lead.of(ranks, self.baselines, groups)
        return Shelf(self.name, f"{len(self.cases):,} {self.method}.", results, lead)

    def _right(self, shelves: Sequence[Sequence[str]]) -> np.ndarray:
        """For each case and place, whether the item there is right."""
        right = np.zeros((len(shelves), self.k), np.bool_)
        for row, shelf, case in zip(right, shelves, self.cases):
            row[: len(shelf)] = [item in case.targets for item in shelf[: self.k]]
        return right
