"""The simple predictors that a scorer must beat."""

from collections.abc import Callable
from functools import partial

from foretree.evaluation.baselines.base import Baseline
from foretree.evaluation.baselines.markov import Markov
from foretree.evaluation.baselines.recent import Recent
from foretree.evaluation.baselines.session_knn import SessionKnn

__all__ = ["BASELINES", "LIVE_BASELINES", "Baseline", "Markov"]

TEN_MINUTES, TWO_HOURS = 600, 7_200

BASELINES: dict[str, Callable[[], Baseline]] = {
    "popular": partial(Markov, order=0),
    "recent": Recent,
    "markov": partial(Markov, order=1),
    "all-kth-order": partial(Markov, order=4),
    "dependency-graph": partial(Markov, order=1, gaps=[1] * 4),
    "sequential-rules": partial(Markov, order=1, gaps=[1 / gap for gap in range(1, 9)]),
    "session-knn": SessionKnn,
}

LIVE_BASELINES: dict[str, Callable[[], Baseline]] = {
    "popular-lately": partial(Markov, order=0, windows={0: TEN_MINUTES}),
    "markov-lately": partial(Markov, order=1, windows={0: TEN_MINUTES, 1: TWO_HOURS}),
}
"""These need each click's time, so only the live protocol tries them."""
