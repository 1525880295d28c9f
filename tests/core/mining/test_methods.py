import threading
from random import Random

import pyarrow as pa
import pytest

from foretree import InputError, Model, Pattern, Rule, TooManyResultsError

LONG = [f"p{number:02}" for number in range(60)]


def fitted(*sessions):
    return Model("cpt").fit(map(list, sessions))


def test_the_worked_example_of_ppic():
    patterns = fitted("MCSCS", "CMCS", "MC", "CSE").patterns(3)
    assert [("".join(items), n) for items, n in patterns] == [
        ("C", 4),
        ("M", 3),
        ("S", 3),
        ("CS", 3),
        ("MC", 3),
    ]


def test_the_worked_example_of_the_total_support_tree():
    model = fitted("134", "245", "246")
    assert model.itemsets(2) == [(("4",), 3), (("2",), 2), (("2", "4"), 2)]
    assert model.rules(2) == [Rule(("2",), ("4",), 2, 1, 1), Rule(("4",), ("2",), 2, 2 / 3, 1)]


def test_a_float_is_a_share_rounded_up_as_written():
    model = fitted(*["a"] * 7, *["b"] * 93)
    assert [len(model.patterns(support)) for support in (0.07, 0.071, 1, 1.0)] == [2, 1, 2, 0]


def test_results_read_like_a_list():
    patterns = fitted("abcd").patterns(1)
    assert patterns[-1] == Pattern(tuple("abcd"), 1)
    assert patterns[2:9:3] == list(patterns)[2:9:3]
    assert repr(patterns).endswith("support=1), ... 5 more]")
    with pytest.raises(IndexError):
        patterns[15]


@pytest.mark.parametrize("model", [lambda: fitted(), lambda: fitted("a", "b")])
def test_nothing_frequent_gives_empty_results(model):
    assert model().patterns(2) == model().itemsets(2) == model().rules(2) == []
    assert model().patterns(top=3, closed=True, contains=["z"]) == model().matching(["z"]) == []


def test_open_sessions_count_and_erased_ones_do_not():
    model = fitted("ab")
    for visitor in "ann", "bob":
        model.add(["a"], visitor=visitor)
        model.add(["b"], visitor=visitor)
    model.forget("bob")
    [pattern] = model.patterns(1, min_length=2)
    assert pattern == (("a", "b"), 2)
    assert model.matching(pattern) == [["a", "b"]] * 2


@pytest.mark.parametrize("method", ["patterns", "itemsets", "rules"])
def test_an_exploding_search_is_stopped_with_advice(method):
    with pytest.raises(
        TooManyResultsError, match=r"(limit|too long).*Raise the minimum support from 2"
    ):
        getattr(fitted(LONG, LONG), method)(2)


def test_the_limit_admits_exactly_that_many():
    model = fitted("abcd")
    assert (len(model.patterns(1, limit=15)), len(model.rules(1, limit=50))) == (15, 50)
    with pytest.raises(TooManyResultsError, match="14 results"):
        model.patterns(1, limit=14)
    with pytest.raises(TooManyResultsError, match="49 rules"):
        model.rules(1, limit=49)


def test_a_search_that_outgrows_its_memory_is_stopped_with_advice():
    with pytest.raises(TooManyResultsError, match="too long to search"):
        fitted(range(10_000)).patterns(1, closed=True)


def test_few_but_very_long_top_patterns_are_all_found():
    assert len(fitted("a" * 1_500).patterns(top=1_600)) == 1_500


def test_closed_and_top_searches_get_by_where_all_patterns_would_explode():
    model = fitted(LONG, LONG)
    assert model.patterns(2, closed=True) == [(tuple(LONG), 2)]
    assert model.patterns(top=61) == [*(((item,), 2) for item in LONG), (("p00", "p01"), 2)]


@pytest.mark.parametrize(
    ("constraints", "count"),
    [
        ({"min_length": 59}, 61),
        ({"max_length": 2}, 60 * 61 // 2),
        ({"max_gap": 0}, 60 * 61 // 2),
        ({"contains": LONG[1:]}, 2),
        ({"excludes": LONG[3:]}, 7),
        ({"regex": ".* p02"}, 4),
        ({"regex": ".* p59 .* p00"}, 0),
    ],
)
def test_constraints_prune_a_search_that_could_never_be_filtered_afterwards(constraints, count):
    assert len(fitted(LONG, LONG).patterns(2, **constraints)) == count


def test_an_endless_search_lets_the_model_work_and_stops_when_interrupted():
    random = Random(0)
    model = fitted(*(random.choices("abcdefgh", k=400) for _ in range(50)))
    shares = []

    def progress(done, found):
        shares.append(done)
        model.add(["new"])
        assert model.predict(["a"])
        if len(shares) == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        model.patterns(50, min_length=60, limit=10**9, progress=progress)
    assert max(shares) < 1
    assert not [each for each in threading.enumerate() if "mining" in each.name]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({}, "give a minimum support"),
        ({"min_support": 0}, "min_support"),
        ({"min_support": 2.5}, "min_support"),
        ({"min_support": float("nan")}, "min_support"),
        ({"min_support": True}, "min_support"),
        ({"top": 0}, "top"),
        ({"top": 1, "max_gap": -1}, "max_gap"),
        ({"top": 1, "min_length": 3, "max_length": 2}, "above the maximum"),
        ({"top": 1, "contains": "cart"}, "must be a list of items"),
        ({"top": 1, "contains": [7], "excludes": {"7"}}, "both required and excluded"),
        ({"top": 1, "threads": 0}, "threads"),
    ],
)
def test_a_bad_argument_is_named(arguments, complaint):
    with pytest.raises(InputError, match=complaint):
        fitted("ab").patterns(**arguments)


def test_results_of_every_kind_give_a_table_even_when_there_are_none():
    model = Model("cpt").fit([["a", "b"], ["a", "b"], ["a"]])
    assert model.patterns(2)[1:].table().to_pydict() == {
        "items": [["b"], ["a", "b"]],
        "support": [2, 2],
    }
    assert model.itemsets(3).table().to_pylist() == [{"items": ["a"], "support": 3}]
    assert pa.table(model.rules(2, 1)).to_pylist() == [
        {"antecedent": ["b"], "consequent": ["a"], "support": 2, "confidence": 1, "lift": 1}
    ]
    assert model.matching(["b"]).table().to_pydict() == {"items": [["a", "b"]] * 2}
    assert model.rules(9).table().schema == model.rules(2).table().schema


def test_the_repr_of_long_results_stays_short():
    shown = repr(Model("cpt").fit([["a long name"] * 5_000] * 20).matching(["a long name"]))
    assert len(shown) < 700
    assert shown.endswith("..., ... 19 more]")
