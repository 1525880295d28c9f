"""How well the scorers predict your clicks, beside simple baselines."""

from foretree.evaluation.baselines import BASELINES, Baseline
from foretree.evaluation.metrics import Estimate, Outcomes, ask, estimate
from foretree.evaluation.splits import Clicks, collect, sample_clicks, split

__all__ = [
    "BASELINES",
    "Baseline",
    "Clicks",
    "Estimate",
    "Outcomes",
    "ask",
    "collect",
    "estimate",
    "sample_clicks",
    "split",
]
