import random

import numpy as np
import pytest

from foretree import Model
from foretree.limits import MAX_SESSION_LENGTH
from foretree.scorers.blend import learning, network
from foretree.scorers.blend.census import COLUMNS, census
from foretree.scorers.blend.features import BIAS, DOUBLINGS_PER_UNIT, FEATURES, describe
from foretree.scorers.blend.ranking import examine, score
from foretree.scorers.blend.related import SEEDS, seeds_of, vote_related
from foretree.scorers.blend.shortlist import SHORTLIST, WORTH, shortlist
from foretree.scorers.blend.table import KINDS, RELATED, UNIT, Votes
from foretree.scorers.blend.voting import BUDGET, OVERDRAFT, vote
from foretree.scorers.queries import Codec
from tests.core.scorers.blend import oracle

SHAPES = [(5, 6, 8), (3_000, 6, 8), (3_000, 400, 12), (300, 300, 150), (9_000, 6, 2)]
"""Sessions, items and longest session: under the budgets, over them, sparse, long and brief."""


def clickstream(rng, sessions, items, longest):
    names, weights = list(map(str, range(items))), [1 / (rank + 1) for rank in range(items)]
    return [rng.choices(names, weights, k=rng.randint(1, longest)) for _ in range(sessions)]


def case(shape, shards):
    rng = random.Random(str((shape, shards)))
    sessions = clickstream(rng, *shape)
    queries = [session[: rng.randint(1, len(session))] for session in rng.choices(sessions, k=12)]
    queries += [["0"], ["new"], ["0", "new"], ["new", "0"]]
    return Model(shards=shards, frozen=True).fit(sessions), sessions, queries


def by_name(codec, votes):
    return dict(zip(codec.names(votes.items.tolist()), votes.amounts, strict=True))


def examined(model, shards, query):
    """The kernels' votes by name, shortlist and features, and the oracle's votes."""
    codec = Codec(model.store.vocabulary)
    votes, chosen, features = examine(model.store.forest, codec.ids(query))
    seeds = seeds_of(codec.ids(query), vote(model.store.forest, codec.ids(query), 0))
    expected = oracle.votes(shards, query)
    oracle.add_related(expected, shards, codec.names(seeds.tolist()))
    return by_name(codec, votes), codec.names(chosen.items.tolist()), features, expected


@pytest.mark.parametrize("shards", [1, 7])
@pytest.mark.parametrize("shape", SHAPES)
def test_votes_equal_the_oracles(shape, shards):
    model, sessions, queries = case(shape, shards)
    for query in queries:
        dealt = [sessions[first::shards] for first in range(shards)]
        ours, _, _, expected = examined(model, dealt, query)
        assert ours.keys() == expected.keys()
        amounts = np.array([ours[item] for item in expected]) / UNIT
        np.testing.assert_allclose(amounts, list(expected.values()), rtol=1e-3)


@pytest.mark.parametrize("shape", SHAPES)
def test_features_equal_the_oracles_but_for_the_quick_logarithm(shape):
    model, sessions, queries = case(shape, 1)
    for query in queries:
        _, chosen, features, tally = examined(model, [sessions], query)
        expected = oracle.features(sessions, query, tally, chosen)
        np.testing.assert_allclose(features, expected, atol=0.09 / DOUBLINGS_PER_UNIT)


def by_summed_shares(tally):
    totals = sum(tally.values())
    return sorted(tally, key=lambda item: -sum(WORTH * tally[item] / (totals + 1)))


def test_the_shortlist_is_the_best_by_summed_shares_and_is_nearly_full():
    model, sessions, _ = case(SHAPES[2], 1)
    _, chosen, _, tally = examined(model, [sessions], ["3"])
    assert len(tally) > SHORTLIST >= len(chosen) > 0.8 * SHORTLIST
    assert set(chosen) == {"3", *by_summed_shares(tally)[: len(chosen)]}


def test_only_a_rare_item_gets_a_second_hop_and_from_its_best_candidates():
    model, sessions, _ = case(SHAPES[2], 1)
    codec = Codec(model.store.vocabulary)
    frequent, rare = (
        codec.names(seeds_of(query, vote(model.store.forest, query, 0)).tolist())
        for query in (codec.ids(["0"]), codec.ids(["50"]))
    )
    best = [item for item in by_summed_shares(oracle.votes([sessions], ["50"])) if item != "50"]
    assert not frequent
    assert SEEDS >= len(rare) > 0.8 * SEEDS
    assert set(rare) == set(best[: len(rare)])


