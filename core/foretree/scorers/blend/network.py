"""A network with one hidden layer, which gives each row of features a probability."""

from typing import NamedTuple

import numpy as np

from foretree.jit import Floats, Singles, kernel, lean_kernel
from foretree.scorers.blend.features import FEATURES

HIDDEN = 32
OUTPUT = FEATURES
SHAPE = (FEATURES + 1, HIDDEN)
"""The weights: a row for each feature, then the `OUTPUT` layer."""

MEMORY = np.float32(0.999)
"""How much of a weight's running mean of squared gradients outlasts a step."""
LEAST_SQUARE = np.float32(1e-4)
"""Bounds the step of a weight that has long been idle."""
FIRST_SQUARE = 0.02
AVERAGING = np.float32(1 / 3_000)
LOWEST_LOGIT = -30.0
"""Relative to the highest. It keeps every probability above 0."""
ZERO = np.float32(0)


class Network(NamedTuple):
    weights: Singles
    """What answers come from: a running mean of `latest`, which jitters too much to calibrate."""
    latest: Singles
    squares: Singles


def network_of(weights: Singles) -> Network:
    weights = np.array(weights, np.float32)
    return Network(weights, weights.copy(), np.full(SHAPE, FIRST_SQUARE, np.float32))


@kernel
def probabilities(weights: Singles, features: Singles) -> Floats:
    chances = np.empty(len(features))
    _forward(weights, features, np.empty((len(features), HIDDEN), np.float32), chances)
    return chances


@kernel
def learn(network: Network, features: Singles, outcome: int, rate: float) -> None:
    """Take one RMSProp step on the log loss, given that row `outcome` is what happened."""
    hidden, chances = np.empty((len(features), HIDDEN), np.float32), np.empty(len(features))
    _forward(network.latest, features, hidden, chances)
    gradient = np.zeros(SHAPE, np.float32)
    for row in range(len(features)):
        error = np.float32(chances[row] - (row == outcome))
        _add_gradient(gradient, network.latest[OUTPUT], features[row], hidden[row], error)
    _descend(network, gradient, np.float32(rate))


@lean_kernel
def _forward(weights: Singles, features: Singles, hidden: Singles, chances: Floats) -> None:
    # The compiler unrolls a loop of constant length and vectorises one whose length it must look
    # up. So the sums run to constants, and the loops over units to an array's shape.
    highest = -np.inf
    for row in range(len(features)):
        for unit in range(hidden.shape[1]):
            total = ZERO
            for column in range(FEATURES):
                total += features[row, column] * weights[column, unit]
            hidden[row, unit] = max(total, ZERO)
    for row in range(len(features)):
        logit = ZERO
        for unit in range(HIDDEN):
            logit += hidden[row, unit] * weights[OUTPUT, unit]
        chances[row], highest = logit, max(highest, float(logit))
    odds = 0.0
    for row in range(len(chances)):
        chances[row] = np.exp(np.float32(max(chances[row] - highest, LOWEST_LOGIT)))
        odds += chances[row]
    for row in range(len(chances)):
        chances[row] /= odds


@lean_kernel
def _add_gradient(
    gradient: Singles, output: Singles, features: Singles, hidden: Singles, error: np.float32
) -> None:
    """Add one row's part. Its `hidden` activations are overwritten with their own errors."""
    for unit in range(len(hidden)):
        gradient[OUTPUT, unit] += error * hidden[unit]
        hidden[unit] = error * output[unit] if hidden[unit] > 0 else ZERO
    for column, feature in enumerate(features):
        for unit in range(len(hidden)):
            gradient[column, unit] += feature * hidden[unit]


@lean_kernel
def _descend(network: Network, gradient: Singles, rate: np.float32) -> None:
    weights, latest, squares = network
    for row in range(len(weights)):
        for unit in range(weights.shape[1]):
            slope = gradient[row, unit]
            square = MEMORY * squares[row, unit] + (np.float32(1) - MEMORY) * slope * slope
            squares[row, unit] = square = max(square, LEAST_SQUARE)
            latest[row, unit] -= rate * slope / np.sqrt(square)
            weights[row, unit] += AVERAGING * (latest[row, unit] - weights[row, unit])
