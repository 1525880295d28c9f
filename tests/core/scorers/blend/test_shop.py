"""Actions and categories as evidence for the next click."""

import random

import numpy as np
import pytest

from benchmarks.harness import categories, sessions
from foretree import Model
from foretree.evaluation import ask, sample_clicks, split
from foretree.records import ACTIONS, Batch

CATALOGUE = [
    {"item": f"{kind} {n}", "category": kind} for kind in ("tent", "hat") for n in range(9)
]


def shop():
    rng = random.Random(0)
    visits = [[f"{kind} {rng.randrange(8)}" for _ in range(3)] for kind in ["tent", "hat"] * 200]
    model = Model(frozen=True, min_visitors=3).fit(visits)
    model.set_items(CATALOGUE)
    return model


def test_a_product_that_nobody_has_seen_is_offered_beside_its_like():
    assert "tent 8" in dict(shop().predict(["tent 1"]))
    assert "tent 8" not in dict(shop().predict(["hat 1"], k=100))


def test_the_page_of_a_product_that_nobody_has_seen_shows_its_category():
    model = shop()
    model.set_items([{"item": "brand new", "category": "hat"}])
    offered = model.predict(["brand new"], k=5, exclude_seen=True)
    assert [item.split()[0] for item, _ in offered] == ["hat"] * 5
    (why,) = model.explain(["brand new"], k=1, exclude_seen=True)
    assert why.evidence["in a category of the query"] > 0


def test_a_catalogue_with_no_categories_changes_no_score():
    model = Model(frozen=True).fit([["a", "b", "c"], ["b", "a"]] * 5)
    before = model.predict(["a"])
    model.set_items([{"item": item, "price": 1} for item in "abcd"])
    assert model.predict(["a"]) == before


@pytest.mark.parametrize("telling, idle", [("purchase", "cart"), ("cart", "purchase")])
def test_it_learns_which_action_tells_what_later_visitors_want(telling, idle):
    """Each page's first visitor sees three products, and the next goes to one of those."""
    rng, pages = random.Random(0), 8_000
    codes, actions, wanted = [], [], []
    for page in range(pages):
        marks = rng.sample([telling, idle, "view"], 3)
        codes += range(4 * page, 4 * page + 4)
        actions += map(ACTIONS.index, ["view", *marks])
        wanted.append([str(4 * page), str(4 * page + 1 + marks.index(telling))])
    columns = np.array(codes, np.int32), np.full(pages, 4, np.int32)
    first_visits = Batch(list(map(str, codes)), *columns, actions=np.array(actions, np.uint8))
    model = Model().fit(first_visits).fit(wanted[:-200])
    hits = [model.predict([page])[0].item == product for page, product in wanted[-200:]]
    assert np.mean(hits) > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("name", ["diginetica", "tmall"])
def test_on_real_clicks_categories_raise_the_hit_rate(data, name):
    train, test = split(sessions(name))
    plain, informed = Model(), Model()
    informed.set_items(categories(name))
    without, with_ = (ask(each.fit(train), sample_clicks(test), k=20) for each in (plain, informed))
    assert with_.hit_rate(20).value > 1.01 * without.hit_rate(20).value
    assert with_.calibration_error() <= 0.03
