import numpy as np
import pytest

from foretree.answering.calibration import Calibrator
from foretree.answering.requests import Answer
from foretree.records import Prediction

NO_COUNTS = [[0] * 4] * 3
TRUE_CHANCES = {"/a": 0.2, "/b": 0.1, "/other": 0.2, None: 0.5}


def overconfident(query=("/",)):
    predictions = [Prediction("/a", 0.8), Prediction("/b", 0.1)]
    return Answer(predictions, "model", [*query], onward=0.8, steps=NO_COUNTS)


def taught(share_of_clicks_seen):
    calibrator, dice, clicked = Calibrator(), np.random.default_rng(0), False
    for _ in range(3_000):
        view = calibrator.observe(calibrator.forecast(overconfident()), came_by_click=clicked)
        page = dice.choice(list(TRUE_CHANCES), p=list(TRUE_CHANCES.values()))
        if (clicked := page is not None) and dice.random() < share_of_clicks_seen:
            view.led_to(page)
        if due := calibrator.due():
            calibrator.fit(due)
    return calibrator.forecast(overconfident())


@pytest.mark.parametrize("share_of_clicks_seen", [1, 0.4], ids=["alone", "among replicas"])
def test_overconfident_scores_are_brought_down_to_what_visitors_do(share_of_clicks_seen):
    assert Calibrator().forecast(overconfident()).pages[0].score > 0.6
    forecast = taught(share_of_clicks_seen)
    assert dict(forecast.pages) == pytest.approx({"/a": 0.2, "/b": 0.1}, abs=0.05)
    assert forecast.onward == pytest.approx(0.5, abs=0.05)


def test_the_current_page_has_no_chance_and_the_rest_add_up_to_less_than_onward():
    forecast = Calibrator().forecast(overconfident(["/a"]))
    assert [page for page, _ in forecast.pages] == ["/b"]
    assert forecast.pages[0].score < forecast.onward <= 1


def test_a_classic_scorers_votes_still_give_chances():
    votes = [Prediction("/a", 900.0), Prediction("/b", 0.0)]
    forecast = Calibrator().forecast(Answer(votes, "model", ["/"], onward=1, steps=NO_COUNTS))
    assert 0 < forecast.pages[1].score < forecast.pages[0].score < 1


def test_popular_items_get_no_chance():
    answer = Answer([Prediction("/a", 0.8)], "popular", ["/"], steps=[[0] * 3] * 3)
    assert Calibrator().forecast(answer).pages == []
