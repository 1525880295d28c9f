"""What an evaluation found. These structs are also the shape of its JSON."""

from msgspec import Struct

from foretree.evaluation.metrics import Bin, Estimate, Threshold


class Point(Struct):
    """A point of the learning curve: the MRR after learning this many events."""

    events: int
    mrr: Estimate


class Result(Struct):
    name: str
    is_baseline: bool
    hit_rate: dict[int, Estimate]
    """By k, like `mrr` and `coverage`."""
    mrr: dict[int, Estimate]
    coverage: dict[int, float]
    answered: Estimate
    seconds_per_query: float
    calibration_error: float | None
    """None where scores are not probabilities."""
    calibration: list[Bin]
    thresholds: list[Threshold]
    learning_curve: list[Point]


class Lead(Struct):
    """How far the best scorer's MRR is above the best baseline's, on the same clicks."""

    scorer: str
    baseline: str
    mrr: Estimate


class Size(Struct):
    sessions: int
    events: int


class Evaluation(Struct):
    train: Size
    test: Size
    clicks: int
    """How many of the test sessions' clicks were predicted."""
    steps: int | None
    """In how many steps the test sessions were learned after being predicted, if at all."""
    k: int
    """The largest k. It orders the results, and the lead and the learning curves use it."""
    results: list[Result]
    lead: Lead

    def method(self) -> str:
        train, test = (
            f"{size.sessions:,} sessions ({size.events:,} events)"
            for size in (self.train, self.test)
        )
        learned = f"Learned {train}, then predicted" if self.train.sessions else "Predicted"
        stream = self.steps and f", in {self.steps:,} steps, each learned once it was predicted"
        return f"{learned} {self.clicks:,} clicks of {test}{stream or ''}."

    def verdict(self) -> str:
        scorer, baseline, gain = self.lead.scorer, self.lead.baseline, self.lead.mrr
        theirs = next(each.mrr[self.k].value for each in self.results if each.name == baseline)
        share = f" ({gain.value / theirs:+.1%})" if theirs else ""
        rival = f"the best baseline, {baseline}"
        if gain.low > 0:
            finding = f"{scorer} beats {rival}"
        elif gain.high < 0:
            finding = f"{scorer} loses to {rival}"
        else:
            finding = f"These clicks cannot tell {scorer} from {rival}"
        interval = f"95% interval {gain.low:+.3f} to {gain.high:+.3f}"
        return f"{finding}: MRR@{self.k} {gain.value:+.3f}{share}, {interval}."
