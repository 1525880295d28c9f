"""`patterns --flow`, with its page in headless Chromium."""

from urllib.parse import quote

import pytest

from tests.stream.mining.test_commands import run
from tests.support.browsers import DESKTOP, PHONE, browser, off_screen, smallest_text  # noqa: F401


@pytest.fixture
def draw(browser, tmp_path):  # noqa: F811
    def draw(sessions, *flags, viewport=DESKTOP):
        source, target = tmp_path / "visits.txt", tmp_path / "flow.html"
        source.write_text("".join(" ".join(items) + "\n" for items in sessions))
        run("patterns", source, "--format", "lines", *flags, "--flow", target)
        page = browser.new_page(viewport=viewport)
        page.goto(target.as_uri())
        return page

    return draw


def shown_labels(page):
    return page.locator("svg:visible text").all_text_contents()


def test_top_ten_draws_ten_paths_though_single_pages_and_reloads_are_more_frequent(draw):
    reloads = [[f"/page{n}"] * 12 for n in range(12)] * 9
    page = draw([*reloads, *([f"/page{n}", "/cart"] for n in range(12))], "--top", 10)
    assert page.locator("svg:visible path").count() == page.locator("tbody tr").count() == 10


def test_the_page_names_its_source_and_its_total(draw):
    page = draw([["/", "/cart"]] * 300 + [["/faq"]] * 900, "--min-support", 2)
    assert page.title() == page.inner_text("h1") == "Main paths in visits.txt"
    assert page.inner_text("p").startswith("1,200 sessions in all.")
    assert page.inner_text("tbody tr").split()[:2] == ["300", "25.0%"]


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_pages_that_differ_only_in_the_middle_are_told_apart_by_that_part(draw, viewport):
    path = "/catalogue/outdoor-and-camping/tents/model-{:02}" + "/details-and-reviews" * 5
    page = draw([["/", path.format(n)] for n in range(12)], "--top", 12, viewport=viewport)
    for n in range(12):
        assert sum(f"-{n:02}/" in label for label in shown_labels(page)) == 1


def test_paths_in_other_scripts_are_shown_in_their_own_letters(draw):
    page = draw([[quote("/каталог"), quote("/商品")]] * 2, "--top", 1)
    assert shown_labels(page) == ["/каталог", "/商品"]
    assert "/каталог → /商品" in page.inner_text("tbody")


def test_on_a_phone_a_path_has_the_tables_whole_width_and_the_diagram_is_legible(draw):
    page = draw([["/shuttle/missions.html", "/shuttle/countdown/"]] * 2, "--top", 1, viewport=PHONE)
    assert page.locator("td").last.bounding_box()["width"] > 320
    assert off_screen(page, "td, text") == []
    assert smallest_text(page) >= 12
