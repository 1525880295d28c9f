"""The report, in headless Chromium."""

from random import Random

import pytest

from foretree.evaluation import evaluate, html_report
from tests.core.evaluation.test_comparison import CPT, pairs
from tests.support.browsers import DESKTOP, PHONE, browser, off_screen, smallest_text  # noqa: F401

BLEND = {"blend": {}}


def varied(count):
    """The second click follows from the first more surely for some first clicks than for others."""
    random = Random(0)
    firsts = random.choices(range(10), k=count)
    return [[n, f"after {n}" if random.random() < n / 9 else random.randrange(99)] for n in firsts]


@pytest.fixture
def show(browser):  # noqa: F811
    def show(found, viewport=DESKTOP):
        page = browser.new_page(viewport=viewport)
        page.set_content(html_report(found, "clicks.csv"))
        return page

    return show


@pytest.mark.parametrize("steps", [None, 2])
def test_a_report_is_drawn_even_where_nothing_was_answered(steps):
    found = evaluate([["a"], ["b", "c"]], models=CPT, steps=steps, learning_curve=True)
    page = html_report(found, "tiny")
    assert "Learning curve" in page
    assert "nan" not in page.lower()


def test_a_browser_shows_the_plots_and_users_text_as_text_and_fetches_nothing(browser):  # noqa: F811
    text = '</title></style><img src="http://127.0.0.1:1/" onerror="alert(1)">{{ 7 * 7 }}'
    found = evaluate(varied(2_000), models={text: {"scorer": "blend"}}, learning_curve=True)
    page, requests = browser.new_page(), []
    page.on("request", requests.append)
    page.set_content(html_report(found, text))
    assert page.inner_text("h1") == text
    assert page.inner_text(".verdict") == found.verdict()
    assert page.locator("img, script").count() == len(requests) == 0
    for plot in page.get_by_role("img").all():
        assert plot.locator(".line.scorer title").first.text_content() == text
    assert page.get_by_role("img").count() == 3


def test_nine_clicks_give_their_count_and_no_verdict_threshold_or_calibration(show):
    page = show(evaluate(pairs(1, 400), pairs(1, 9), models=BLEND))
    assert page.inner_text(".verdict").startswith("These 9 clicks cannot tell")
    assert page.inner_text("h2") == "Accuracy of the top 10, on 9 clicks"
    assert "too few clicks to judge a threshold" in page.inner_text("#thresholds")
    assert page.locator("#thresholds table, #calibration table, .plot").count() == 0


def test_each_threshold_comes_with_the_clicks_that_it_rests_on(show):
    page = show(evaluate(varied(1_000), models=BLEND))
    counts = list(map(int, page.locator("#thresholds td:nth-child(2)").all_inner_texts()))
    assert 30 <= counts[0] < counts[-1] == 200


def test_scores_in_one_or_two_ranges_get_a_calibration_error_and_no_chart(show):
    page = show(evaluate(pairs(1, 1_000), models=CPT))
    assert "markov baseline\t0.000" in page.inner_text("#calibration table")
    assert page.locator("#calibration svg").count() == 0


def test_the_default_scorer_is_named_even_where_another_wins(show):
    page = show(evaluate(pairs(1, 300), models=CPT | BLEND))
    assert "blend is the default scorer" in page.inner_text("header")
    assert page.locator(".figures th:has-text('default')").all_inner_texts() == ["blend default"]


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_every_interval_is_whole_and_on_screen_and_all_text_is_legible(show, viewport):
    page = show(evaluate(varied(2_000), models=BLEND, learning_curve=True), viewport)
    assert page.locator(".plot").count() == 3
    whole = "(e) => e.scrollWidth <= e.clientWidth && e.clientHeight < 20"
    assert page.locator(".range").evaluate_all(f"(all) => all.every({whole})")
    assert off_screen(page, "td, .range, text") == []
    assert smallest_text(page) >= 12
