"""The network's weights by feature name, as snapshots and `weights.txt` hold them."""

from pathlib import Path
from typing import Any

import numpy as np

from foretree.kernels.jit import Singles
from foretree.scorers.blend.features import NAMES
from foretree.scorers.blend.network import SHAPE
from foretree.scorers.blend.workspace import HIDDEN

STARTING_WEIGHTS = Path(__file__).with_name("weights.txt")
ROW_NAMES = [*NAMES, "output"]


def by_name(weights: Singles) -> dict[str, list[float]]:
    return dict(zip(ROW_NAMES, weights.tolist(), strict=True))


def from_names(rows: Any) -> Singles | None:
    """A feature that is newer than the weights gets none. None if they are another network's."""
    if not isinstance(rows, dict) or "output" not in rows or rows.keys() - ROW_NAMES:
        return None
    try:
        weights = np.array([rows.get(name, [0] * HIDDEN) for name in ROW_NAMES], np.float32)
    except (TypeError, ValueError):
        return None
    return weights if weights.shape == SHAPE and np.isfinite(weights).all() else None


def starting_weights() -> Singles:
    _, *lines = STARTING_WEIGHTS.read_text().splitlines()
    weights = from_names({name: numbers for name, *numbers in map(str.split, lines)})
    assert weights is not None, "run python -m scripts.fit_weights"
    return weights


def write_starting_weights(weights: Singles) -> None:
    lines = ["# The starting weights of the network. scripts/fit_weights.py writes this file."]
    for name, row in by_name(weights).items():
        lines.append(" ".join([name, *(f"{weight:.4f}" for weight in row)]))
    STARTING_WEIGHTS.write_text("\n".join(lines) + "\n")
