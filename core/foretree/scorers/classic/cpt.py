"""`cpt`, the original: Gueniche, Fournier-Viger and Tseng, 2013."""

from collections.abc import Iterator

import numpy as np

from foretree.kernels.jit import Rows
from foretree.limits import MAX_SESSION_LENGTH
from foretree.scorers.classic.base import Classic
from foretree.scorers.classic.bounds import MAX_WINDOW
from foretree.scorers.classic.search import Query, Search
from foretree.scorers.classic.table import CountTable, add_votes

ONE_EACH = np.ones(MAX_SESSION_LENGTH)


class Cpt(Classic):
    """An item's score is how often it occurs in the consequents of the similar sessions.

    While fewer than `min_matches` sessions have matched, sub-queries vote too. They leave out
    noisy items: those that at most `noise_ratio` of the sessions hold.
    """

    def __init__(
        self,
        split_length: int = 0,
        window: int = MAX_WINDOW,
        noise_ratio: float = 0,
        min_matches: int = 0,
    ) -> None:
        super().__init__(
            split_length=split_length,
            window=window,
            noise_ratio=noise_ratio,
            min_matches=min_matches,
        )

    def simplified(self, query: Query) -> Query:
        # Order only decides between noisy items that are equally rare.
        return tuple(dict.fromkeys(query) if self.settings.min_matches else sorted(set(query)))

    def vote(self, search: Search, query: Query, table: CountTable) -> Iterator[Rows]:
        support, matched = search.sets.support, 0

        def without_noise(items: Query) -> Iterator[Query]:
            for noise in sorted(items, key=support):
                if support(noise) <= self.settings.noise_ratio * search.sets.sessions:
                    yield tuple(item for item in items if item != noise)

        def too_few() -> bool:
            return matched < self.settings.min_matches

        for items in search.subqueries(query, without_noise, too_few):
            matches = search.matches(items)
            matched += len(matches)
            add_votes(search.forest, matches, ONE_EACH, table)
            yield matches
