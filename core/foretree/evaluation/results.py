"""What an evaluation found. These structs are also the shape of its JSON."""

from collections.abc import Container, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self

from msgspec import Struct

from foretree.evaluation.metrics import Bin, Estimate, Threshold, difference
from foretree.evaluation.prefetching import Prefetching
from foretree.kernels.jit import Floats, Longs
from foretree.records import Batch

if TYPE_CHECKING:
    import pyarrow as pa

FEWEST_CASES = 30
"""A figure from fewer clicks or cases is mostly chance, and supports no verdict."""


class Point(Struct):
    """A point of the learning curve: the MRR after learning this many events."""

    events: int
    mrr: Estimate


class Accuracy(Struct):
    """Both by k."""

    hit_rate: dict[int, Estimate]
    mrr: dict[int, Estimate]


class Result(Struct):
    name: str
    is_baseline: bool
    hit_rate: dict[int, Estimate]
    """By k, like `mrr` and `coverage`."""
    mrr: dict[int, Estimate]
    unseen: Accuracy | None
    """On the clicks whose target is not in the query, if there are any."""
    coverage: dict[int, float]
    answered: Estimate
    seconds_per_query: float
    calibration_error: float | None
    """None where scores are not probabilities."""
    calibration: list[Bin]
    thresholds: list[Threshold]
    learning_curve: list[Point]

    def sure_thresholds(self) -> list[Threshold]:
        """Those that cover enough clicks for their precision to mean something."""
        return [each for each in self.thresholds if each.clicks >= FEWEST_CASES]

    def __repr__(self) -> str:
        k = max(self.mrr)
        return f"<Result of {self.name}: MRR@{k} {self.mrr[k].value:.3f}>"


class Lead(Struct):
    """How far the best scorer's MRR is above the strongest baseline's, on the same cases."""

    scorer: str
    baseline: str
    mrr: Estimate
    scorer_mrr: float
    baseline_mrr: float
    cases: int

    @classmethod
    def of(cls, ranks: Mapping[str, Floats], baselines: Container[str], sessions: Longs) -> Self:
        """From each predictor's reciprocal ranks."""
        best_first = sorted(ranks, key=lambda name: -ranks[name].mean())
        scorer = next(name for name in best_first if name not in baselines)
        baseline = next(name for name in best_first if name in baselines)
        ours, theirs = ranks[scorer], ranks[baseline]
        gain = difference(ours, theirs, sessions)
        return cls(scorer, baseline, gain, float(ours.mean()), float(theirs.mean()), len(ours))

    def verdict(self, k: int, noun: str = "clicks") -> str:
        # Both figures and their difference, and no ratio: beside a baseline near 0 it misleads.
        gain, rival = self.mrr, f"the strongest baseline, {self.baseline}"
        if self.cases < FEWEST_CASES or gain.low <= 0 <= gain.high:
            finding = f"These {self.cases:,} {noun} cannot tell {self.scorer} from {rival}"
        else:
            finding = f"{self.scorer} {'beats' if gain.low > 0 else 'loses to'} {rival}"
        return (
            f"{finding}: MRR@{k} {self.scorer_mrr:.3f} against {self.baseline_mrr:.3f} "
            f"({gain.value:+.3f}, 95% interval {gain.low:+.3f} to {gain.high:+.3f})."
        )


class ShelfResult(Struct):
    name: str
    is_baseline: bool
    hit_rate: Estimate
    mrr: Estimate
    """Of the first right item, where several are right."""
    precision: Estimate
    """The share of the shelf's k places that held a right item."""


class Shelf(Struct):
    """One shelf, or `rank`, beside its baselines."""

    name: str
    method: str
    results: list[ShelfResult]
    lead: Lead

    def title(self) -> str:
        return "Ranking a page" if self.name == "rank" else f"The shelf {self.name}"

    def __repr__(self) -> str:
        return f"<Shelf {self.name}: {_summary(self.lead)}>"


class Size(Struct):
    sessions: int
    events: int

    @classmethod
    def of(cls, batch: Batch) -> Self:
        return cls(len(batch.lengths), len(batch.codes))


class Evaluation(Struct):
    train: Size
    test: Size
    clicks: int
    """How many of the test sessions' clicks were predicted."""
    steps: int | None
    """In how many steps the test sessions were learned after being predicted, if at all."""
    live: bool
    """Whether they were learned click by click."""
    k: int
    """The largest k. It orders the results, and the leads, curves and shelves use it."""
    results: list[Result]
    lead: Lead
    unseen_lead: Lead | None
    shelves: list[Shelf] = []
    prefetching: Prefetching | None = None
    """Only where the items are pages."""

    def method(self) -> str:
        train, test = (
            f"{size.sessions:,} sessions ({size.events:,} events)"
            for size in (self.train, self.test)
        )
        learned = f"Learned {train}, then predicted" if self.train.sessions else "Predicted"
        how = ", learning click by click in order of time" if self.live else ""
        if self.steps:
            how = f", in {self.steps:,} steps, each learned once it was predicted"
        unseen = self.unseen_lead.cases if self.unseen_lead else 0
        return (
            f"{learned} {self.clicks:,} clicks of {test}{how}. "
            f"{unseen:,} of them went to an unseen target: an item not yet in its session."
        )

    def verdict(self) -> str:
        return self.lead.verdict(self.k)

    def table(self) -> "pa.Table":
        """A row for each task, predictor and k. `to_pandas()` makes it a data frame."""
        import pyarrow as pa

        return pa.Table.from_pylist(list(self._rows()))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.table().__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        return f"<Evaluation of {self.clicks:,} clicks, top {self.k}: {_summary(self.lead)}>"

    def _rows(self) -> Iterator[dict[str, Any]]:
        for result in self.results:
            for k, mrr in result.mrr.items():
                yield _row("all targets", self.lead, result, k, result.hit_rate[k], mrr)
        for result in self.results:
            if self.unseen_lead and (unseen := result.unseen):
                for k, mrr in unseen.mrr.items():
                    yield _row(
                        "unseen targets", self.unseen_lead, result, k, unseen.hit_rate[k], mrr
                    )
        for shelf in self.shelves:
            for each in shelf.results:
                yield _row(shelf.name, shelf.lead, each, self.k, each.hit_rate, each.mrr)


def _row(
    task: str, lead: Lead, result: Result | ShelfResult, k: int, hit_rate: Estimate, mrr: Estimate
) -> dict[str, Any]:
    row = {"task": task, "predictor": result.name, "is_baseline": result.is_baseline, "k": k}
    for name, figure in ("hit_rate", hit_rate), ("mrr", mrr):
        row |= {name: figure.value, f"{name}_low": figure.low, f"{name}_high": figure.high}
    return row | {"cases": lead.cases}


def _summary(lead: Lead) -> str:
    return (
        f"MRR {lead.scorer_mrr:.3f} for {lead.scorer}, "
        f"{lead.baseline_mrr:.3f} for the strongest baseline, {lead.baseline}"
    )
