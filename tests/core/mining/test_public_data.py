"""Unconstrained patterns are checked against PPIC's and SPMF's answers, constrained ones against
a brute-force miner's, and itemsets and rules against mlxtend's and efficient-apriori's."""

from functools import cache
from hashlib import sha256

import pytest

from foretree import Model

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def trained(data):
    @cache
    def train(name):
        lines = (data / f"{name}.txt").read_text().splitlines()
        return Model("cpt", shards=2).fit(map(str.split, lines))

    return train


@pytest.mark.parametrize(
    ("name", "support", "constraints", "count", "total", "digest"),
    [
        ("fifa", 4090, {}, 938, 4_595_174, "677689403220"),
        ("fifa", 2045, {}, 40_642, 102_868_024, "e54f95e4bf4d"),
        ("bms1", 36, {}, 461_521, 17_524_929, "87e7ca4b553f"),
        ("kosarak", 140, {}, 15_010, 3_841_824, "bbcf2bcf4fa2"),
        ("leviathan", 59, {}, 167_189, 16_883_592, "613bad7421d4"),
        ("leviathan", 292, {}, 3_698, 1_754_097, "ce269f651922"),
        ("leviathan", 292, {"min_length": 3, "max_length": 4}, 2_204, 1_018_654, "7b56c348f4e2"),
        ("leviathan", 292, {"contains": [18], "excludes": [8]}, 569, 271_794, "41981c910f9a"),
        ("leviathan", 292, {"regex": "8 .* (18 | 71)"}, 312, 154_002, "2097406822fa"),
        ("leviathan", 59, {"max_gap": 0}, 607, 144_411, "900d290b30d6"),
        ("leviathan", 59, {"max_gap": 2}, 1_364, 254_180, "73b88ae576d4"),
    ],
)
def test_patterns_are_the_known_ones(trained, name, support, constraints, count, total, digest):
    patterns = list(trained(f"sessions/{name}").patterns(support, **constraints))
    lines = sorted(f"{' '.join(items)}\t{support}\n" for items, support in patterns)
    assert (len(patterns), sum(pattern.support for pattern in patterns)) == (count, total)
    assert sha256("".join(lines).encode()).hexdigest()[:12] == digest


@pytest.mark.parametrize(
    ("name", "support", "count", "total", "rule_count", "single_consequents"),
    [
        ("baskets/retail", 89, 7_589, 1_859_296, 6_192, 5_731),
        ("baskets/mushroom", 2438, 2_735, 8_192_060, 79_437, 11_967),
        ("sessions/kosarak", 350, 1_638, 1_302_715, 4_124, 2_393),
    ],
)
def test_itemsets_and_rules_are_the_known_ones(
    trained, name, support, count, total, rule_count, single_consequents
):
    itemsets, rules = trained(name).itemsets(support), trained(name).rules(support, 0.5)
    assert (len(itemsets), sum(itemset.support for itemset in itemsets)) == (count, total)
    assert len(rules) == rule_count
    assert sum(len(rule.consequent) == 1 for rule in rules) == single_consequents


@pytest.mark.parametrize("constraints", [{}, {"closed": True}, {"max_gap": 1, "min_length": 2}])
def test_the_top_patterns_are_the_first_of_all(trained, constraints):
    model = trained("sessions/leviathan")
    assert model.patterns(top=300, **constraints) == model.patterns(59, **constraints)[:300]


def test_pruning_loses_no_closed_pattern(trained):
    model = trained("sessions/bms1")
    closed = model.patterns(38, closed=True)
    assert len(closed) < len(model.patterns(38))
    assert closed == model.patterns(38, closed=True, max_length=1_000)  # This prunes nothing.
