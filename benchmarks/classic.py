"""`cpt` beside the PyPI package `cpt`, and `cpt+` beside its authors' Java implementation."""

from collections.abc import Iterator
from itertools import pairwise
from time import process_time
from typing import NamedTuple

from benchmarks.harness import Row, best_of, data_path, sessions
from foretree import Model
from foretree.evaluation import collect, sample_clicks

SPEED_SETS = ("nasa", "fifa", "msnbc", "kosarak", "diginetica")
QUERIES, LAST_ITEMS, K = 5_000, 5, 10
FOLDS = 14
TOLERANCE = 1.5
"""Points of accuracy."""


class PaperSet(NamedTuple):
    """The authors' settings. The answer to `window` items is right if it is in the `tail`."""

    window: int
    tail: int
    split_length: int
    noise_ratio: float
    min_prediction_ratio: float
    java_accuracy: float


PAPER_SETS = {
    "sign": PaperSet(7, 3, 0, 1, 1, 34.0),
    "bms": PaperSet(5, 1, 10, 1, 2, 37.5),
    "msnbc": PaperSet(5, 2, 6, 0, 0, 59.1),
    "bible-word": PaperSet(3, 1, 6, 0, 0, 22.6),
    "bible-char": PaperSet(5, 2, 8, 0, 0, 80.4),
    "kosarak": PaperSet(5, 3, 22, 1, 1, 41.6),
    "fifa": PaperSet(5, 1, 12, 1, 1, 34.8),
}


def rows(quick: bool) -> Iterator[Row]:
    for name in SPEED_SETS[:1] if quick else SPEED_SETS:
        yield from beside_pypi(name, 500 if quick else QUERIES)
    for name in ["sign"] if quick else PAPER_SETS:
        ours, java = paper_accuracy(name), PAPER_SETS[name].java_accuracy
        least = round(1 - TOLERANCE / java, 3)
        yield Row(f"cpt+ accuracy, {name}", "library", "%", ours, "Java, published", java, least)


def beside_pypi(name: str, count: int) -> Iterator[Row]:
    """Processor time, so that neither side gains by its threads."""
    from cpt.cpt import Cpt

    everything = sessions(name)
    cut = int(0.8 * len(everything))
    clicks = sample_clicks(collect(everything[cut:]), count)
    queries = [query[-LAST_ITEMS:] for query in clicks.queries()]
    model, peer = Model("cpt").fit(everything[:cut]), Cpt()
    peer.fit(everything[:cut])

    pairs = zip(model.predict_many(queries, 1), peer.predict(queries), strict=True)
    same = [answer[0].item == theirs for answer, theirs in pairs if answer]
    yield Row(f"cpt, same top item, {name}", "library", "queries", sum(same), "all", len(same), 1)

    ours = best_of(lambda: model.predict_many(queries, K), clock=process_time)
    theirs = best_of(lambda: peer.predict_k(queries, K, multithreading=False), clock=process_time)
    work = f"cpt, batch of {count:,}, {name}"
    yield Row(work, "library", "queries/s", count / ours, "PyPI cpt", count / theirs, at_least=5)


def paper_accuracy(name: str) -> float:
    """The share of right top predictions over contiguous folds, in percent."""
    window, tail, split_length, noise_ratio, min_prediction_ratio, _ = PAPER_SETS[name]
    lines = [line.split() for line in data_path(f"paper/{name}.txt").read_text().splitlines()]
    edges = [fold * (len(lines) // FOLDS) for fold in range(FOLDS)] + [len(lines)]
    right = 0
    for first, end in pairwise(edges):
        model = Model(
            "cpt+",
            split_length=split_length,
            noise_ratio=noise_ratio,
            min_prediction_ratio=min_prediction_ratio,
        ).fit(lines[:first] + lines[end:])
        tests = lines[first:end]
        answers = model.predict_many([test[-tail - window : -tail] for test in tests], k=1)
        right += sum(
            top.item in test[-tail:] for answer, test in zip(answers, tests) for top in answer
        )
    return 100 * right / len(lines)
