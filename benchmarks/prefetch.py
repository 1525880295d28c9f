"""What prefetching would have done on a day of NASA's log: `python -m benchmarks.prefetch`.

Visits are taken in the order of their start, from an empty model. Each is predicted page by page,
and learned afterwards. Both predictors work under the service's and the script's default rules.
"""

from collections import defaultdict
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.harness import data_path
from foretree import Model
from foretree.evaluation import BASELINES
from foretree.readers import read
from foretree.web.prefetching import PrefetchPolicy
from foretree_stream.http.public.messages import CANDIDATES, Trail
from foretree_stream.settings import MODEL_DEFAULTS

LOG = "logs/nasa-1995-08-01.tsv"
THRESHOLDS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.5)
WASTES = (0.7, 0.75, 0.8, 0.85, 0.9)
MIN_VISITORS, BUDGET = MODEL_DEFAULTS["min_visitors"], Trail([]).budget


class Prefetches(NamedTuple):
    """All that would be prefetched at a threshold of 0."""

    scores: np.ndarray
    used: np.ndarray
    navigations: int

    def at(self, threshold: float) -> tuple[float, float]:
        """The share of navigations prefetched, and the share of prefetches wasted."""
        used = self.used[self.scores >= threshold]
        return used.sum() / self.navigations, (1 - used.mean() if len(used) else 0)

    def coverage_within(self, waste: float) -> float:
        """The most that any threshold covers while it wastes no more than this."""
        figures = map(self.at, np.linspace(0, 1, 1001))
        return max((covered for covered, wasted in figures if wasted <= waste), default=0)


def replay(log: Path) -> dict[str, Prefetches]:
    model, markov = Model(min_visitors=MIN_VISITORS), BASELINES["markov"]()
    predictors = {"foretree": model, "Markov": markov}
    allows, viewers = cache(PrefetchPolicy().allows), defaultdict(set)
    prefetches: dict[str, list[tuple[float, bool]]] = {name: [] for name in predictors}
    navigations = 0

    def is_public(page):
        return len(viewers[page]) >= MIN_VISITORS

    for number, record in enumerate(read(log).records()):
        visit = [page for page, _ in groupby(record.items)]  # The script reports no reload.
        navigations += len(visit) - 1
        # After a visit's last page, every prefetch is wasted.
        for seen, following in enumerate([*visit[1:], None], 1):
            # The listener takes a page that too few have seen for one that nobody has.
            trail = [page if is_public(page) else f"\0{page}" for page in visit[:seen]]
            for name, predictor in predictors.items():
                onward = model.chance_of_going_on(trail) if predictor is model else 1
                prefetches[name] += [
                    (onward * score, page == following)
                    for page, score in predictor.predict(trail, CANDIDATES)
                    if page != trail[-1] and allows(page) and is_public(page)
                ][:BUDGET]
        model.add(visit, number, record.visitor, record.time)
        markov.fit([visit])
        for page in visit:
            viewers[page].add(record.visitor)
    return {
        name: Prefetches(*map(np.array, zip(*rows)), navigations)
        for name, rows in prefetches.items()
    }


def main() -> None:
    ours, theirs = replay(data_path(LOG)).values()
    print(f"{ours.navigations:,} navigations\n")
    print("| Threshold | foretree: prefetched | wasted | Markov: prefetched | wasted |")
    print("|---|---|---|---|---|")
    for threshold in THRESHOLDS:
        shares = (*ours.at(threshold), *theirs.at(threshold))
        print(f"| {threshold} | " + " | ".join(f"{share:.1%}" for share in shares) + " |")
    print("\n| Wasted at most | foretree: prefetched | Markov: prefetched |\n|---|---|---|")
    for waste in WASTES:
        covered = ours.coverage_within(waste), theirs.coverage_within(waste)
        print(f"| {waste:.0%} | {covered[0]:.1%} | {covered[1]:.1%} |")


if __name__ == "__main__":
    main()
