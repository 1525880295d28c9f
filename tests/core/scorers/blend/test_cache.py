"""No answer may depend on what the cache of summaries holds."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from foretree import Model
from foretree.scorers.blend import runner
from tests.core.scorers.blend.test_blend import site


@pytest.mark.parametrize("shards", [1, 3])
def test_after_any_change_a_warm_cache_answers_as_an_empty_one(shards):
    rng, pages = random.Random(shards), list(map(str, range(40)))
    options = {"frozen": True, "max_events": 7_000 // shards}
    warm, cold = (Model(shards=shards, **options).fit(site(0, 1_200, 40)) for _ in range(2))
    for step in range(400):
        visitor, items, lot = rng.randrange(12), rng.choices(pages, k=3), rng.random()
        session, action = rng.randrange(6), rng.choice(["view", "cart", "purchase"])
        for model in warm, cold:
            if lot < 0.02:
                model.forget(visitor)
            elif lot < 0.1:
                model.set_items([{"item": items[0], "category": f"c{session}"}])
            else:
                model.add(items[: 1 + step % 2], session, visitor, 1e9 + step, action=action)
        queries = [rng.choices(pages, k=rng.randint(1, 5)) for _ in range(4)]
        cold.scorer.runner.drop_cache()
        assert warm.predict_many(queries, k=70) == cold.predict_many(queries, k=70)


def test_a_click_on_a_busy_item_counts_at_once():
    model = Model(frozen=True).fit(site(0, 20_000, 300) + [["home", "1"], ["home", "2"]] * 2_000)
    assert model.predict(["home"], only=["fresh"]) == []
    model.add(["home"], visitor="ann")
    model.add(["fresh"], visitor="ann")
    assert model.predict(["home"], only=["fresh"])
    model.forget("ann")
    assert model.predict(["home"], only=["fresh"]) == []


def test_threads_that_fill_and_overflow_one_cache_get_the_answers_of_one_thread(monkeypatch):
    model, queries = Model(frozen=True).fit(site(0, 20_000, 3_000)), site(1, 2_000, 3_000)
    expected = list(map(model.predict, queries))
    roomy = model.scorer.nbytes
    monkeypatch.setattr(runner, "AMPLE_ENTRIES", 30_000)
    model.scorer.runner.drop_cache()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(model.predict, queries)) == expected
    assert model.predict_many(queries) == expected
    assert model.scorer.nbytes < roomy / 4


def test_the_summaries_leave_memory_with_the_cells_of_an_erased_session():
    model = Model().fit(site(0, 10))
    model.add(["1", "secret"], visitor="ann")
    model.predict(["1"])
    assert model.scorer.nbytes
    model.forget("ann")
    assert model.scorer.nbytes == 0
