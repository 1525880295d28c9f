from random import Random

import numpy as np
import pyarrow as pa
import pytest

from foretree import InputError
from foretree.evaluation import BASELINES, LIVE_BASELINES, collect, evaluate
from foretree.evaluation.results import Lead
from foretree.evaluation.trials import Live
from foretree.limits import SCORERS

CPT = {"cpt": {"scorer": "cpt", "window": 1}}


def pairs(stride, count):
    """Sessions of two clicks, the second of which is a function of the first."""
    firsts = Random(stride).choices(range(10), k=count)
    return [[first, (first + stride) % 10] for first in firsts]


def by_name(evaluation):
    return {result.name: result for result in evaluation.results}


def test_every_scorer_and_baseline_is_tried_at_each_k_and_listed_best_first():
    found = evaluate(pairs(1, 500), ks=[5, 1], clicks=60)
    results = by_name(found)
    assert results.keys() == {*SCORERS, *BASELINES}
    assert (found.train.sessions, found.test.events, found.clicks, found.k) == (400, 200, 60, 5)
    assert results["markov"].hit_rate[1].value == results["cpt"].mrr[5].value == 1
    assert [result.name for result in found.results[-2:]] == ["popular", "recent"]
    assert results["popular"].coverage == {1: 0.1, 5: 0.5}
    assert results["cpt"].calibration_error is None
    assert results["markov"].calibration_error == 0


def test_nothing_is_learned_from_the_test_sessions():
    found = evaluate(pairs(1, 100), pairs(3, 400), models=CPT, learning_curve=True, ks=[1])
    for name in "cpt", "markov":
        assert {point.mrr.value for point in by_name(found)[name].learning_curve} == {0}
    assert found.verdict().startswith("cpt loses to the strongest baseline, popular")


def test_a_stream_predicts_each_session_before_it_learns_it():
    unique = [[f"{number}a", f"{number}b"] for number in range(30)]
    found = evaluate(unique, models=CPT, steps=1_000)
    assert (found.steps, found.clicks) == (30, 30)
    assert {result.mrr[10].value for result in found.results} == {0}
    assert found.verdict().startswith("These 30 clicks cannot tell")


def test_a_streams_curve_shows_a_change_of_traffic_and_the_recovery():
    found = evaluate(pairs(1, 200) + pairs(3, 800), models=CPT, steps=10, ks=[1])
    curve = by_name(found)["markov"].learning_curve
    assert [point.events for point in curve] == list(range(0, 2_000, 200))
    assert [curve[step].mrr.value for step in (0, 1, 2, 9)] == [0, 1, 0, 1]


def test_unseen_targets_are_judged_apart_and_asked_without_the_querys_items():
    found = evaluate([["a", "a", "a", "b"]] * 100, models=CPT, ks=[1])
    results = by_name(found)
    assert (found.lead.cases, found.unseen_lead.cases) == (60, 20)
    assert results["recent"].mrr[1].value == results["markov"].mrr[1].value == 2 / 3
    assert results["recent"].unseen.mrr[1].value == 0
    assert results["markov"].unseen.mrr[1].value == 1
    assert evaluate([["a", "a"]] * 10, models=CPT).unseen_lead is None


def test_a_lead_over_a_weak_baseline_is_given_as_two_figures_and_never_as_a_ratio():
    ranks = {"ours": np.ones(99), "nil": np.zeros(99), "weak": np.full(99, 0.01)}
    lead = Lead.of(ranks, {"weak", "nil"}, np.arange(99))
    assert lead.verdict(10).startswith(
        "ours beats the strongest baseline, weak: MRR@10 1.000 against 0.010 (+0.990, 95% interval"
    )
    assert lead.verdict(10).count("%") == 1


def timed(sessions, times):
    return collect(sessions)._replace(event_times=np.array(times, float).ravel())


def test_live_knows_a_click_as_soon_as_it_has_happened_and_no_sooner():
    # Two visitors read each story at once, and the one who came later is the first to move on.
    sessions = [[f"story {n // 2}", f"more {n // 2}"] for n in range(100)]
    times = [(10 * (n // 2) + n % 2, 10 * (n // 2) + 3 - n % 2) for n in range(100)]
    run = Live.of(timed(sessions, times)).run(BASELINES["markov"])
    assert (run.all.sessions[:4].tolist(), run.all.places.tolist()) == (
        [81, 80, 83, 82],
        [0, 1] * 10,
    )
    found = evaluate(timed(sessions, times), models=CPT, live=True)
    assert by_name(found).keys() == {"cpt", *BASELINES, *LIVE_BASELINES}
    assert by_name(found)["cpt"].mrr[10].value == 0.5
    assert (found.train.events, found.test.events, found.clicks) == (160, 40, 20)


def test_an_evaluation_gives_a_table_and_a_one_line_repr():
    found = evaluate(pairs(1, 500), models=CPT, ks=np.array([1, 5]), seed=np.int64(2))
    rows = {(r["task"], r["predictor"], r["k"]): r for r in pa.table(found).to_pylist()}
    assert len(rows) == found.table().num_rows == 2 * 2 * (1 + len(BASELINES))
    assert (
        rows["unseen targets", "popular", 5]["mrr"] == by_name(found)["popular"].unseen.mrr[5].value
    )
    assert repr(found) == (
        "<Evaluation of 100 clicks, top 5: MRR 1.000 for cpt, "
        "1.000 for the strongest baseline, markov>"
    )


def test_the_learning_curve_ends_at_the_reported_figure():
    sessions = [[first, first + 1] for first in Random(0).choices(range(300), k=1_000)]
    result = by_name(evaluate(sessions, models=CPT, learning_curve=True))["cpt"]
    assert [point.events for point in result.learning_curve] == [50, 100, 200, 400, 800, 1_600]
    assert result.learning_curve[0].mrr.high < result.mrr[10].low
    assert result.learning_curve[-1].mrr == result.mrr[10]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"ks": [0]}, "ks"),
        ({"ks": 5}, "ks"),
        ({"clicks": 0}, "clicks"),
        ({"models": ["blend"]}, "models"),
        ({"items": [{"item": 1, "price": 2}]}, "no item of the catalogue has a `category`"),
        ({"steps": 1}, "steps"),
        ({"live": True}, "a time for every click"),
        ({"live": True, "steps": 2}, "neither"),
        ({"test": [[1, 2]], "train_share": 0.5}, "not both"),
        ({"models": {"markov": {}}}, "baseline"),
        ({"models": {"x": {"scorer": "cpt", "widow": 1}}}, "widow"),
    ],
)
def test_a_bad_plan_is_refused_with_its_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(pairs(1, 10), **{"models": CPT} | options)
