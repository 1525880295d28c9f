"""One query's search for similar sessions: the whole query first, then ever shorter ones."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from foretree.kernels.jit import Hashes, Rows
from foretree.scorers.classic.bounds import MAX_READ, MAX_SUBQUERIES
from foretree.scorers.classic.matches import AFTER_ALL, find_matches
from foretree.scorers.classic.sets import SessionSets

Query = tuple[int, ...]


class Search:
    def __init__(self, sets: SessionSets, bits: Hashes) -> None:
        self.sets, self.forest = sets, sets.store.forest
        self._bits, self._allowance = bits, MAX_READ

    def matches(self, query: Query, anchor: int = AFTER_ALL) -> Rows:
        """The sessions that hold all of the query's items, by shard and then newest first."""
        items = self.sets.rarest_first(query)
        matches, self._allowance = find_matches(
            self.forest,
            np.array(items, np.int32),
            self.sets.shortlist(items),
            anchor,
            self.sets.split_length,
            self._bits,
            self._allowance,
        )
        return matches

    def subqueries(
        self, query: Query, shorten: Callable[[Query], Iterable[Query]], go_on: Callable[[], bool]
    ) -> Iterator[Query]:
        """The query, then breadth first what `shorten` makes of it, each once.

        `go_on` is asked before each shortening, so all the children of one query are tried.
        """
        yield query
        seen, waiting = {query}, deque([query])
        while waiting and go_on():
            for child in shorten(waiting.popleft()):
                if len(seen) > MAX_SUBQUERIES or not self._allowance:
                    return
                if child and child not in seen:
                    seen.add(child)
                    waiting.append(child)
                    yield child
