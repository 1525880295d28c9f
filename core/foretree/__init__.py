"""Next-item prediction from a Compact Prediction Tree. Start with `Model`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from foretree.errors import ForetreeError, InputError, SnapshotError

if TYPE_CHECKING:
    from foretree.answering import Explanation
    from foretree.model import Model
    from foretree.records import Prediction

__all__ = ["Explanation", "ForetreeError", "InputError", "Model", "Prediction", "SnapshotError"]


def __getattr__(name: str) -> Any:
    # Loading numba takes a while, and clients and `--help` have no need of it.
    if name in __all__:
        return getattr(import_module("foretree.model"), name)
    raise AttributeError(f"module 'foretree' has no attribute {name!r}")
