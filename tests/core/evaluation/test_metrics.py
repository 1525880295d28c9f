import numpy as np
import pytest

from foretree.evaluation import BASELINES, Outcomes, ask, collect, estimate, sample_clicks
from foretree.evaluation.metrics import Threshold, difference


def outcomes(places, top_scores=()):
    return Outcomes(np.arange(len(places)), np.array(places), np.array(top_scores), {}, 0)


def test_figures_of_a_small_case_match_those_worked_out_by_hand():
    markov = BASELINES["markov"]().fit([["a", "b"], ["a", "b"], ["a", "c"], ["d", "e"]])
    found = ask(markov, sample_clicks(collect([["a", "b"], ["a", "c"], ["a", "d"], ["x", "a"]])))
    assert (found.hit_rate(1).value, found.hit_rate(2).value) == (1 / 4, 2 / 4)
    assert (found.mrr(1).value, found.mrr(2).value) == (1 / 4, 1.5 / 4)
    assert found.answered().value == 3 / 4
    assert (found.coverage(1, "abcde"), found.coverage(2, "abcde")) == (1 / 5, 2 / 5)
    assert found.calibration_error() == pytest.approx(2 / 3 - 1 / 3)


def test_intervals_hold_the_truth_as_often_as_they_claim_though_sessions_differ():
    random, held, held_by_click = np.random.default_rng(0), [], []
    for _ in range(600):
        sessions = np.arange(200).repeat(random.geometric(0.1, 200))
        hits = random.random(len(sessions)) < random.beta(0.3, 0.7, 200)[sessions]
        for verdicts, groups in (held, sessions), (held_by_click, np.arange(len(hits))):
            interval = estimate(hits, groups)
            verdicts.append(interval.low <= 0.3 <= interval.high)
    assert 0.92 < np.mean(held) < 0.98
    assert np.mean(held_by_click) < 0.7


@pytest.mark.parametrize("value", [0.0, 0.5, 1.0])
@pytest.mark.parametrize("sessions", [[0, 0, 0], [0, 1, 2]])
def test_a_few_equal_values_do_not_pass_for_certainty(value, sessions):
    interval = estimate(np.full(3, value), np.array(sessions))
    assert 0 <= interval.low <= value <= interval.high <= 1
    assert interval.high - interval.low > 0.5


def test_a_small_steady_lead_is_certain_where_the_separate_intervals_overlap():
    ahead, behind = outcomes([1] * 210 + [0] * 190), outcomes([1] * 200 + [0] * 200)
    assert ahead.mrr(10).low < behind.mrr(10).value
    gain = difference(ahead.reciprocal_ranks(10), behind.reciprocal_ranks(10), ahead.sessions)
    assert 0 < gain.low < gain.value == pytest.approx(10 / 400)


def test_calibration_error_tells_honest_scores_from_boastful_ones():
    random = np.random.default_rng(0)
    scores = random.random(50_000)
    honest, boastful = (random.random(50_000) < scores * factor for factor in (1, 0.5))
    assert outcomes(honest.astype(int), scores).calibration_error() < 0.01
    assert outcomes(boastful.astype(int), scores).calibration_error() == pytest.approx(0.25, 0.05)


def test_a_threshold_covers_all_of_a_tie_and_no_unanswered_click():
    found = outcomes([1, 2, 1, 0, 0], [0.9, 0.9, 0.9, 0.2, np.nan])
    assert found.thresholds() == [Threshold(0.9, 3 / 5, 2 / 3, 3), Threshold(0.2, 4 / 5, 2 / 4, 4)]
    assert outcomes([0], [np.nan]).thresholds() == []
