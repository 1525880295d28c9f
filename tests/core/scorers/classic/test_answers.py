from random import Random

import pytest
from cpt.cpt import Cpt

from benchmarks.classic import PAPER_SETS, TOLERANCE, paper_accuracy
from foretree import InputError, Model
from tests.core.scorers.classic import oracle

ORACLES = {"cpt": oracle.cpt, "cpt+": oracle.cpt_plus, "weighted": oracle.weighted}
CHOICES = {
    "cpt": {"noise_ratio": [0, 0.3, 1], "min_matches": [0, 1, 5, 1000]},
    "cpt+": {"noise_ratio": [0, 0.5, 1], "min_prediction_ratio": [0, 0.5, 2]},
    "weighted": {},
}


def spelled(words):
    return [list(word) for word in words.split()]


def random_lists(random, count, longest, items):
    """Lists of items, some of which are far more frequent than others."""
    weights = [1 / (1 + item) for item in range(items)]
    lengths = (random.randint(1, longest) for _ in range(count))
    return [list(map(str, random.choices(range(items), weights, k=length))) for length in lengths]


def test_cpt_counts_what_follows_the_query_in_any_order():
    model = Model("cpt").fit(spelled("ABC ABD BC BAC"))
    assert model.predict(["A", "B"]) == [("C", 2), ("D", 1)]


def test_cpt_gives_a_tie_to_the_item_trained_first():
    sessions = [["hello", "world"], ["hello", "this", "is", "me"], ["hello", "me"]]
    answers = Model("cpt").fit(sessions).predict_many([["hello"], ["hello", "this"]], k=1)
    assert answers == [[("me", 2)], [("is", 1)]]


def test_weighted_favours_the_items_that_entered_the_table_first():
    answer = Model("weighted").fit(spelled("ACFE ACB FDA FEDC")).predict(["A", "C"])
    assert [item for item, _ in answer] == ["F", "E", "B"]
    assert [score for _, score in answer] == pytest.approx([1.501, 1.5005, 1.50033], abs=1e-5)


def test_cpt_plus_hears_only_the_start_of_a_long_consequent():
    answer = Model("cpt+").fit([list(range(200))]).predict([0], k=200)
    assert [item for item, _ in answer] == [str(item) for item in range(1, 99)]


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize("scorer", ORACLES)
def test_scores_equal_the_oracles(scorer, seed):
    random, items = Random(seed), [4, 12, 40][seed % 3]
    # The larger stores have items that are frequent enough for bitmaps.
    sessions = random_lists(random, random.choice([8, 60, 400]), 12, items)
    choices = CHOICES[scorer] | {"split_length": [0, 0, 1, 5], "window": [2, 256, 256]}
    options = {name: random.choice(values) for name, values in choices.items()}
    model = Model(scorer, random.choice([1, 1, 3]), **options).fit(sessions)
    queries = random_lists(random, 15, 5, items + 2)
    for query, answer in zip(queries, model.predict_many(queries, k=50)):
        expected = ORACLES[scorer](sessions, query, **options)
        assert dict(answer) == pytest.approx(expected, rel=1e-9)
        if scorer == "cpt":
            assert answer == list(expected.items())
            assert model.predict(query, k=2) == answer[:2]


@pytest.mark.parametrize("scorer", ORACLES)
def test_a_query_of_more_items_than_a_word_has_bits_is_matched_whole(scorer):
    random, query = Random(0), [str(item) for item in range(150)]
    sessions = [
        [*random.sample(query, 150 - number % 2), f"after {number}"] for number in range(40)
    ]
    answer = Model(scorer).fit(sessions).predict(query, k=500)
    assert len(answer) == 20
    assert dict(answer) == pytest.approx(ORACLES[scorer](sessions, query))


@pytest.mark.parametrize("seed", range(20))
def test_cpt_gives_the_top_item_of_the_pypi_package_wherever_that_has_votes(seed):
    random, split_length = Random(seed), [0, 4][seed % 2]
    sessions, queries = random_lists(random, 150, 9, 25), random_lists(random, 250, 3, 27)
    peer = Cpt(split_length)
    peer.fit(sessions)
    answers = Model("cpt", split_length=split_length).fit(sessions).predict_many(queries, k=1)
    for query, answer, theirs in zip(queries, answers, peer.predict(queries)):
        has_votes = theirs in oracle.cpt(sessions, query, split_length)
        assert [item for item, _ in answer] == [theirs] * has_votes


@pytest.mark.parametrize("name", [name for name in PAPER_SETS if name != "kosarak"])
@pytest.mark.slow
def test_cpt_plus_is_as_accurate_as_its_authors_implementation(name, data):
    """The seventh set is ten times the size, and is left to the benchmark."""
    assert paper_accuracy(name) == pytest.approx(PAPER_SETS[name].java_accuracy, abs=TOLERANCE)


def test_explain_parts_the_whole_querys_votes_from_the_sub_queries():
    model = Model("cpt", noise_ratio=0.4, min_matches=3).fit(spelled("AXC ACC AD B B"))
    best = model.explain(["A", "X"])[0]
    assert (best.item, best.score) == ("C", 4)
    assert best.evidence == {"whole query": 1, "shortened queries": 3}
    assert best.sessions == spelled("ACC AXC")


@pytest.mark.parametrize(
    ("scorer", "name", "value"),
    [
        ("cpt", "split_length", -1),
        ("cpt", "noise_ratio", 1.5),
        ("cpt", "noise_ratio", float("nan")),
        ("cpt", "min_matches", "3"),
        ("cpt+", "min_prediction_ratio", float("inf")),
        ("cpt+", "min_matches", 1),
        ("weighted", "window", 0),
    ],
)
def test_a_bad_option_is_refused_by_name(scorer, name, value):
    with pytest.raises(InputError, match=name):
        Model(scorer, **{name: value})
