"""The lift of one group's mean over another's, with an interval that holds however often one looks.

An ordinary 95% interval that is watched as visitors arrive excludes the truth sooner or later.
This is a confidence sequence instead: the normal mixture of Robbins (1970), on the logarithm of the
ratio of the means. The chance that it ever excludes the truth is about 5% at most.
"""

from math import expm1, log, sqrt
from typing import NamedTuple

from msgspec import Struct

ERROR_RATE = 0.05
EXPECTED_LIFT = 0.2
"""The interval is narrowest for lifts of about this size. It is valid for any."""
ENOUGH = 20
"""Each group needs this many visitors with a value above 0, or its mean is far from normal."""


class Sample(Struct, array_like=True):
    """One group's values, one for each visitor."""

    size: int = 0
    above_zero: int = 0
    total: float = 0
    squares: float = 0

    @property
    def mean(self) -> float:
        return self.total / self.size

    def replace(self, old: float, new: float) -> None:
        """Change one visitor's value. A visitor starts at 0."""
        self.above_zero += (new > 0) - (old > 0)
        self.total += new - old
        self.squares += new * new - old * old

    def __add__(self, other: "Sample") -> "Sample":
        sizes = self.size + other.size, self.above_zero + other.above_zero
        return Sample(*sizes, self.total + other.total, self.squares + other.squares)


class Lift(NamedTuple):
    """0.1 is 10% more than the control group."""

    estimate: float
    low: float
    high: float

    @property
    def sign(self) -> int:
        """0 while it is too early to tell."""
        return (self.low > 0) - (self.high < 0)


def lift(treated: Sample, control: Sample) -> Lift | None:
    if min(treated.above_zero, control.above_zero) < ENOUGH:
        return None
    # A small group that has yet to see a large order understates its own spread.
    pooled = _relative_variance(treated + control)
    variance = sum(max(_relative_variance(each), pooled) / each.size for each in (treated, control))
    centre, prior = log(treated.mean / control.mean), EXPECTED_LIFT**2
    evidence = log((variance + prior) / variance) - 2 * log(ERROR_RATE)
    margin = sqrt(variance * (variance + prior) / prior * evidence)
    return Lift(expm1(centre), expm1(centre - margin), expm1(centre + margin))


def _relative_variance(sample: Sample) -> float:
    """The variance over the squared mean. It is kept above 0, where all values are equal."""
    return max(sample.squares / sample.size / sample.mean**2 - 1, 1e-6)
