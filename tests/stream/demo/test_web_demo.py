import re

import pytest
from playwright.sync_api import expect

from foretree.web.prefetching import PrefetchPolicy
from foretree_stream.demo.web.pages import CART, all_pages, catalogue
from tests.stream.http.sites import BROWSER
from tests.support import Process
from tests.support.browsers import browser  # noqa: F401

PRODUCTS = {product["url"]: product for product in catalogue()}
TENT = "/camping/ridge-tent"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def shop():
    with Process("demo", "--web") as demo:
        demo.wait_for_output("Ctrl-C")
        yield re.findall(r"http://[^\s/]+", demo.output)[-1]
        assert demo.stop() == 0


@pytest.fixture
def page(browser, shop):  # noqa: F811
    with browser.new_context(base_url=shop, user_agent=BROWSER) as context:
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert errors == []


def on_shelf(page, name, count=4):
    expect(cards := page.locator(f"[data-shelf={name}] .card")).to_have_count(count)
    return [PRODUCTS[card.get_attribute("href")] for card in cards.all()]


def percents(locator):
    return [float(text.removesuffix("%")) for text in locator.all_inner_texts()]


def test_of_the_shops_pages_only_the_cart_is_an_action():
    assert [page.path for page in all_pages() if not PrefetchPolicy().allows(page.path)] == [CART]


def test_a_click_has_one_chance_in_the_bars_the_reasons_and_on_the_next_page(page):
    page.goto(TENT)
    on_shelf(page, "next")
    expect(top := page.locator("#predictions > div").first).to_contain_text("prefetched")
    page.wait_for_load_state("networkidle")
    name, chance = top.locator("span").inner_text(), top.locator("b").inner_text()
    assert page.text_content("#why") == f"Why {name} has {chance}"
    assert sum(percents(page.locator("#evidence b"))) == pytest.approx(float(chance[:-1]))
    page.locator(".shop a", has_text=name).first.click()
    expect(page.locator("#learned")).to_contain_text(f"after Ridge tent was {chance} before")
    expect(page.locator("#arrival")).to_contain_text("prefetched before you clicked")
    page.go_back()
    expect(page.locator("#arrival")).to_contain_text("Back")
    assert " ms" not in page.inner_text("#arrival")


def test_a_shopper_meets_every_shelf_and_only_products_on_them(page):
    page.goto("/water")
    usual = on_shelf(page, "rank", 15)
    page.goto("/water/summit-life-vest")
    assert on_shelf(page, "next")[0]["title"] == "Summit dry bag"
    expect(page.locator(".card.fetched").first).to_be_visible()
    page.click("#add")
    expect(page.locator(".card.fetched")).to_have_count(0)
    page.goto("/water")
    ranked = on_shelf(page, "rank", 15)
    assert ranked != usual and ranked[0]["title"].startswith("Summit")
    page.click("#cart-link")
    assert on_shelf(page, "together")[0]["category"] == "Water"
    with page.expect_response("**/v1/events"):
        page.click("#order")
    page.click(".brand")
    assert on_shelf(page, "personal") != on_shelf(page, "trending")


def test_the_price_filter_refills_the_shelf(page):
    page.goto(TENT)
    assert max(product["price"] for product in on_shelf(page, "next")) > 25
    page.select_option("#under", "25")
    expect(page.locator(".card", has_text="Ridge sleeping bag")).to_have_count(0)
    assert max(product["price"] for product in on_shelf(page, "next")) < 25


def test_with_save_data_nothing_is_shown_as_prefetched(page):
    page.add_init_script("Object.defineProperty(navigator.connection, 'saveData', {value: true})")
    page.goto(TENT)
    expect(page.locator("#predictions")).to_contain_text("Save-Data")
    assert page.locator(".fetched").count() == 0


def test_a_dropped_view_is_not_shown_as_learned(browser, shop):  # noqa: F811
    with browser.new_context(user_agent="Googlebot/2.1") as context:
        (page := context.new_page()).goto(shop + TENT)
        expect(page.locator("#learned")).to_contain_text("dropped this view")


@pytest.mark.parametrize("failing", ["**/v1/*", re.compile("/v1/|foretree.js")], ids=["api", "all"])
def test_a_failed_predictor_is_named_and_the_category_still_lists_its_products(page, failing):
    page.route(failing, lambda route: route.abort())
    page.goto("/camping")
    expect(page.locator("#failure")).to_be_visible()
    on_shelf(page, "rank", 15)


def test_a_phone_is_pointed_to_the_panel_and_a_keyboard_sees_its_focus(page):
    page.set_viewport_size({"width": 375, "height": 667})
    assert "max-age" in page.goto(TENT).headers["cache-control"]
    on_shelf(page, "next")
    expect(page.locator("#to-panel")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    page.focus("#under")
    page.keyboard.press("Tab")
    expect(page.locator(".card:focus")).to_have_css("outline-width", "3px")
    page.click("#to-panel")
    expect(page.locator("#arrival")).to_be_in_viewport()
