"""A network with one hidden layer, which gives each row of features a probability."""

import numpy as np

from foretree.kernels.jit import Floats, Singles, kernel, lean_kernel
from foretree.scorers.blend.features import BIAS, FEATURES, IS_LAST

HIDDEN = 64
OUTPUT = FEATURES
SHAPE = (FEATURES + 1, HIDDEN)
"""The weights: a row for each feature, then the `OUTPUT` layer."""

LOWEST_LOGIT = -30.0
"""Relative to the highest. It keeps every probability above 0."""
ZERO = np.float32(0)


@kernel
def forward(weights: Singles, features: Singles) -> tuple[Floats, Singles]:
    """Each row's probability, and its hidden units."""
    chances, hidden = np.empty(len(features)), np.empty((len(features), HIDDEN), np.float32)
    _activate(weights, features, np.empty(HIDDEN, np.float32), hidden)
    _softmax(weights, hidden, chances)
    return chances, hidden


@lean_kernel
def _activate(weights: Singles, features: Singles, shared: Singles, hidden: Singles) -> None:
    """The columns from `BIAS` on are the same in every row, so they are summed once."""
    # The compiler unrolls a loop of constant length and vectorises one whose length it must look
    # up. So the sums run to constants, and the loops over units to an array's length.
    for unit in range(len(shared)):
        total = ZERO
        for column in range(BIAS, FEATURES):
            total += features[0, column] * weights[column, unit]
        shared[unit] = total
    for row in range(len(features)):
        for unit in range(len(shared)):
            total = shared[unit]
            for column in range(IS_LAST):
                total += features[row, column] * weights[column, unit]
            hidden[row, unit] = total
        for column in range(IS_LAST, BIAS):  # These are 0 but for the query's own items.
            feature = features[row, column]
            if feature:
                for unit in range(len(shared)):
                    hidden[row, unit] += feature * weights[column, unit]
        for unit in range(len(shared)):
            hidden[row, unit] = max(hidden[row, unit], ZERO)


@lean_kernel
def _softmax(weights: Singles, hidden: Singles, chances: Floats) -> None:
    highest, odds = -np.inf, 0.0
    for row in range(len(hidden)):
        even = odd = ZERO  # Two sums, which need not wait for each other.
        for unit in range(0, HIDDEN, 2):
            even += hidden[row, unit] * weights[OUTPUT, unit]
            odd += hidden[row, unit + 1] * weights[OUTPUT, unit + 1]
        chances[row] = even + odd
        highest = max(highest, chances[row])
    for row in range(len(chances)):
        chances[row] = np.exp(np.float32(max(chances[row] - highest, LOWEST_LOGIT)))
        odds += chances[row]
    for row in range(len(chances)):
        chances[row] /= odds
