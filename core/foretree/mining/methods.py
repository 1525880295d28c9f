"""The mining methods of `Model` and `Miner`."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import Any

from foretree.mining.queries import (
    DEFAULT_LIMIT,
    ItemsetQuery,
    PatternQuery,
    Progress,
    Query,
    RuleQuery,
    SessionQuery,
)
from foretree.mining.results import Itemset, Pattern, Results, Rule
from foretree.records import Batch, Item, check_item_list, checked, item_name


class Mining(ABC):
    """Each search works on its own copy of the sessions, so learning and predicting go on.

    A support is a count of sessions if it is an int, and a share of them if it is a float.
    A search that finds more than `limit` results raises `TooManyResultsError`.
    """

    @abstractmethod
    def _mined(self) -> Batch:
        """The sessions, which no other thread may change."""

    def patterns(
        self,
        min_support: float | None = None,
        *,
        top: int | None = None,
        min_length: int = 1,
        max_length: int | None = None,
        contains: Collection[Item] = (),
        excludes: Collection[Item] = (),
        max_gap: int | None = None,
        regex: str | None = None,
        closed: bool = False,
        limit: int = DEFAULT_LIMIT,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> Results[Pattern]:
        """The item sequences that many sessions hold in order, most frequent first.

        `max_gap` is how many items may be skipped at a time. `regex` must match a whole pattern.
        `closed` drops a pattern if a longer result contains it and has the same sessions.
        """
        query = checked(
            PatternQuery,
            min_support=min_support,
            top=top,
            min_length=min_length,
            max_length=max_length,
            contains=names_of(contains, "contains"),
            excludes=names_of(excludes, "excludes"),
            max_gap=max_gap,
            regex=regex,
            closed=closed,
            limit=limit,
        )
        return self.mine(query, threads, progress)

    def itemsets(
        self,
        min_support: float,
        *,
        max_length: int | None = None,
        excludes: Collection[Item] = (),
        limit: int = DEFAULT_LIMIT,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> Results[Itemset]:
        """The sets of items that many sessions hold in any order, most frequent first."""
        query = checked(
            ItemsetQuery,
            min_support=min_support,
            max_length=max_length,
            excludes=names_of(excludes, "excludes"),
            limit=limit,
        )
        return self.mine(query, threads, progress)

    def rules(
        self,
        min_support: float,
        min_confidence: float = 0.5,
        *,
        min_lift: float = 0,
        max_length: int | None = None,
        excludes: Collection[Item] = (),
        limit: int = DEFAULT_LIMIT,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> Results[Rule]:
        """Association rules with consequents of any size, most confident first."""
        query = checked(
            RuleQuery,
            min_support=min_support,
            min_confidence=min_confidence,
            min_lift=min_lift,
            max_length=max_length,
            excludes=names_of(excludes, "excludes"),
            limit=limit,
        )
        return self.mine(query, threads, progress)

    def matching(
        self, pattern: Pattern | Sequence[Item], max_gap: int | None = None
    ) -> Results[list[str]]:
        """The stored sessions that hold a pattern's items in order."""
        items = pattern.items if isinstance(pattern, Pattern) else pattern
        return self.mine(checked(SessionQuery, pattern=names_of(items, "pattern"), max_gap=max_gap))

    def mine(
        self, query: Query, threads: int | None = None, progress: Progress | None = None
    ) -> Results[Any]:
        """Answer a query of any kind, as it comes from a command or over HTTP."""
        from foretree.mining.answers import answer

        return answer(self._mined(), query, threads, progress)


def names_of(items: Collection[Item], argument: str) -> list[str]:
    if not isinstance(items, set | frozenset):
        check_item_list(type(items), argument)
    return list(map(item_name, items))
