"""A network with one hidden layer, which gives each row of features a logit, and its learning."""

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
FIRST_SQUARE = 0.02
ZERO = np.float32(0)


class Network(NamedTuple):
    weights: Singles
    squares: Singles


def network_of(weights: Singles) -> Network:
    return Network(np.array(weights, np.float32), np.full(SHAPE, FIRST_SQUARE, np.float32))


@kernel
def probabilities(weights: Singles, features: Singles) -> Floats:
    return _softmax(logits(weights, activations(weights, features)))


@kernel
def learn(network: Network, features: Singles, outcome: int, rate: float) -> None:
    """Take one RMSProp step on the log loss, given that row `outcome` is what happened."""
    weights = network.weights
    hidden = activations(weights, features)
    errors = _softmax(logits(weights, hidden))
    errors[outcome] -= 1
    gradient, blame = np.zeros(SHAPE, np.float32), np.empty(HIDDEN, np.float32)
    for row in range(len(features)):
        error = np.float32(errors[row])
        for unit in range(HIDDEN):
            gradient[OUTPUT, unit] += error * hidden[row, unit]
            blame[unit] = error * weights[OUTPUT, unit] * np.float32(hidden[row, unit] > 0)
        for column in range(FEATURES):
            feature = features[row, column]
            for unit in range(HIDDEN):
                gradient[column, unit] += feature * blame[unit]
    _descend(weights.ravel(), network.squares.ravel(), gradient.ravel(), np.float32(rate))


@kernel
def activations(weights: Singles, features: Singles) -> Singles:
    hidden = np.zeros((len(features), HIDDEN), np.float32)
    for row in range(len(features)):
        for column in range(FEATURES):
            feature = features[row, column]
            for unit in range(HIDDEN):
                hidden[row, unit] += feature * weights[column, unit]
        for unit in range(HIDDEN):
            hidden[row, unit] = max(hidden[row, unit], ZERO)
    return hidden


@kernel
def logits(weights: Singles, hidden: Singles) -> Singles:
    result = np.empty(len(hidden), np.float32)
    for row in range(len(hidden)):
        logit = ZERO
        for unit in range(HIDDEN):
            logit += hidden[row, unit] * weights[OUTPUT, unit]
        result[row] = logit
    return result


@kernel
def _softmax(values: Singles) -> Floats:
    odds, highest, total = np.empty(len(values)), values.max(), 0.0
    for row in range(len(values)):
        odds[row] = np.exp(values[row] - highest)
        total += odds[row]
    for row in range(len(values)):
        odds[row] /= total
    return odds


@lean_kernel
def _descend(weights: Singles, squares: Singles, gradient: Singles, rate: np.float32) -> None:
    for place in range(len(weights)):
        slope = gradient[place]
        # The floor bounds the step of a weight that has long been idle.
        square = MEMORY * squares[place] + (np.float32(1) - MEMORY) * slope * slope
        squares[place] = max(square, LEAST_SQUARE)
        weights[place] -= rate * slope / np.sqrt(squares[place])
