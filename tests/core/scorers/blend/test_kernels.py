import random

import numpy as np
import pytest

from foretree import Model
from foretree.kernels.arrays import zeros
from foretree.limits import MAX_SESSION_LENGTH
from foretree.records import Record
from foretree.scorers.blend import describing, learning, network, summaries, votes, windows
from foretree.scorers.blend.counts import LATEST_PART, RECENT_PART
from foretree.scorers.blend.features import EXAMPLE, HISTORY_FEATURES, SHORTLIST
from foretree.scorers.blend.ranking import describe_one
from foretree.scorers.blend.shortlist import SEEDS
from foretree.scorers.blend.table import LANES, ROWS
from foretree.scorers.blend.workspace import FEW, MOST_MEMBERS, TRAIL_LENGTH, WORKSPACE
from foretree.scorers.queries import Codec
from foretree.store.shard import Position, Shard
from tests.core.scorers.blend import oracle


def case(sessions, items, longest, shards, spacing):
    """A model, its shards as the oracle takes them, and some queries."""
    rng, names = random.Random(sessions), list(map(str, range(items)))
    weights = [1 / (rank + 1) for rank in range(items)]
    stored = [
        (
            spacing and 10**9 + int(n * spacing),
            rng.choices(names, weights, k=rng.randint(2, longest)),
        )
        for n in range(sessions)
    ]
    model, homes = Model(shards=0, frozen=True), rng.choices(range(shards), k=sessions)
    dealt = [[each for each, home in zip(stored, homes) if home == n] for n in range(shards)]
    for number, shard in enumerate(dealt):
        model.store.attach(f"p{number}", Shard(Position(0)))
        records = [Record(items, time=time or None) for time, items in shard]
        model.trainer.learn(f"p{number}", records, Position(1))
    queries = [items[: rng.randint(1, len(items))] for _, items in rng.choices(stored, k=8)]
    return model, dealt, [*queries, ["0"], ["new"], ["0", "new"], ["new", "0"]]


def examined(model, query):
    codec = Codec(model.store.vocabulary)
    ids = codec.ids(query)
    with model.scorer.runner.context(model.store) as context:
        assert describe_one(*context, 0, ids)
        return codec, context


@pytest.mark.parametrize("spacing", [0, 0.3, 600], ids=["no times", "a rush", "calm"])
@pytest.mark.parametrize("shards", [1, 7])
@pytest.mark.parametrize("shape", [(5, 6, 8), (2_000, 12, 40), (3_000, 400, 12)])
def test_the_windows_read_are_the_oracles(shape, shards, spacing):
    model, dealt, _ = case(*shape, shards, spacing)
    codec, (cache, space, cursors, _) = examined(model, ["0"])
    for item in "0", "3", "300":
        for kind, expected in ("transitions", oracle.transitions), ("wide", oracle.wide_windows):
            rows = space[0][kind]
            count = windows.read_windows(cache.trees, cursors, int(codec.ids([item])[0]), rows)
            cells = rows[:count, windows.FIRST_CELL :].tolist()
            read = [[None if cell < 0 else codec.names([cell])[0] for cell in row] for row in cells]
            assert read == expected(dealt, item)
            assert windows.within_budget(rows[:count]) == count


@pytest.mark.parametrize("shards", [1, 3])
@pytest.mark.parametrize("shape", [(5, 6, 8), (300, 25, 9), (60, 14, 70)])
def test_features_equal_the_oracles_but_for_the_quick_logarithm(shape, shards):
    model, dealt, queries = case(*shape, shards, 600)
    for query in queries:
        codec, context = examined(model, query)
        work = context.space[0]
        example, seeds = work["example"], codec.names(work["seeds"][: work["seed_count"]].tolist())
        seeds = dict(zip(seeds, work["seed_weights"]))
        assert not seeds.keys() & query
        if example["query"][describing.QUERY.matches_of_two] * 4 > np.log2(votes.MOST_MATCHES) - 1:
            continue
        for place, item in enumerate(codec.names(work["chosen"][: example["size"]].tolist())[:6]):
            history = (
                example["history"][place] if place < example["own"] else [0] * HISTORY_FEATURES
            )
            expected = np.log2(1 + oracle.features(dealt, query, item, seeds)) * describing.UNIT
            expected[list(describing.CENTRED_TRAITS)] -= describing.CENTRE
            ours = [*example["candidates"][place], *history]
            np.testing.assert_allclose(ours, expected, atol=0.11 * describing.UNIT)


