"""Refit the starting weights of the `blend` scorer: `python -m scripts.fit_weights`.

It reads only the training part, the first 80%, of each public data set in `FORETREE_DATA`.
Every example is a click that is put to a model of the sessions before it.

Run the tests afterwards. Fits that score alike on these sets differ on unlike traffic, such as a
tiny site, a crawler's flood or a change of links, and the tests hold the scorer to those.
"""

import random
from itertools import pairwise

import numba
import numpy as np

from benchmarks.harness import categories, sessions
from foretree import Model
from foretree.kernels.arrays import zeros
from foretree.kernels.jit import Singles
from foretree.scorers.blend import Blend
from foretree.scorers.blend.features import EXAMPLE, VOTE
from foretree.scorers.blend.learning import learn, network_of
from foretree.scorers.blend.network import SHAPE
from foretree.scorers.blend.ranking import describe_one, place_of
from foretree.scorers.blend.weights import write_starting_weights
from foretree.scorers.blend.workspace import TRAIL_LENGTH, WORKSPACE
from foretree.scorers.queries import Codec, query_at

SETS = ("nasa", "fifa", "msnbc", "diginetica", "tmall")
SHOPS = ("diginetica", "tmall")
TRAINING_SHARE = 0.8
STAGES = (0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 0.5, 0.65, 0.8, 0.9, 1)
"""Shares of the training part. A model of the sessions up to each is asked those up to the next."""
EXAMPLES_PER_SET = 130_000
SMALL_SITES = 3_000
REDESIGNED_SHARE = 0.3
"""Of the small sites. Their paths have come to end on other pages."""
EPOCHS = 10
FIRST_RATE = 1e-3

Sessions = list[list[str]]


class Examples:
    def __init__(self) -> None:
        room = 2 * EXAMPLES_PER_SET * (len(SETS) + len(SHOPS))
        self.features, self.outcomes = zeros(room, EXAMPLE), []

    def add(self, model: Model, sessions: Sessions, count: int, rng: random.Random) -> None:
        assert isinstance(model.scorer, Blend)
        clicks = [(session, end) for session in sessions for end in range(1, len(session))]
        # Long queries are drawn more often: a shop has few, and must not be taken for a site.
        lots = [rng.expovariate(min(end, TRAIL_LENGTH) ** 0.5) for _, end in clicks]
        drawn = [clicks[place] for place in np.argsort(lots)[:count]]
        codec = Codec(model.store.vocabulary)
        queries = codec.queries([session[:end] for session, end in drawn])
        targets = codec.ids([session[end] for session, end in drawn])
        features, outcomes = self.features[len(self.outcomes) :], np.empty(len(drawn), np.int64)
        model.scorer.runner.run(
            model.store, _examine, len(drawn), queries, targets, features, outcomes
        )
        self.outcomes += outcomes.tolist()

    def add_stages(self, model: Model, sessions: Sessions, count: int, rng: random.Random) -> None:
        """Examples from a model as it grows, so that the weights suit young models too."""
        stored = 0
        for start, end in pairwise(STAGES):
            first, last = int(start * len(sessions)), int(end * len(sessions))
            model.fit(sessions[stored:first])
            stored = first
            self.add(model, sessions[first:last], int(count * max(end**2 - start**2, 0.01)), rng)

    def add_small_site(self, rng: random.Random) -> None:
        """A generated site whose visitors follow a few fixed paths, or join one partway."""
        pages = [str(page) for page in range(rng.randint(5, 40))]
        paths = [rng.sample(pages, rng.randint(2, 5)) for _ in range(rng.randint(1, 8))]
        model = Model(frozen=True).fit(rng.choices(paths, k=int(2 ** rng.uniform(0, 9))))
        if rng.random() < REDESIGNED_SHARE:
            paths = [[*path[:-1], f"new {path[-1]}"] for path in paths]
            model.fit(rng.choices(paths, k=int(2 ** rng.uniform(5, 9))))
        visits = [path[rng.choice([0, 0, 1, 2]) :] for path in rng.choices(paths, k=6)]
        self.add(model, visits, 6, rng)


@numba.njit
def _examine(cache, space, cursors, categories, first, queries, targets, features, outcomes):
    for number in range(first, len(targets)):
        if not describe_one(cache, space, cursors, categories, 0, query_at(queries, number)):
            return number
        features[number], outcomes[number] = space[0].example, place_of(space[0], targets[number])
    return len(targets)


@numba.njit
def _run_epoch(network, space, features, outcomes, order, rates):
    for number, rate in zip(order, rates):
        learn(network, features[number], outcomes[number], rate, space[0])


def fitted(examples: Examples) -> Singles:
    rng, outcomes = np.random.default_rng(0), np.array(examples.outcomes)
    weights = rng.normal(0, 0.12, SHAPE).astype(np.float32)
    # These sets have no actions, so each model learns from nothing what those are worth.
    weights[[VOTE.carted, VOTE.purchased]] = 0
    network, space = network_of(weights), zeros(1, WORKSPACE)
    for rates in np.linspace(FIRST_RATE, 0, EPOCHS * len(outcomes)).reshape(EPOCHS, -1):
        _run_epoch(network, space, examples.features, outcomes, rng.permutation(len(rates)), rates)
    return network.weights


def main() -> None:
    rng, examples = random.Random(0), Examples()
    for name in SETS:
        everything = sessions(name)
        training = everything[: int(TRAINING_SHARE * len(everything))]
        examples.add_stages(Model(frozen=True), training, EXAMPLES_PER_SET, rng)
        if name in SHOPS:
            model = Model(frozen=True)
            model.set_items(categories(name))
            examples.add_stages(model, training, EXAMPLES_PER_SET, rng)
    for _ in range(SMALL_SITES):
        examples.add_small_site(rng)
    write_starting_weights(fitted(examples))


if __name__ == "__main__":
    main()
