import re
from random import Random

import pytest

from foretree import Model
from tests.core.mining import oracles

ITEMS = "abcde"
REPEATS = ["", "", "", "*", "+", "?", "{2}", "{0,2}", "{2,}"]


def random_model(random):
    items = ITEMS[: random.randint(2, 5)]
    sessions = [random.choices(items, k=random.randint(1, 8)) for _ in range(random.randint(1, 12))]
    sessions += random.choices(sessions, k=random.randint(0, 3))
    return sessions, Model("cpt", shards=random.choice([1, 3])).fit(sessions)


def random_expression(random, depth=0):
    """With its spaces taken out, Python reads it as the same expression over letters."""
    parts = []
    for _ in range(random.randint(1, 2 if depth else 3)):
        atom = random.choice([*ITEMS, ".", ".", "[a c]", "[^ b]", "z"])
        if not depth and random.random() < 0.3:
            atom = f"({random_expression(random, 1)} | {random_expression(random, 1)})"
        parts.append(atom + random.choice(REPEATS))
    return " ".join(parts)


def random_constraints(random):
    letters = random.sample(ITEMS, 4)
    choices = {
        "min_support": random.randint(1, 4),
        "top": random.choice([1, 2, 5, 30]),
        "min_length": random.randint(1, 3),
        "max_length": random.randint(3, 5),
        "contains": letters[: random.randint(1, 2)],
        "excludes": letters[3:],
        "max_gap": random.randint(0, 2),
        "regex": random_expression(random),
        "closed": True,
    }
    chosen = {name: value for name, value in choices.items() if random.random() < 0.3}
    return chosen if "top" in chosen else chosen | {"min_support": choices["min_support"]}


@pytest.mark.parametrize("seed", range(40))
def test_patterns_under_random_constraints_come_in_the_order_of_brute_force(seed):
    random, found = Random(seed), 0
    for _ in range(4):
        sessions, model = random_model(random)
        for _ in range(10):
            constraints = random_constraints(random)
            plain = dict(constraints)
            regex = re.compile(plain.pop("regex", ".+").replace(" ", ""))
            expected = oracles.patterns(
                sessions,
                accepts=lambda items, regex=regex: regex.fullmatch("".join(items)),
                **plain,
            )
            patterns = model.patterns(**constraints, threads=random.randint(1, 3))
            assert list(patterns) == expected, (sessions, constraints)
            found += len(expected)
    assert found


@pytest.mark.parametrize("seed", range(40))
def test_itemsets_and_rules_are_those_of_brute_force(seed):
    random = Random(seed)
    sessions, model = random_model(random)
    constraints = {
        "min_support": random.randint(1, 3),
        "max_length": random.choice([1, 2, 3, 9, 9]),
        "excludes": random.sample(ITEMS, random.randint(0, 1)),
    }
    measures = {
        "min_confidence": random.choice([0, 0.5, 0.75, 1]),
        "min_lift": random.randint(0, 1),
    }

    itemsets = oracles.itemsets(sessions, **constraints)
    assert sorted(model.itemsets(**constraints)) == sorted(itemsets.items())
    rules = model.rules(**constraints, **measures)
    assert sorted(rules) == sorted(oracles.rules(sessions, **constraints, **measures))
    ranks = [(rule.confidence, rule.support, rule.lift) for rule in rules]
    assert ranks == sorted(ranks, reverse=True)


@pytest.mark.parametrize("seed", range(20))
def test_matching_gives_the_sessions_that_hold_a_pattern(seed):
    random = Random(seed)
    _, model = random_model(random)
    for max_gap in None, 0, 1:
        held = [(s, oracles.subsequences(s, max_gap)) for s in model.sessions()]
        for _ in range(10):
            pattern = tuple(random.choices(ITEMS[:3], k=random.randint(1, 4)))
            assert model.matching(pattern, max_gap) == [s for s, parts in held if pattern in parts]
