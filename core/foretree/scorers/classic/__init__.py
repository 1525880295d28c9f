"""The published Compact Prediction Tree scorers. Sessions that hold all of a query's items vote."""

from foretree.scorers.classic.cpt import Cpt
from foretree.scorers.classic.cpt_plus import CptPlus
from foretree.scorers.classic.weighted import Weighted

__all__ = ["Cpt", "CptPlus", "Weighted"]
