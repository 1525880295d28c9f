from collections import Counter
from random import Random

import pytest

from foretree.evaluation import BASELINES, ask, sample_clicks, split
from foretree.readers import read


def followers(sessions, context, weights=(1,)):
    """What came after the context, as shares."""
    counts = Counter()
    for session in sessions:
        for end in range(len(context), len(session)):
            if session[end - len(context) : end] == context:
                for item, weight in zip(session[end:], weights):
                    counts[item] += weight
    return {item: count / counts.total() for item, count in counts.most_common()}


def longest_context_first(sessions, query):
    shares = {}
    for order in range(min(4, len(query)), 0, -1):
        for item, share in followers(sessions, query[-order:]).items():
            shares.setdefault(item, share)
    return shares


ORACLES = {
    "popular": lambda sessions, query: followers(sessions, []),
    "markov": lambda sessions, query: followers(sessions, query[-1:]),
    "all-kth-order": longest_context_first,
    "dependency-graph": lambda sessions, query: followers(sessions, query[-1:], [1] * 4),
    "sequential-rules": lambda sessions, query: followers(
        sessions, query[-1:], [1 / gap for gap in range(1, 9)]
    ),
}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", BASELINES)
def test_a_baseline_ranks_as_its_definition_does_after_each_fit(name, seed):
    random, baseline, sessions = Random(seed), BASELINES[name](), []
    items = [f"item {number}" for number in range([3, 25][seed % 2])]
    queries = [random.choices([*items, "new"], k=random.randint(1, 6)) for _ in range(20)]
    for count in (0, 5, 80):
        more = [random.choices(items, k=random.randint(1, 14)) for _ in range(count)]
        baseline.fit(more)
        sessions += more
        for query, answer in zip(queries, baseline.predict_many(queries, k=30)):
            expected = ORACLES[name](sessions, query)
            assert [item for item, _ in answer] == list(expected)
            assert dict(answer) == pytest.approx(expected)
            assert baseline.predict(query, k=2) == answer[:2]


@pytest.mark.parametrize(
    ("name", "data_set", "mrr"),
    [
        ("all-kth-order", "nasa", 0.433),
        ("sequential-rules", "nasa", 0.391),
        ("markov", "tmall", 0.05),
    ],
)
def test_the_default_protocol_gives_independently_measured_figures(name, data_set, mrr, data):
    train, test = split(read(data / f"sessions/{data_set}.txt"))
    outcomes = ask(BASELINES[name]().fit(train), sample_clicks(test))
    assert outcomes.mrr(10).value == pytest.approx(mrr, abs=0.001)
