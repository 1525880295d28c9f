"""`weighted`: the multiplicative count table that several ports of CPT use."""

import sys
from collections.abc import Iterator
from math import log

import numpy as np

from foretree.kernels.jit import Flags, Floats, Ints, Rows, lean_kernel
from foretree.scorers.classic.base import Classic
from foretree.scorers.classic.bounds import MAX_WINDOW
from foretree.scorers.classic.matches import consequents
from foretree.scorers.classic.search import Query, Search
from foretree.scorers.classic.table import CountTable, add_vote

EARLINESS = 0.001
LARGEST_LOG = int(log(sys.float_info.max))


class Weighted(Classic):
    """Each vote multiplies a score by 1 + 1 / similar sessions + 0.001 / (items so far + 1).

    A consequent starts after the last occurrence of the query's last item, and leaves out the
    query's items. The table holds logarithms, since a product soon overflows.
    """

    def __init__(self, split_length: int = 0, window: int = MAX_WINDOW) -> None:
        super().__init__(split_length=split_length, window=window)

    def vote(self, search: Search, query: Query, table: CountTable) -> Iterator[Rows]:
        matches = search.matches(query, anchor=query[-1])
        matches = matches.take(np.argsort(matches["session"], kind="stable"))
        is_asked = np.zeros(len(table.scores), np.bool_)
        is_asked[list(query)] = True
        _multiply(table, consequents(search.forest, matches), is_asked, len(matches))
        yield matches

    def scores(self, votes: Floats) -> Floats:
        return np.exp(np.minimum(votes, LARGEST_LOG))


@lean_kernel
def _multiply(table: CountTable, items: Ints, is_asked: Flags, similar: int) -> None:
    size, amount = -1, 0.0
    for item in items:
        if not is_asked[item]:
            if table.size[0] != size:
                size = table.size[0]
                amount = np.log1p(1 / similar + EARLINESS / (size + 1))
            add_vote(table, item, amount)
