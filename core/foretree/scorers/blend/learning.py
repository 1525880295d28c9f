"""How the network learns: one small step for each click that it is shown."""

from typing import NamedTuple

import numpy as np

from foretree.kernels.jit import Singles, kernel, lean_kernel
from foretree.scorers.blend.network import OUTPUT, SHAPE, ZERO, forward

MEMORY = np.float32(0.999)
"""How much of a weight's running mean of squared gradients outlasts a step."""
LEAST_SQUARE = np.float32(1e-4)
"""Bounds the step of a weight that has long been idle."""
FIRST_SQUARE = 0.02
LEAST_ERROR = 0.01
AVERAGING = np.float32(1 / 3_000)


class Network(NamedTuple):
    weights: Singles
    """What answers come from: a running mean of `latest`, which jitters too much to calibrate."""
    latest: Singles
    squares: Singles


def network_of(weights: Singles) -> Network:
    weights = np.array(weights, np.float32)
    return Network(weights, weights.copy(), np.full(SHAPE, FIRST_SQUARE, np.float32))


@kernel
def learn(network: Network, features: Singles, outcome: int, rate: float) -> None:
    """Take one RMSProp step on the log loss, given that row `outcome` is what happened."""
    chances, hidden = forward(network.latest, features)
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
