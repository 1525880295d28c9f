"""Answers a query of any kind from a copy of the sessions."""

from typing import Any

from foretree.errors import InputError
from foretree.mining.containment import matching_sessions
from foretree.mining.patterns import mine_patterns
from foretree.mining.queries import ItemsetQuery, PatternQuery, Progress, Query, RuleQuery
from foretree.mining.results import Results
from foretree.mining.rules import mine_rules
from foretree.mining.search import Effort
from foretree.mining.ttree import TotalSupportTree
from foretree.records import Batch


def answer(
    batch: Batch, query: Query, threads: int | None = None, progress: Progress | None = None
) -> Results[Any]:
    if threads is not None and (type(threads) is not int or threads < 1):
        raise InputError(f"threads must be a whole number from 1, not {threads!r}")
    effort = Effort(threads, progress)
    match query:
        case PatternQuery():
            return mine_patterns(batch, query, effort)
        case RuleQuery():
            return mine_rules(batch, query, effort)
        case ItemsetQuery():
            return TotalSupportTree.grow(batch, query, effort).itemsets()
    return matching_sessions(batch, query)
