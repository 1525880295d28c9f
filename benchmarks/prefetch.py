"""What prefetching would have done on a day of NASA's log: `python -m benchmarks.prefetch`.

Visits are taken in the order of their start, from an empty model. Each is predicted page by page,
and learned afterwards. Both predictors work under the service's and the script's default rules.
"""

from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.harness import data_path
from foretree import Model
from foretree.evaluation import BASELINES, collect, prefetching
from foretree.evaluation.prefetching import MIN_VISITORS, THRESHOLDS, Prefetches, Visit
from foretree.readers import read
from foretree.web.prefetching import BUDGET, PrefetchPolicy

LOG = "logs/nasa-1995-08-01.tsv"
WASTES = (0.7, 0.75, 0.8, 0.85, 0.9)
MARKOV_CANDIDATES = 10


def visits_of(log: Path) -> list[Visit]:
    return list(prefetching.visits_in(collect(read(log))))


def replay(log: Path) -> tuple[Prefetches, Prefetches]:
    """foretree's prefetches, and those of a first-order Markov chain."""
    visits = visits_of(log)
    ours = prefetching.replay(Model(min_visitors=MIN_VISITORS), visits)
    return ours, Prefetches.of(_markov(visits), ours.views, ours.navigations)


def _markov(visits: list[Visit]) -> list[tuple[float, bool]]:
    chain, policy, viewers, rows = BASELINES["markov"](), PrefetchPolicy(), defaultdict(set), []

    def is_public(page):
        return len(viewers[page]) >= MIN_VISITORS

    for pages, visitor, _ in visits:
        for current, following in zip(pages, [*pages[1:], None]):
            # The service takes a page that too few have seen for one that nobody has.
            trail = [current if is_public(current) else "\0"]
            rows += [
                (score, page == following)
                for page, score in chain.predict(trail, MARKOV_CANDIDATES)
                if page != current and policy.allows(page) and is_public(page)
            ][:BUDGET]
        chain.fit([pages])
        for page in pages:
            viewers[page].add(visitor)
    return rows


def coverage_within(prefetches: Prefetches, waste: float) -> float:
    """The most that any threshold covers while it wastes no more than this."""
    choices = map(prefetches.at, np.linspace(0, 1, 1001))
    return max((each.covered for each in choices if each.wasted <= waste), default=0)


def main() -> None:
    ours, _ = both = replay(data_path(LOG))
    print(f"{ours.navigations:,} navigations\n")
    print("| Threshold | Prefetches | Navigations covered | Prefetches wasted |\n|---|---|---|---|")
    for at in map(ours.at, THRESHOLDS):
        print(f"| {at.threshold} | {at.prefetches:,} | {at.covered:.1%} | {at.wasted:.1%} |")
    print("\n| Mean chance | Prefetches | Used |\n|---|---|---|")
    for band in ours.bands():
        print(f"| {band.chance:.1%} | {band.prefetches:,} | {band.used:.1%} |")
    print("\n| Wasted at most | foretree covers | Markov covers |\n|---|---|---|")
    for waste in WASTES:
        shares = (f"{coverage_within(each, waste):.1%}" for each in both)
        print(f"| {waste:.0%} | {' | '.join(shares)} |")


if __name__ == "__main__":
    main()
