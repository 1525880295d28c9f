from collections import Counter
from math import exp, isclose
from random import Random

import pytest

from foretree.evaluation import BASELINES, LIVE_BASELINES, ask, sample_clicks, split
from foretree.evaluation.baselines.session_knn import SessionKnn, Settings
from foretree.readers import read


def followers(sessions, context, weights=(1,)):
    """What came after the context, as shares."""
    counts = Counter()
    for session in sessions:
        for place, item in enumerate(session):
            for end, weight in zip(range(place, len(context) - 1, -1), weights):
                if session[end - len(context) : end] == context:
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
    "recent": lambda sessions, query: {
        item: 1 / place for place, item in enumerate(dict.fromkeys(query[::-1]), 1)
    },
    "markov": lambda sessions, query: followers(sessions, query[-1:]),
    "all-kth-order": longest_context_first,
    "dependency-graph": lambda sessions, query: followers(sessions, query[-1:], [1] * 4),
    "sequential-rules": lambda sessions, query: followers(
        sessions, query[-1:], [1 / gap for gap in range(1, 9)]
    ),
}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", ORACLES)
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
            unseen = [prediction for prediction in answer if prediction.item not in query]
            assert baseline.predict(query, k=3, exclude_seen=True) == unseen[:3]


def knn_scores(sessions, query, settings):
    ages = {item: len(query) - 1 - place for place, item in enumerate(query)}
    read = {item: age for item, age in ages.items() if age <= 5 * settings.query_decay}

    def similarity(session):
        held = read.keys() & set(session)
        return (
            sum(exp(-read[item] / settings.query_decay) for item in held) / len({*session}) ** 0.5
        )

    sample = [session for session in sessions if similarity(session)][-settings.sample :]
    sample.sort(key=similarity, reverse=True)
    similarities = [*map(similarity, sample[settings.neighbours - 1 :][:2])]
    if len(similarities) == 2 and isclose(*similarities):
        return None  # The definition leaves open which of two equal neighbours votes.
    scores = Counter()
    for session in sample[: settings.neighbours]:
        shared = min(read.keys() & set(session), key=read.get)
        anchor = max(place for place, item in enumerate(session) if item == shared)
        weight, votes = similarity(session) * exp(-read[shared] / settings.age_decay), Counter()
        for gap, item in enumerate(session, -anchor):
            vote = (
                weight * exp(-abs(gap) / settings.gap_decay) * (abs(gap) <= 8 * settings.gap_decay)
            )
            votes[item] = max(votes[item], vote * (settings.backward if gap < 0 else 1))
        scores += votes
    for item, age in ages.items():
        scores[item] *= settings.revisit if age else settings.repeat
    return +scores


@pytest.mark.parametrize("seed", range(4))
def test_session_knn_scores_as_its_definition_does(seed):
    random, items = Random(seed), list("abcdefghijklmnopqrst")
    settings = Settings([12, 200][seed % 2], [7, 200][seed // 2], 0.9, 1.0, 3.0, 0.5, 0.0, 2.0)
    sessions = [random.choices(items, k=random.randint(1, 12)) for _ in range(80)]
    knn, compared = SessionKnn(settings).fit(sessions[:30]).fit(sessions[30:]), 0
    for _ in range(60):
        query = random.choices([*items, "new"], k=random.randint(1, 8))
        if (expected := knn_scores(sessions, query, settings)) is not None:
            answer, compared = knn.predict(query, k=30), compared + 1
            assert dict(answer) == pytest.approx(expected)
            assert answer == sorted(answer, key=lambda prediction: -prediction.score)
            assert dict(knn.predict(query, 30, True)).keys() == expected.keys() - {*query}
    assert compared > 20


def test_session_knn_finds_out_that_nobody_reloads_or_that_everybody_does():
    firsts = Random(0).choices(range(20), k=3_000)
    for second in (lambda first: first + 1), (lambda first: first):
        knn = SessionKnn().fit([[first, second(first), first + 2] for first in firsts])
        assert knn.predict([5])[0].item == str(second(5))


@pytest.mark.parametrize("name", BASELINES)
def test_interleaved_clicks_teach_a_baseline_what_their_sessions_would(name):
    random, by_click, sessions = Random(0), BASELINES[name](), {}
    for _ in range(300):
        session, item = random.randrange(40), random.choice("abcdefgh")
        sessions.setdefault(session, []).append(item)
        by_click.add([item], session=session)
        by_click.predict(["a"])
    whole = BASELINES[name]().fit(list(sessions.values()))
    for query in ["a"], ["c", "b"], ["d", "d", "e"]:
        assert dict(by_click.predict(query)) == pytest.approx(dict(whole.predict(query)))


def test_the_live_baselines_count_ten_minutes_of_clicks_and_two_hours_of_transitions():
    popular, markov = (make() for make in LIVE_BASELINES.values())
    for time, items in (0, "ab"), (1, "ab"), (2, "ab"), (5_000, "ac"), (7_300, "d"), (7_400, "e"):
        for baseline in popular, markov:
            baseline.add(list(items), session=time, time=time)
    assert popular.predict(["a"]) == [("d", 0.5), ("e", 0.5)]
    assert markov.predict(["a"]) == [("c", 1), ("d", 0.5), ("e", 0.5)]


@pytest.mark.slow
@pytest.mark.parametrize(("data_set", "mrr"), [("diginetica", 0.161), ("tmall", 0.167)])
def test_session_knn_is_as_strong_as_an_independently_tuned_one(data_set, mrr, data):
    train, test = split(read(data / f"sessions/{data_set}.txt"))
    assert ask(SessionKnn().fit(train), sample_clicks(test)).mrr(10).value > 0.99 * mrr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "data_set", "mrr"),
    [
        ("all-kth-order", "nasa", 0.433),
        ("sequential-rules", "nasa", 0.391),
        ("markov", "tmall", 0.05),
        ("recent", "tmall", 0.215),
    ],
)
def test_the_default_protocol_gives_independently_measured_figures(name, data_set, mrr, data):
    train, test = split(read(data / f"sessions/{data_set}.txt"))
    outcomes = ask(BASELINES[name]().fit(train), sample_clicks(test))
    assert outcomes.mrr(10).value == pytest.approx(mrr, abs=0.001)
