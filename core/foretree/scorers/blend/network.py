"""A network with one hidden layer, which gives each row of features a probability."""

from typing import NamedTuple

import numpy as np

from foretree.jit import Floats, Singles, inlined, kernel, lean_kernel
from foretree.scorers.blend.features import FEATURES

HIDDEN = 64
OUTPUT = FEATURES
SHAPE = (FEATURES + 1, HIDDEN)
"""The weights: a row for each feature, then the `OUTPUT` layer."""

MEMORY = np.float32(0.999)
"""How much of a weight's running mean of squared gradients outlasts a step."""
LEAST_SQUARE = np.float32(1e-4)
"""Bounds the step of a weight that has long been idle."""
FIRST_SQUARE = 0.02
LEAST_ERROR = 0.01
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
    # Most rows have next to no error. Those are pooled, and a row takes on the pool with a chance
    # in proportion to its own error. The far digits of a probability serve as the random start.
    pool = chances[-1] * 1e6 % 1 * LEAST_ERROR
    for row in range(len(features)):
        error = chances[row] - (row == outcome)
        if 0 <= error < LEAST_ERROR:
            pool += error
            if pool < LEAST_ERROR:
                continue
            pool, error = pool - LEAST_ERROR, LEAST_ERROR
        output = network.latest[OUTPUT]
        _add_gradient(gradient, output, features[row], hidden[row], np.float32(error))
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
        chances[row] = _dot(hidden[row], weights[OUTPUT])
        highest = max(highest, chances[row])
    odds = 0.0
    for row in range(len(chances)):
        chances[row] = np.exp(np.float32(max(chances[row] - highest, LOWEST_LOGIT)))
        odds += chances[row]
    for row in range(len(chances)):
        chances[row] /= odds


@inlined
def _dot(left: Singles, right: Singles) -> np.float32:
    even = odd = ZERO  # Two sums, which need not wait for each other.
    for unit in range(0, HIDDEN, 2):
        even += left[unit] * right[unit]
        odd += left[unit + 1] * right[unit + 1]
    return even + odd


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
