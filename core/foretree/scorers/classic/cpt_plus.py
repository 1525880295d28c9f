"""`cpt+`: Gueniche, Fournier-Viger, Raman and Tseng, 2015."""

from collections.abc import Iterator
from math import log

import numpy as np

from foretree.kernels.jit import Flags, Rows, lean_kernel
from foretree.scorers.classic.base import Classic
from foretree.scorers.classic.bounds import MAX_WINDOW
from foretree.scorers.classic.search import Query, Search
from foretree.scorers.classic.table import CountTable, add_votes

REACH = 98
"""Only this many items of a consequent get a vote."""
NEARNESS = 0.0001 / np.arange(1, REACH + 1)
CLEAR_LEAD = log(1.002)
ROUNDING = 1e-12
"""Sums that differ by less are one score, added up in another order."""


class CptPlus(Classic):
    """Each vote is log(1 + 1 / similar sessions + 0.0001 / distance), and a session votes once.

    Sub-queries leave out one of the rarest `noise_ratio` of the items, until
    1 + `min_prediction_ratio` times the query's length of them have left a clear leader.
    """

    def __init__(
        self,
        split_length: int = 0,
        window: int = MAX_WINDOW,
        noise_ratio: float = 0,
        min_prediction_ratio: float = 0,
    ) -> None:
        super().__init__(
            split_length=split_length,
            window=window,
            noise_ratio=noise_ratio,
            min_prediction_ratio=min_prediction_ratio,
        )

    def vote(self, search: Search, query: Query, table: CountTable) -> Iterator[Rows]:
        answers, needed = 0, 1 + int(len(query) * self.settings.min_prediction_ratio)
        voted = np.zeros((search.sets.end, len(search.forest)), np.bool_)

        def without_noise(items: Query) -> Iterator[Query]:
            count = max(1, int(len(items) * self.settings.noise_ratio))
            for noise in sorted(items, key=search.sets.support, reverse=True)[-count:]:
                place = items.index(noise)
                yield items[:place] + items[place + 1 :]

        def too_few() -> bool:
            return answers < needed

        for items in search.subqueries(query, without_noise, too_few):
            matches = search.matches(items)
            voters = matches[: _keep_new_voters(matches, voted)]
            if len(voters):
                add_votes(search.forest, voters, np.log1p(1 / len(matches) + NEARNESS), table)
                answers += _has_clear_leader(table)
            yield voters


@lean_kernel
def _keep_new_voters(matches: Rows, voted: Flags) -> int:
    """Move the matches that have a vote to cast to the front, and return how many they are."""
    kept = 0
    for match in matches:
        if not voted[match.session, match.shard] and match.start < match.end:
            match.end = min(match.end, match.start + REACH)
            matches[kept] = match
            kept += 1
        voted[match.session, match.shard] = True
    return kept


@lean_kernel
def _has_clear_leader(table: CountTable) -> bool:
    best = second = -np.inf
    for item in table.items[: table.size[0]]:
        score = table.scores[item]
        if score > best + ROUNDING:
            best, second = score, best
        elif score < best - ROUNDING:
            second = max(second, score)
    return best - second >= CLEAR_LEAD
