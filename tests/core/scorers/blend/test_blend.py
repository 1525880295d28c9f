import random

import numpy as np
import pytest

from foretree import Model
from foretree.evaluation import BASELINES, ask, collect, sample_clicks, split
from foretree.limits import MAX_SESSION_LENGTH
from foretree.records import Batch, Record
from foretree.scorers.blend.explanation import BASELINE
from foretree.scorers.blend.features import SHORTLIST
from foretree.store.shard import Position, Shard


def site(seed, sessions, pages=30):
    """Visitors follow a page's one main link 70% of the time, and otherwise go anywhere."""
    rng = random.Random(seed)
    links = rng.sample(range(pages), pages)
    walks = [[rng.randrange(pages)] for _ in range(sessions)]
    for walk in walks:
        for _ in range(rng.randint(1, 8)):
            walk.append(links[walk[-1]] if rng.random() < 0.7 else rng.randrange(pages))
    return [list(map(str, walk)) for walk in walks]


def first(model, query):
    return model.predict(query)[0].item


def test_one_session_is_enough_to_predict_its_steps():
    model = Model().fit([["a", "b", "c", "d"]])
    assert [first(model, list(query)) for query in ("a", "ab", "abc", "c")] == list("bcdd")


def test_earlier_items_decide_between_two_ways_on():
    model = Model().fit([["ad", "home", "offer"], ["mail", "home", "inbox"]] * 5)
    assert first(model, ["ad", "home"]) == "offer"
    assert first(model, ["mail", "home"]) == "inbox"


@pytest.mark.parametrize("shards", [1, 6])
def test_a_crowd_that_is_still_reading_a_page_does_not_hide_what_follows_it(shards):
    model = Model(shards=shards).fit([["home", "shoes"]] * 5_000 + [["home"]] * 3_000)
    item, score = model.predict(["home"])[0]
    assert item == "shoes" and score > 0.8


@pytest.mark.parametrize("partitions", [1, 6, 12])
@pytest.mark.parametrize("trained_at", [None, 1.7e9])
def test_live_shards_outvote_an_old_one_that_is_far_larger(partitions, trained_at):
    names, count = ["/home", "/old-sale", "/archive", "/terms"], 200_000
    codes = np.array([0, 1] * count + [2, 3] * 20, np.int32)
    times = trained_at and trained_at + np.arange(count + 20)
    model = Model().fit(Batch(names, codes, np.full(count + 20, 2, np.int32), times=times))
    live = [Record(["/home", "/new-sale"], visitor=n, time=1.75e9 + n) for n in range(2_000)]
    for partition in range(partitions):
        model.store.attach(f"p{partition}", Shard(Position(0)))
        model.trainer.learn(f"p{partition}", live[partition::partitions], Position(1))
    item, score = model.predict(["/home"])[0]
    assert item == "/new-sale" and score > 0.8
    assert first(model, ["/archive"]) == "/terms"


def test_an_unknown_last_item_leaves_the_earlier_ones_to_vote():
    model = Model().fit([["tent", "stove"], ["dress", "heels"]] * 5)
    assert {item for item, _ in model.predict(["tent", "new"])} == {"tent", "new", "stove"}


def test_a_query_of_unknown_items_gets_only_its_own_last_ones():
    query = [f"new {number}" for number in range(MAX_SESSION_LENGTH)]
    offered = {item for item, _ in Model().fit(site(0, 50)).predict(query, k=1_000)}
    assert offered == set(query[-50:])


def test_the_start_of_a_very_long_session_is_learned():
    model = Model().fit([list(range(MAX_SESSION_LENGTH))])
    assert first(model, [3, 4, 5]) == "6"


def test_answers_go_on_past_the_shortlist_and_filters_change_no_score():
    model = Model().fit(site(0, 3_000, pages=300))
    everything = model.predict(["1", "2"], k=1_000)
    assert len(everything) > 2 * SHORTLIST
    assert everything[-1].score > 0
    assert sum(score for _, score in everything) <= 1
    assert model.predict(["1", "2"], only=[everything[-1].item]) == everything[-1:]
    assert model.predict(["1", "2"], k=9, exclude=[everything[0].item]) == everything[1:10]


def test_empty_shards_take_nothing_from_a_full_ones_budget():
    model = Model(frozen=True).fit(site(0, 5_000))
    alone = model.predict(["1", "2"])
    for number in range(11):
        model.store.attach(f"empty {number}", Shard())
    assert model.predict(["1", "2"]) == alone


def test_scores_become_the_true_chances_on_a_site_unlike_any_in_the_starting_weights():
    train, test = split(site(1, 12_000))
    outcomes = ask(Model().fit(train), sample_clicks(test))
    assert outcomes.hit_rate(1).value > 0.69
    assert outcomes.calibration_error() < 0.06


def test_after_the_links_change_the_model_recovers_without_a_restart():
    model, changed = Model().fit(site(2, 5_000)), site(3, 3_000)
    clicks = sample_clicks(collect(changed[2_500:]))
    assert ask(model, clicks).hit_rate(1).value < 0.2
    for session in changed[:2_500]:
        model.add(session)
    assert ask(model, clicks).hit_rate(1).value > 0.65


def test_weights_learn_unless_frozen_and_survive_a_save(tmp_path):
    starting, model = Model().scorer.learned(), Model().fit(site(0, 500))
    assert Model(frozen=True).fit(site(0, 500)).scorer.learned() == starting
    assert model.scorer.learned() != starting
    model.save(tmp_path)
    assert Model.load(tmp_path).predict(["1", "2"]) == model.predict(["1", "2"])


@pytest.mark.parametrize("learned", [{}, {"weights": [[1.0, 2.0]]}])
def test_weights_of_another_shape_are_passed_over(learned):
    scorer = Model().scorer
    scorer.restore(learned)
    assert scorer.learned() == Model().scorer.learned()


def test_evidence_adds_up_to_each_score_on_and_off_the_shortlist():
    model = Model(shards=3).fit(site(0, 3_000, pages=300))
    explanations = model.explain(["1", "2"], k=100)
    assert [each[:2] for each in explanations] == model.predict(["1", "2"], k=100)
    for item, score, evidence, sessions in explanations:
        assert sum(evidence.values()) == pytest.approx(score)
        assert 0 < evidence[BASELINE] < 0.1
        assert sessions
        assert all(item in session and {"1", "2"} & set(session) for session in sessions)


def test_an_explanation_credits_only_evidence_that_exists_and_leads_with_the_closest_session():
    sessions = [["home", "shoes", "cart"], ["cart", "shoes"], ["ad", "shoes", "cart"], ["cart"]]
    (explanation,) = Model().fit(sessions).explain(["home", "shoes"], only=["cart"])
    assert explanation.sessions == [sessions[0], sessions[2], sessions[1]]
    assert explanation.evidence["after the last few items"] > 0
    assert explanation.evidence["earlier in the query"] == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("name", ["nasa", "msnbc", "tmall"])
def test_on_real_clicks_it_beats_a_markov_chain_and_is_calibrated(data, name):
    lines = (data / "sessions" / f"{name}.txt").read_text().splitlines()
    train, test = split([line.split() for line in lines])
    clicks = sample_clicks(test)
    ours, markov = (ask(each.fit(train), clicks) for each in (Model(), BASELINES["markov"]()))
    assert ours.mrr(10).value > 1.03 * markov.mrr(10).value
    assert ours.calibration_error() <= 0.03
    assert np.isfinite(ours.top_scores).all()
