"""What benchmarks share.

A benchmark is a module here with a function `rows(quick: bool)` that yields `Row`s. Run it
with `python -m benchmarks NAME`. With `quick` it only shows, on a small input, that it works.
"""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

FULL_JVM = "-Xms1g", "-Xmx1g"
"""As Kafka's own scripts start it. The tests' light one cannot keep up with heavy loads."""


class Row(NamedTuple):
    """One figure of ours beside the same figure of a peer or a ceiling, from the same run."""

    work: str
    interface: str
    """library, CLI, Kafka or HTTP."""
    unit: str
    ours: float
    peer: str
    theirs: float
    at_least: float | None = None
    """The target for `ours / theirs`, where more is better."""
    at_most: float | None = None
    """The target where less is better."""

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs

    def cells(self) -> list[str]:
        ours, theirs = (f"{figure(value)} {self.unit}" for value in (self.ours, self.theirs))
        beside = f"{self.peer}: {theirs}"
        return [self.work, self.interface, ours, beside, f"{figure(self.ratio)}x", self._target()]

    def _target(self) -> str:
        if self.at_least is not None:
            return f"≥ {self.at_least:g}x" + ("" if self.ratio >= self.at_least else ", missed")
        if self.at_most is not None:
            return f"≤ {self.at_most:g}x" + ("" if self.ratio <= self.at_most else ", missed")
        return ""


def figure(value: float) -> str:
    """Three significant digits, with no exponent."""
    return f"{float(f'{value:.3g}'):,f}".rstrip("0").rstrip(".")


def data_path(name: str) -> Path:
    """A file of the public data, such as `sessions/nasa.txt`."""
    if not (folder := os.environ.get("FORETREE_DATA")):
        raise SystemExit("Set FORETREE_DATA to the folder of data sets: see docs/benchmarks.md")
    return Path(folder, name)


def sessions(name: str) -> list[list[str]]:
    """The sessions of a data set, such as `nasa`, oldest first."""
    return [line.split() for line in data_path(f"sessions/{name}.txt").read_text().splitlines()]


def categories(name: str) -> list[dict[str, str]]:
    """The catalogue of a shop, such as `tmall`, as `Model.set_items` takes it."""
    _, *lines = data_path(f"shop/{name}-items.csv").read_text().splitlines()
    return [dict(zip(("item", "category"), line.split(","), strict=True)) for line in lines]


def best_of(
    work: Callable[[], object], repeats: int = 3, clock: Callable[[], float] = time.perf_counter
) -> float:
    """The seconds that the fastest of several calls took."""

    def once() -> float:
        start = clock()
        work()
        return clock() - start

    return min(once() for _ in range(repeats))


def in_turns(
    measures: Iterable[Callable[[], float]], rounds: int, pick: Callable[[Sequence[float]], float]
) -> list[float]:
    """One figure from each measure. They alternate, so that all meet the same conditions."""
    measures = list(measures)
    results = [[measure() for measure in measures] for _ in range(rounds)]
    return list(map(pick, zip(*results)))
