"""Refit the starting weights of the `blend` scorer: `python -m scripts.fit_weights`.

It reads only the training part, the first 80%, of each public data set in `FORETREE_DATA`.
Every lesson is a click that is put to a model of the sessions before it.
"""

import random
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from benchmarks.harness import sessions as read_sessions
from foretree import Model
from foretree.kernels.jit import Singles
from foretree.scorers.blend.learning import learn, network_of
from foretree.scorers.blend.network import SHAPE
from foretree.scorers.blend.ranking import examine, outcome_of
from foretree.scorers.blend.scorer import STARTING_WEIGHTS
from foretree.scorers.blend.voting import TRAIL_LENGTH
from foretree.scorers.queries import Codec

SETS = ("nasa", "fifa", "msnbc", "diginetica", "tmall")
TRAINING_SHARE = 0.8
STAGES = (0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 0.5, 0.65, 0.8, 0.9, 1)
"""Shares of the training part. A model of the sessions up to each is asked those up to the next."""
LESSONS_PER_SET = 130_000
SMALL_SITES = 3_000
EPOCHS = 10
FIRST_RATE = 1e-3

Sessions = list[list[str]]
Lesson = tuple[Singles, int]


def lessons(model: Model, sessions: Sessions, count: int, rng: random.Random) -> Iterator[Lesson]:
    clicks = [(session, end) for session in sessions for end in range(1, len(session))]
    # Long queries are drawn more often: a shop has few, and they must not be taken for a site's.
    lots = [rng.expovariate(min(end, TRAIL_LENGTH) ** 0.5) for _, end in clicks]
    for session, end in map(clicks.__getitem__, np.argsort(lots)[:count]):
        ids = Codec(model.store.vocabulary).ids(session[: end + 1])
        _, chosen, features = examine(model.store.forest, ids[:-1])
        yield features, outcome_of(chosen, ids[-1])


def staged_lessons(sessions: Sessions, rng: random.Random) -> Iterator[Lesson]:
    """Lessons from a model as it grows, so that the weights suit young models too."""
    model, stored = Model(frozen=True), 0
    for start, end in pairwise(STAGES):
        first, last = int(start * len(sessions)), int(end * len(sessions))
        model.fit(sessions[stored:first])
        stored = first
        count = int(LESSONS_PER_SET * max(end**2 - start**2, 0.01))
        yield from lessons(model, sessions[first:last], count, rng)


def small_site_lessons(rng: random.Random) -> Iterator[Lesson]:
    """A generated site whose visitors follow a few fixed paths, or join one partway."""
    pages = [str(page) for page in range(rng.randint(5, 40))]
    paths = [rng.sample(pages, rng.randint(2, 5)) for _ in range(rng.randint(1, 8))]
    model = Model(frozen=True).fit(rng.choices(paths, k=int(2 ** rng.uniform(0, 8))))
    visits = [path[rng.choice([0, 0, 1, 2]) :] for path in rng.choices(paths, k=6)]
    return lessons(model, visits, 6, rng)


def fitted(course: list[Lesson], rng: random.Random) -> Singles:
    network = network_of(np.random.default_rng(0).normal(0, 0.12, SHAPE).astype(np.float32))
    for rates in np.linspace(FIRST_RATE, 0, EPOCHS * len(course)).reshape(EPOCHS, -1):
        rng.shuffle(course)
        for (features, outcome), rate in zip(course, rates.tolist(), strict=True):
            learn(network, features, outcome, rate)
    return network.weights


def main() -> None:
    rng, course = random.Random(0), []
    for name in SETS:
        sessions = read_sessions(name)
        course += staged_lessons(sessions[: int(TRAINING_SHARE * len(sessions))], rng)
    for _ in range(SMALL_SITES):
        course += small_site_lessons(rng)
    header = "The starting weights of the network. scripts/fit_weights.py writes this file."
    np.savetxt(STARTING_WEIGHTS, fitted(course, rng), "%.4f", header=header)


if __name__ == "__main__":
    main()
