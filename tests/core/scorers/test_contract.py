"""What every scorer promises."""

import math
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from foretree import Model
from foretree.answering.requests import Request
from foretree.limits import MAX_K, MAX_SESSION_LENGTH, SCORERS

pytestmark = pytest.mark.parametrize("scorer", SCORERS)

PAGES = [f"page {number}" for number in range(8)]
FROM_HOME = [["home", page] for count, page in enumerate(PAGES) for _ in range(16 - 2 * count)]
"""Every page follows `home`, the first page most often."""


def items_of(answer):
    return [prediction.item for prediction in answer]


def walks(seed, count):
    """Sessions over 30 items, each of which mostly leads to the next."""
    random = Random(seed)
    for _ in range(count):
        session = [random.randrange(30)]
        for _ in range(random.randint(1, 6)):
            session.append((session[-1] + random.choice([1, 1, 1, 2, 7])) % 30)
        yield list(map(str, session))


QUERIES = [session[:2] for session in walks(9, 40)]


def assert_well_formed(answer, k):
    scores = [prediction.score for prediction in answer]
    assert len(set(items_of(answer))) == len(answer) <= k
    assert scores == sorted(scores, reverse=True)
    assert all(type(score) is float and 0 <= score < math.inf for score in scores)


def test_the_usual_next_item_comes_first(scorer):
    sessions = [["home", "shoes", "cart"]] * 9 + [["home", "shoes", "faq"], ["home", "hats"]]
    assert Model(scorer).fit(sessions).predict(["home", "shoes"])[0].item == "cart"


def test_a_shorter_answer_is_the_start_of_a_longer_one(scorer):
    model = Model(scorer).fit(walks(0, 300))
    for query in QUERIES:
        answer = model.predict(query, k=MAX_K)
        assert_well_formed(answer, MAX_K)
        assert answer
        assert model.predict(query, k=3) == answer[:3]


def test_requests_with_different_filters_share_a_call_and_keep_their_own(scorer, monkeypatch):
    model, random, names = Model(scorer).fit(walks(0, 300)), Random(0), [*range(30), "new"]
    filters = [
        {
            "exclude": random.sample(names, random.randrange(9)),
            "only": random.choice([None, None, random.sample(names, random.randrange(20))]),
            "exclude_seen": random.random() < 0.5,
        }
        for _ in range(300)
    ]
    queries = random.choices([*QUERIES, [], ["new"]], k=len(filters))
    singly = [model.predict(query, **own) for query, own in zip(queries, filters)]
    monkeypatch.setattr(model.scorer, "rank_one", None)
    requests = [Request(items=query, **own) for query, own in zip(queries, filters)]
    assert [each.predictions for each in model.engine.answer(requests, fallback=False)] == singly


def test_batches_threads_and_single_calls_give_the_same_answers(scorer):
    model, queries = Model(scorer).fit(walks(0, 300)), [*QUERIES, [], ["new"]] * 15
    singly = [model.predict(query, exclude_seen=True) for query in queries]
    assert model.predict_many(queries, exclude_seen=True) == singly
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda query: model.predict(query, exclude_seen=True), queries)
        assert list(answers) == singly


def test_two_models_of_the_same_sessions_agree(scorer):
    first, second = (Model(scorer).fit(walks(0, 300)) for _ in range(2))
    assert first.predict_many(QUERIES) == second.predict_many(QUERIES)


def test_filters_apply_before_the_cut_to_k(scorer):
    model = Model(scorer).fit(FROM_HOME)
    assert items_of(model.predict(["home"], 2, exclude=["home", *PAGES[:3]])) == PAGES[3:5]
    assert items_of(model.predict(["home"], 2, only=[*PAGES[5:], "unknown"])) == PAGES[5:7]
    assert items_of(model.predict(["home"], 2, exclude=PAGES[5:7], only=PAGES[5:])) == PAGES[7:]
    assert model.predict(["home"], only=[]) == []
    model.set_available(["home", PAGES[0]], False)
    assert items_of(model.predict(["home"], 2)) == PAGES[1:3]


def test_only_finds_an_item_far_down_among_many_candidates(scorer):
    sessions = [["home", *[f"usual {count} {n}" for n in range(9)]] for count in range(60)] * 2
    model = Model(scorer).fit([*sessions, ["home", "x", "y", "rare"]])
    assert items_of(model.predict(["home"], 1, only=["rare"])) == ["rare"]


def test_exclude_seen_leaves_out_the_querys_items_and_still_fills_k(scorer):
    model = Model(scorer).fit([["a", "b", "a", "b", "a", "c"]] * 9)
    assert items_of(model.predict(["a", "b"], 1, exclude_seen=True)) == ["c"]


@pytest.mark.parametrize("shards", [1, 4])
def test_an_item_is_offered_only_once_enough_visitors_have_seen_it(scorer, shards):
    model = Model(scorer, shards, min_visitors=3)
    for session in range(20):
        model.add(["home", "private"], session=session, visitor=session % 2)
    for visitor in "abc":
        model.add(["home", "public"], visitor=visitor)
    assert items_of(model.predict(["home"], 1, exclude_seen=True)) == ["public"]
    assert "private" not in items_of(model.explain(["home"], 10))
    model.add(["private"], visitor="d")
    assert "private" in items_of(model.predict(["home"]))


def test_an_integer_is_the_item_of_its_digits(scorer):
    model = Model(scorer).fit([[1, 2], ["1", 2], [1, "3"]])
    assert model.predict([1], exclude=[2]) == model.predict(["1"], exclude=["2"])
    assert items_of(model.predict([1], only=[2, 3])) == ["2", "3"]


