import pytest

from foretree import Model
from foretree.answering.requests import Request


@pytest.mark.parametrize("shards", [1, 5])
def test_landings_and_later_visits_each_have_their_own_chance_of_going_on(shards):
    sessions = [["home"]] * 4 + [["home", "shoes"]] + [["ad", "home", "shoes"]] * 6
    model = Model(shards=shards).fit(sessions * 300)
    assert model.chance_of_going_on(["home"]) == pytest.approx(0.2, abs=0.1)
    assert model.chance_of_going_on(["mail", "home"]) > 0.95
    assert model.chance_of_going_on(["shoes"]) < 0.05


def test_an_item_with_too_few_visitors_tells_no_more_than_an_unknown_one():
    model = Model(min_visitors=3)
    for session in range(20):
        model.add(["/users/ann"], session=session, visitor="ann")
    assert model.chance_of_going_on(["/users/ann"]) == model.chance_of_going_on(["new"]) == 0.5


def steps_after(model, trail):
    (answer,) = model.engine.answer([Request(items=trail, only=["a"])], onward=True)
    return answer.steps


@pytest.mark.parametrize("shards", [1, 3])
def test_steps_are_counted_by_how_the_visitor_came_and_a_reload_is_none(shards):
    sessions = [["hub"], ["hub", "hub", "a"], ["x", "hub", "a"], ["y", "hub", "b"], ["x", "hub"]]
    model = Model(shards=shards).fit(sessions)
    assert steps_after(model, ["x", "hub"]) == [[2, 1, 2], [1, 1, 1], [1, 0, 1]]
    assert steps_after(model, ["hub"]) == [[2, 1, 2], [1, 0, 1], [1, 0, 1]]


def test_one_session_that_goes_to_and_fro_counts_as_three_views():
    assert steps_after(Model().fit([["hub", "a"] * 30]), ["hub"])[0] == [0, 0, 3]
