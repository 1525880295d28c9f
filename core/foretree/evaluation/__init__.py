"""How well the scorers predict your clicks, beside simple baselines. Start with `evaluate`."""

from foretree.evaluation.baselines import BASELINES, LIVE_BASELINES, Baseline, Markov
from foretree.evaluation.batches import collect
from foretree.evaluation.comparison import evaluate
from foretree.evaluation.metrics import Estimate, Outcomes, ask, estimate
from foretree.evaluation.report import html_report
from foretree.evaluation.results import Evaluation
from foretree.evaluation.splits import Clicks, sample_clicks, split

__all__ = [
    "BASELINES",
    "LIVE_BASELINES",
    "Baseline",
    "Clicks",
    "Estimate",
    "Evaluation",
    "Markov",
    "Outcomes",
    "ask",
    "collect",
    "estimate",
    "evaluate",
    "html_report",
    "sample_clicks",
    "split",
]