def test_a_query_of_unknown_items_gets_at_most_its_own_items_and_teaches_nothing(scorer):
    for model in Model(scorer), Model(scorer, shards=0), Model(scorer).fit(FROM_HOME):
        known = dict(model.store.vocabulary)
        assert model.predict([]) == model.explain([]) == []
        assert set(items_of(model.predict(["x", "y"]))) <= {"x", "y"}
        assert set(items_of(model.explain(["x", "y"]))) <= {"x", "y"}
        assert model.store.vocabulary == known


def test_an_unknown_item_does_not_hide_the_known_ones(scorer):
    model = Model(scorer).fit(FROM_HOME)
    assert items_of(model.predict(["x", "home"], 1, exclude_seen=True)) == PAGES[:1]
    assert set(items_of(model.predict(["home", "x"], 3))) & set(PAGES)


@pytest.mark.parametrize("shards", [2, 12])
def test_any_number_of_shards_gives_the_scores_of_one(scorer, shards):
    """The model is small enough for every scorer to consult all of its sessions."""
    one, many = (Model(scorer, n, frozen=True).fit(walks(0, 60)) for n in (1, shards))
    for query in QUERIES:
        expected = dict(one.predict(query, k=30))
        assert dict(many.predict(query, k=30)) == pytest.approx(expected, rel=1e-2, abs=2e-3)


def test_a_click_counts_as_soon_as_it_is_added(scorer):
    model = Model(scorer).fit(FROM_HOME)
    model.add(["fresh"], session="open")
    assert model.predict(["fresh"], exclude_seen=True) == []
    model.add(["next"], session="open")
    assert items_of(model.predict(["fresh"], 1, exclude_seen=True)) == ["next"]


@pytest.mark.parametrize("shards", [1, 3])
def test_a_loaded_model_answers_as_the_saved_one_did(scorer, shards, tmp_path):
    model = Model(scorer, shards).fit(walks(0, 300))
    model.save(tmp_path)
    assert Model.load(tmp_path).predict_many(QUERIES) == model.predict_many(QUERIES)


def test_sessions_saved_with_one_scorer_serve_any_other(scorer, tmp_path):
    Model("weighted").fit(walks(0, 300)).save(tmp_path)
    model = Model.load(tmp_path, scorer=scorer, frozen=True)
    fresh = Model(scorer, frozen=True).fit(walks(0, 300))
    assert model.predict_many(QUERIES) == fresh.predict_many(QUERIES)


def test_a_forgotten_visitor_has_no_part_in_any_answer(scorer):
    model, twin, clean = (Model(scorer, 2, frozen=True).fit(walks(0, 300)) for _ in range(3))
    for number, query in enumerate(QUERIES):
        model.add([*query, "secret", "5"], session=number, visitor="leaver")
        twin.add(["elsewhere"], session=number, visitor="leaver")
    assert "secret" in items_of(model.predict(QUERIES[0], k=40))
    model.forget("leaver")
    twin.forget("leaver")
    assert model.predict_many(QUERIES, k=40) == twin.predict_many(QUERIES, k=40)
    assert model.sessions() == clean.sessions()
    assert model.predict_many(QUERIES, k=40) == clean.predict_many(QUERIES, k=40)
    assert "secret" not in repr(model.explain(QUERIES[0], k=40))


def test_evicted_sessions_have_no_part_in_any_answer(scorer):
    model = Model(scorer, max_events=100).fit([["home", "old"]] * 50)
    assert "old" in items_of(model.predict(["home"]))
    model.fit([["home", "new"]] * 50)
    assert items_of(model.predict(["home"], exclude_seen=True)) == ["new"]


@pytest.mark.parametrize("shards", [1, 3])
def test_explain_gives_the_predictions_with_evidence_and_stored_sessions(scorer, shards):
    model = Model(scorer, shards).fit(walks(0, 300))
    stored = model.sessions()
    for query in QUERIES[:10]:
        explained = model.explain(query, 3, exclude=["5"], exclude_seen=True)
        assert [each[:2] for each in explained] == model.predict(query, 3, ["5"], None, True)
        for item, score, evidence, sessions in explained:
            assert sum(evidence.values()) == pytest.approx(score, rel=1e-4)
            assert sessions
            assert all(item in session and session in stored for session in sessions)


@pytest.mark.parametrize(
    "query",
    [
        pytest.param(list(range(MAX_SESSION_LENGTH)), id="very long"),
        pytest.param([f"new {n}" for n in range(MAX_SESSION_LENGTH)], id="all unknown"),
        pytest.param([f"once {n}" for n in range(2_000)], id="all noisy"),
        pytest.param(["home"], id="in every session"),
        pytest.param(["home"] * MAX_SESSION_LENGTH, id="one item over and over"),
        pytest.param(["\0", "🛒", " ", "<b>"], id="odd characters"),
    ],
)
def test_a_hostile_query_gets_a_well_formed_answer(scorer, query):
    longest = [["home", *range(MAX_SESSION_LENGTH - 1)], ["home"] * MAX_SESSION_LENGTH] * 3
    model = Model(scorer, frozen=True).fit([["home", f"once {n}", n % 7] for n in range(2_000)])
    model.fit(longest)
    assert_well_formed(model.predict(query, k=MAX_K), MAX_K)
    assert_well_formed(model.explain(query), 3)
