"""How the network learns: one small step for each click that it is shown."""

from typing import Any, NamedTuple

import numpy as np

from foretree.kernels.arrays import zeros
from foretree.kernels.jit import Singles, inlined, lean_kernel
from foretree.scorers.blend.features import CANDIDATE_FEATURES, HISTORY_FEATURES, QUERY_FEATURES
from foretree.scorers.blend.network import FIRST_HISTORY, FIRST_QUERY, OUTPUT, SHAPE, forward
from foretree.scorers.blend.simd import add_scaled, load, multiply, repeated, store, where_positive
from foretree.scorers.blend.workspace import HIDDEN

MEMORY = np.float32(0.999)
"""How much of a weight's running mean of squared gradients outlasts a step."""
LEAST_SQUARE = np.float32(1e-4)
"""Bounds the step of a weight that has long been idle."""
FIRST_SQUARE = 0.02
AVERAGING = np.float32(1 / 3_000)


class Network(NamedTuple):
    weights: Singles
    """What answers come from: a running mean of `latest`, which jitters too much to calibrate."""
    latest: Singles
    squares: Singles
    gradient: Singles


def network_of(weights: Singles) -> Network:
    # Rows that start on a cache line load in half the time.
    network = Network(*zeros(4 * SHAPE[0] * HIDDEN, np.float32).reshape(4, *SHAPE))
    network.weights[:] = network.latest[:] = weights
    network.squares[:] = FIRST_SQUARE
    return network


@lean_kernel
def learn(network: Network, example: Any, outcome: int, rate: float, work: Any) -> None:
    """Take one RMSProp step on the log loss, given that row `outcome` is what happened."""
    forward(network.latest, example, work)
    gradient, output = network.gradient, load(network.latest, OUTPUT * HIDDEN, HIDDEN)
    shared = repeated(0, HIDDEN)
    for place in range(example.size + 1):
        error, units = (
            work.chances[place] - (place == outcome),
            load(work.hidden, place * HIDDEN, HIDDEN),
        )
        errors = where_positive(units, multiply(output, repeated(error, HIDDEN)))
        shared = add_scaled(shared, 1, errors)
        _add(gradient, OUTPUT, error, units)
        for column in range(CANDIDATE_FEATURES):
            _add(gradient, column, example.candidates[place, column], errors)
        if place < example.own:
            for column in range(HISTORY_FEATURES):
                _add(gradient, FIRST_HISTORY + column, example.history[place, column], errors)
    for column in range(QUERY_FEATURES):
        _add(gradient, FIRST_QUERY + column, example.query[column], shared)
    _descend(network, np.float32(rate))


@inlined
def _add(gradient: Singles, row: int, factor: float, vector: Any) -> None:
    store(gradient, row * HIDDEN, add_scaled(load(gradient, row * HIDDEN, HIDDEN), factor, vector))


@lean_kernel
def _descend(network: Network, rate: np.float32) -> None:
    weights, latest, squares, gradient = network
    for row in range(len(weights)):
        for unit in range(weights.shape[1]):
            slope, gradient[row, unit] = gradient[row, unit], 0
            square = MEMORY * squares[row, unit] + (np.float32(1) - MEMORY) * slope * slope
            squares[row, unit] = square = max(square, LEAST_SQUARE)
            latest[row, unit] -= rate * slope / np.sqrt(square)
            weights[row, unit] += AVERAGING * (latest[row, unit] - weights[row, unit])
