"""Answers a query of any kind from a copy of the sessions."""

from collections.abc import Iterable
from typing import Any

import numpy as np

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


def joined(batches: Iterable[Batch]) -> Batch:
    """One batch of them all. Files are mined so: a model would let its oldest sessions go."""
    names: dict[str, int] = {}
    codes, lengths = [np.zeros(0, np.int32)], [np.zeros(0, np.int32)]
    for batch in batches:
        numbers = np.array([names.setdefault(name, len(names)) for name in batch.names], np.int32)
        codes.append(numbers[batch.codes])
        lengths.append(batch.lengths[batch.lengths > 0])
    return Batch(list(names), np.concatenate(codes), np.concatenate(lengths))
