"""A network with one hidden layer, which gives each row of an example a probability."""

from typing import Any

import numpy as np

from foretree.kernels.jit import Singles, lean_kernel
from foretree.scorers.blend.features import (
    CANDIDATE_FEATURES,
    HISTORY_FEATURES,
    NAMES,
    QUERY_FEATURES,
)
from foretree.scorers.blend.simd import (
    add_scaled,
    add_up,
    load,
    multiply,
    repeated,
    store,
    where_positive,
)
from foretree.scorers.blend.workspace import HIDDEN

FIRST_HISTORY = CANDIDATE_FEATURES
FIRST_QUERY = FIRST_HISTORY + HISTORY_FEATURES
OUTPUT = len(NAMES)
SHAPE = (OUTPUT + 1, HIDDEN)
"""The weights: a row for each feature, then the `OUTPUT` layer."""

LOWEST_LOGIT = np.float32(-30)
"""Relative to the highest. It keeps every probability above 0."""


@lean_kernel
def forward(weights: Singles, example: Any, work: Any) -> None:
    """Set `work.chances` and `work.hidden` for each row."""
    shared = repeated(0, HIDDEN)
    for column in range(QUERY_FEATURES):
        row = load(weights, (FIRST_QUERY + column) * HIDDEN, HIDDEN)
        shared = add_scaled(shared, example.query[column], row)
    for place in range(example.size + 1):
        units = shared
        for column in range(CANDIDATE_FEATURES):
            row = load(weights, column * HIDDEN, HIDDEN)
            units = add_scaled(units, example.candidates[place, column], row)
        if place < example.own:
            for column in range(HISTORY_FEATURES):
                row = load(weights, (FIRST_HISTORY + column) * HIDDEN, HIDDEN)
                units = add_scaled(units, example.history[place, column], row)
        units = where_positive(units, units)
        store(work.hidden, place * HIDDEN, units)
        work.chances[place] = add_up(multiply(units, load(weights, OUTPUT * HIDDEN, HIDDEN)))
    _softmax(work.chances[: example.size + 1])


@lean_kernel
def _softmax(values: Singles) -> None:
    highest, odds = values[0], 0.0
    for value in values:
        highest = max(highest, value)
    for place in range(len(values)):
        values[place] = np.exp(max(values[place] - highest, LOWEST_LOGIT))
        odds += values[place]
    for place in range(len(values)):
        values[place] *= np.float32(1 / odds)