@pytest.mark.parametrize("shape", SHAPES)
def test_shards_in_separate_models_give_one_models_scores_when_summed_by_name(shape):
    whole, sessions, queries = case(shape, 3)
    parts = [Model(frozen=True).fit(sessions[first::3]).store for first in (2, 0, 1)]
    for query in queries:
        summed, codec = {}, Codec(Model().store.vocabulary)
        for part in parts:
            own = Codec(part.vocabulary)
            for name, row in by_name(own, vote(part.forest, own.ids(query), len(sessions))).items():
                summed[name] = summed.get(name, 0) + row
        ids, votes = codec.ids(query), Votes(codec.ids(summed), np.array(list(summed.values())))
        seeds = codec.names(seeds_of(ids, votes).tolist())
        for part in parts:
            hop = map(Codec(part.vocabulary).ids, (summed, seeds))
            votes.amounts[:, RELATED] += vote_related(part.forest, *hop, len(sessions))
        chosen = shortlist(ids, votes)
        names = codec.names(chosen.items.tolist())
        counts = sum(census(part.forest, Codec(part.vocabulary).ids(names)) for part in parts)
        features = describe(ids, votes, chosen, counts, len(sessions))
        scores = score(whole.scorer.network.weights, chosen, features)
        expected = pytest.approx(dict(whole.predict(query, k=1_000)), rel=1e-12)
        assert dict(zip(summed, scores, strict=True)) == expected


@pytest.mark.parametrize("shards", [1, 5])
@pytest.mark.parametrize("length", [2, 13, 33, MAX_SESSION_LENGTH])
def test_the_work_is_bounded_when_every_session_holds_the_query_and_all_else_is_new(length, shards):
    fresh, asked = map(str, range(10**9)), list("abcdefgh")
    sessions = [
        [asked[(number + place) % 8] if place % 2 == 0 else next(fresh) for place in range(length)]
        for number in range(100_000 // length)
    ]
    store = Model(shards=shards, frozen=True).fit(sessions).store
    query = Codec(store.vocabulary).ids(asked * (MAX_SESSION_LENGTH // 8))
    votes = vote(store.forest, query, len(sessions))
    assert votes.amounts.sum() > 0
    assert max(len(votes.items), len(votes.voters)) <= BUDGET + OVERDRAFT * shards


def test_counts_past_those_that_the_starting_weights_saw_change_nothing():
    query = np.zeros(1, np.int32)
    votes = Votes(np.arange(2, dtype=np.int32), np.full((2, KINDS), 100 * UNIT))
    large, huge = (
        describe(query, votes, shortlist(query, votes), np.full((2, COLUMNS), count), count)
        for count in (10**6, 10**10)
    )
    np.testing.assert_allclose(large, huge, rtol=1e-4)


def test_pooling_small_errors_leaves_the_gradient_unbiased():
    """On average, each row's error is its probability, less 1 for the outcome."""
    rng, weights = np.random.default_rng(0), np.zeros(network.SHAPE, np.float32)
    weights[:BIAS, 0], weights[network.OUTPUT, 0] = 0.1, 1
    features = np.eye(BIAS, FEATURES, dtype=np.float32)
    pushed = np.zeros(BIAS)
    for _ in range(2_000):
        weights[0, 0] = 6 + 0.02 * rng.random()
        learner = learning.network_of(weights)
        learning.learn(learner, features, 0, 1.0)
        pushed += (weights - learner.latest)[:BIAS, 0] * np.sqrt(learner.squares[:BIAS, 0]) / 2_000
    chances = oracle.probabilities(weights, features)[1:]
    assert chances.max() < learning.LEAST_ERROR
    np.testing.assert_allclose(pushed[1:], chances, rtol=0.2)


@pytest.fixture
def example():
    rng = np.random.default_rng(0)
    weights = rng.normal(0, 0.1, network.SHAPE).astype(np.float32)
    features = rng.normal(size=(9, FEATURES)).astype(np.float32)
    features[:, BIAS:] = features[0, BIAS:]
    return weights, features


def test_the_networks_probabilities_equal_the_oracles(example):
    np.testing.assert_allclose(network.forward(*example)[0], oracle.probabilities(*example), 1e-4)


def test_a_step_of_learning_follows_the_numerical_gradient(example):
    weights, features = example
    learner, rate, gradient = learning.network_of(weights), 0.01, np.zeros(network.SHAPE)
    assert oracle.probabilities(*example).min() > learning.LEAST_ERROR
    learning.learn(learner, features, 4, rate)
    for place in np.ndindex(network.SHAPE):
        nudged = weights.astype(np.float64)
        nudged[place] += 1e-6
        now, then = (oracle.probabilities(each, features)[4] for each in (weights, nudged))
        gradient[place] = np.log(now / then) / 1e-6
    squares = learning.MEMORY * learning.FIRST_SQUARE + (1 - learning.MEMORY) * gradient**2
    step = -rate * gradient / np.sqrt(squares)
    np.testing.assert_allclose(learner.latest - weights, step, atol=1e-5)
    np.testing.assert_allclose(learner.weights - weights, learning.AVERAGING * step, atol=1e-7)
