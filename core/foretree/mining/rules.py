"""Association rules, read off the total support tree."""

from collections.abc import Iterator

import numpy as np

from foretree.kernels.jit import Longs
from foretree.mining.queries import RuleQuery, TooManyResultsError
from foretree.mining.results import Results, Rule, rows
from foretree.mining.search import Effort
from foretree.mining.ttree import TotalSupportTree
from foretree.records import Batch


def mine_rules(batch: Batch, query: RuleQuery, effort: Effort) -> Results[Rule]:
    """Most confident first, then by support, then by lift."""
    tree = TotalSupportTree.grow(batch, query, effort)
    splits = np.zeros((3, 0), np.int64)
    for size in range(2, len(tree.levels) + 1):
        splits = np.hstack([splits, confident_splits(tree, size, query, splits.shape[1], effort)])
    _, antecedents, consequents = splits
    supports, given, expected = tree.supports[splits].astype(np.int64)
    confidences, lifts = supports / given, supports * len(batch.lengths) / (given * expected)
    order = np.lexsort((-lifts, -supports, -confidences))

    def make(at: Longs) -> Iterator[Rule]:
        sides = tree.spell(antecedents[at]), tree.spell(consequents[at])
        return rows(Rule, *sides, *(each[at].tolist() for each in (supports, confidences, lifts)))

    return Results(Rule, make, order[lifts[order] >= query.min_lift])


def confident_splits(
    tree: TotalSupportTree, size: int, query: RuleQuery, earlier: int, effort: Effort
) -> Longs:
    """The nodes of the whole, the antecedent and the consequent of the rules with `size` items.

    Moving an item to the consequent never raises the confidence, so only the consequents that
    passed, and the empty ones, are tried with each further item.
    """
    supports, everything = tree.supports, (1 << size) - 1
    wholes = antecedents = tree.levels[size - 1]
    empty, consequents = len(wholes), np.zeros_like(wholes)
    for place in range(size):
        tried = consequents | 1 << place
        nodes, tried = wholes[tried != everything], tried[tried != everything]
        rest = tree.subsets(nodes, everything ^ tried, size)
        passed = supports[nodes] / supports[rest] >= query.min_confidence
        wholes = np.append(wholes, nodes[passed])
        antecedents = np.append(antecedents, rest[passed])
        consequents = np.append(consequents, tried[passed])
        rules = earlier + len(wholes) - empty
        if rules > query.limit:
            raise TooManyResultsError(
                f"stopped at the limit of {query.limit:,} rules. Raise the minimum support or "
                "confidence, set a maximum length, or raise the limit"
            )
        effort.report(size / len(tree.levels), rules)
    return np.stack([wholes, antecedents, tree.subsets(wholes, consequents, size)])[:, empty:]
