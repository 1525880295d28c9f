import math
from random import Random

import numpy as np
import pytest

from foretree import Model
from foretree.records import Batch
from foretree.scorers.classic import search, sets
from foretree.scorers.classic.bounds import MAX_READ, MAX_SUBQUERIES, MAX_WINDOW
from foretree.store.shard import Shard
from tests.core.scorers.classic import oracle


@pytest.fixture
def searched(monkeypatch):
    """The sub-queries that were tried."""
    queries, matches = [], search.Search.matches

    def recorded(self, query):
        queries.append(query)
        return matches(self, query)

    monkeypatch.setattr(search.Search, "matches", recorded)
    return queries


@pytest.mark.parametrize(
    ("scorer", "options"), [("cpt", {"min_matches": 10**9}), ("cpt+", {"min_prediction_ratio": 9})]
)
def test_a_query_of_nothing_but_noise_tries_a_bounded_number_of_sub_queries(
    scorer, options, searched
):
    model = Model(scorer, noise_ratio=1, **options).fit([[item, "next"] for item in range(10_000)])
    searched.clear()
    model.predict(list(range(10_000)))
    assert len(set(searched)) == len(searched) == 1 + MAX_SUBQUERIES
    assert len(searched[0]) == MAX_WINDOW


def test_an_item_in_every_session_reads_only_the_newest_events():
    sessions, length = 600, 10_000
    codes = np.ones((sessions, length), np.int32)
    codes[:, 0], codes[: sessions - MAX_READ // length, 1:] = 0, 2
    batch = Batch(["home", "new", "old"], codes.ravel(), np.full(sessions, length, np.int32))
    votes = MAX_READ // length * (length - 1)
    assert Model("cpt").fit(batch).predict(["home"]) == [("new", votes)]


def test_items_too_frequent_for_a_bitmap_are_still_required(monkeypatch):
    monkeypatch.setattr(sets, "MAX_BITMAP", 200)
    random = Random(0)
    sessions = [random.choices("aaaabbbcdefghij", k=4) for _ in range(500)]
    model = Model("cpt").fit(sessions)
    for query in map(list, ["ab", "ac", "acd"]):
        assert dict(model.predict(query)) == oracle.cpt(sessions, query)


def test_a_weighted_score_stays_finite_however_often_an_item_repeats():
    answer = Model("weighted").fit([["a"] + ["c"] * 2_000 + ["b"] * 5_000]).predict(["a"])
    assert [item for item, _ in answer] == ["b", "c"]
    assert all(math.isfinite(score) for _, score in answer)


def test_kept_bitmaps_follow_every_change_to_the_store():
    random, model = Random(1), Model("cpt", max_events=1_500)
    for step in range(700):
        visitor = random.randrange(step // 2, step + 1)
        model.add(random.choices("abcde", k=3), visitor=visitor, time=step + 1)
        if step % 50 == 0:
            model.forget(random.randrange(step + 1), time=step)
        if step % 5 < 2:
            assert dict(model.predict(["a", "b"])) == oracle.cpt(model.sessions(), ["a", "b"])
    assert model.stats()["0"].evicted


def test_forgetting_a_visitor_drops_the_kept_bitmaps_at_once():
    model = Model("cpt").fit([["a", "b", "c"]] * 100)
    model.add(["a", "b"], visitor="v")
    model.predict(["a", "b"])
    bitmaps = model.scorer._sets._bitmaps
    assert bitmaps.cache_info().currsize == 2
    model.forget("v")
    assert bitmaps.cache_info().currsize == 0


def test_a_large_shard_among_small_ones_may_use_all_of_the_allowance(monkeypatch):
    monkeypatch.setattr(search, "MAX_READ", 300)
    model = Model("cpt").fit([["a", "b"]] * 100)
    for number in range(1, 12):
        model.store.attach(str(number), Shard())
    assert model.predict(["a"]) == [("b", 100)]
