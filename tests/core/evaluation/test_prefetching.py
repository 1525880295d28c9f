import pytest

from foretree.evaluation import evaluate, html_report

VISITS = [["/"]] * 5 + [["/", "/tea"]] * 3 + [["/", "/cart"]] * 2
BLEND = {"blend": {}}


@pytest.fixture(scope="module")
def found():
    return evaluate(VISITS * 150, models=BLEND)


def test_the_report_counts_visits_that_end_and_leaves_out_actions(found):
    likely = [band for band in found.prefetching.bands if band.chance > 0.1]
    assert likely
    for band in likely:
        assert (band.chance, band.used) == pytest.approx((0.3, 0.3), abs=0.05)
    choice = next(each for each in found.prefetching.choices if each.threshold == 0.2)
    assert (choice.covered, choice.wasted) == pytest.approx((0.6, 0.7))


def test_the_report_names_the_attribute_to_set(found):
    threshold = found.prefetching.recommended.threshold
    assert threshold < 0.3
    assert f"data-threshold=&#34;{threshold:g}&#34;" in html_report(found, "a log")


def test_where_every_threshold_wastes_the_advice_is_hover_alone():
    visits = [["/"]] * 19 + [["/", "/tea"]]
    assert 'data-budget="0"' in evaluate(visits * 50, models=BLEND).prefetching.advice()


def test_items_that_are_no_pages_get_no_advice():
    assert evaluate([["a", "b"]] * 50, models=BLEND).prefetching is None