def test_recent_counts_are_of_the_newest_live_sessions_through_erasures_and_evictions():
    rng, model = random.Random(0), Model(frozen=True, max_events=4_000, shards=0)
    model.store.attach("p0", Shard(Position(0)))
    for step in range(60):
        new = range(100 * step, 100 * step + 100)
        records = [Record(rng.sample("abcde", 2), visitor=n, time=1e9 + n) for n in new]
        records += [Record(forget=new[0] - rng.randrange(1_000)) for _ in range(step % 3)]
        model.trainer.learn("p0", records, Position(step))
        codec, context = examined(model, ["a"])
        counts, stored = context.cache.counts[codec.ids(["a"])[0]], model.sessions()
        if len(stored) >= 1_000:
            for name, part in ("recent", RECENT_PART), ("latest", LATEST_PART):
                assert counts[name] == sum("a" in each for each in stored[-(len(stored) // part) :])


def test_the_workspace_has_room_for_the_most_that_a_query_can_bring():
    neighbours = votes.ANCHORS * windows.WIDE_SESSIONS * 2 * windows.REACH
    others = windows.MOST_TRANSITIONS + SEEDS * votes.SEEDS_READ + MOST_MEMBERS + TRAIL_LENGTH
    assert neighbours + others + LANES < ROWS
    assert max(SHORTLIST, summaries.KEPT_NEIGHBOURS, TRAIL_LENGTH) + LANES < FEW
    assert max(SEEDS, votes.ANCHORS) < LANES


@pytest.mark.parametrize("length", [2, 13, 33, MAX_SESSION_LENGTH])
def test_an_answer_is_full_when_every_session_holds_the_query_and_all_else_is_new(length):
    fresh, asked = map(str, range(10**9)), list("abcdefghijkl")
    sessions = [
        [
            asked[(number + place // 2) % 12] if place % 2 == 0 else next(fresh)
            for place in range(length)
        ]
        for number in range(100_000 // length)
    ]
    answer = Model(shards=5, frozen=True).fit(sessions).predict(asked * 800, k=150)
    assert len(answer) == 150 and sum(score for _, score in answer) <= 1


@pytest.fixture
def example():
    rng, example = np.random.default_rng(0), zeros(1, EXAMPLE)[0]
    for part in "query", "candidates", "history":
        example[part] = rng.normal(size=example[part].shape)
    example["size"], example["own"] = 8, 3
    return rng.normal(0, 0.1, network.SHAPE).astype(np.float32), example


def test_the_networks_probabilities_equal_the_oracles(example):
    work = zeros(1, WORKSPACE)[0]
    network.forward(*example, work)
    np.testing.assert_allclose(work["chances"][:9], oracle.probabilities(*example), 1e-4)


def test_a_step_of_learning_follows_the_numerical_gradient(example):
    weights, features = example
    learner, rate, gradient = learning.network_of(weights), 0.01, np.zeros(network.SHAPE)
    learning.learn(learner, features, 2, rate, zeros(1, WORKSPACE)[0])
    now = oracle.probabilities(weights.astype(float), features)[2]
    for place in np.ndindex(network.SHAPE):
        nudged = weights.astype(float)
        nudged[place] += 1e-6
        gradient[place] = np.log(now / oracle.probabilities(nudged, features)[2]) / 1e-6
    squares = learning.MEMORY * learning.FIRST_SQUARE + (1 - learning.MEMORY) * gradient**2
    step = -rate * gradient / np.sqrt(squares)
    np.testing.assert_allclose(learner.latest - weights, step, atol=1e-5)
    np.testing.assert_allclose(learner.weights - weights, learning.AVERAGING * step, atol=1e-7)
