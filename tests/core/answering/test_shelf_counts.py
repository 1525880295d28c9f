"""The kernels behind rankings and the home page, beside plain Python."""

import random
from math import sqrt

import pytest

from foretree import Model
from foretree.answering.shelves import co_views, repeats


def random_shop(rng):
    """No visitor has more than three sessions, so every session counts."""
    model, sessions = Model(frozen=True), []
    for number in range(600):
        items = [str(int(rng.paretovariate(0.6)) % 30) for _ in range(rng.choice([1, 3, 6, 120]))]
        visitor = rng.choice([None, number % 200])
        model.add(items, visitor=visitor, session=None if visitor is None else number)
        sessions.append((visitor, items))
    return model, sessions


@pytest.mark.parametrize("seed", range(3))
def test_co_views_equal_a_plain_count(seed):
    model, sessions = random_shop(rng := random.Random(seed))
    page = [*map(str, rng.sample(range(30), 20)), "unknown"]
    anchors = {str(item): rng.random() for item in rng.sample(range(32), 8)}
    expected = dict.fromkeys(page, 0.0)
    for anchor, worth in anchors.items():
        newest = [items for _, items in sessions if anchor in items][-co_views.SESSIONS :]
        for items in (each[-co_views.CELLS :] for each in newest):
            for item in (each for each in items if each in expected and each != anchor):
                expected[item] += worth / (len(newest) + co_views.PRIOR_SESSIONS) / sqrt(len(items))
    question = co_views.AskPageCounts(page, [*anchors], [*anchors.values()], 1, 1, 0)
    (reply,) = model.own_shards.gather(question)
    assert question.accepts(reply)
    found = reply.counts[co_views.CO_VIEWS, :-1] / co_views.UNIT
    assert found == pytest.approx([*expected.values()], abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_repeat_rates_equal_a_plain_count(seed):
    model, sessions = random_shop(random.Random(seed))
    names, expected = [*map(str, range(30)), "unknown"], []
    for name in names:
        newest = [visitor for visitor, items in sessions if name in items][-repeats.SESSIONS :]
        named = [visitor for visitor in newest if visitor is not None]
        expected.append((len(named) - len(set(named))) / (len(named) + repeats.PRIOR_SESSIONS))
    assert any(expected)
    assert repeats.repeat_rates(model.own_shards, names) == pytest.approx(expected)
