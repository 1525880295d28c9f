"""Next-item prediction from a Compact Prediction Tree. Start with `Model`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from foretree.errors import ForetreeError, InputError, SnapshotError

if TYPE_CHECKING:
    from foretree.answering.requests import Explanation, Visit
    from foretree.mining.miner import Miner
    from foretree.mining.queries import TooManyResultsError
    from foretree.mining.results import Itemset, Pattern, Rule
    from foretree.model import Model
    from foretree.records import Prediction

__all__ = [
    "Explanation",
    "ForetreeError",
    "InputError",
    "Itemset",
    "Miner",
    "Model",
    "Pattern",
    "Prediction",
    "Rule",
    "SnapshotError",
    "TooManyResultsError",
    "Visit",
]

_HOMES = {
    "Explanation": "answering.requests",
    "Itemset": "mining.results",
    "Miner": "mining.miner",
    "Model": "model",
    "Pattern": "mining.results",
    "Prediction": "records",
    "Rule": "mining.results",
    "TooManyResultsError": "mining.queries",
    "Visit": "answering.requests",
}


def __getattr__(name: str) -> Any:
    # Loading numba takes a while, and clients and `--help` have no need of it.
    if name in _HOMES:
        return getattr(import_module(f"foretree.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'foretree' has no attribute {name!r}")
