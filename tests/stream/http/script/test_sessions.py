"""What the model learns from each way of getting to a page."""

import pytest

from tests.stream.http.calls import call
from tests.stream.http.sites import stored
from tests.support import wait_for

NO_STORAGE = """
    for (const area of ["localStorage", "sessionStorage"])
        Object.defineProperty(window, area, { get() { throw new Error("blocked") } });
"""


def in_new_tab(tab, action):
    known = set(tab.driver.window_handles)
    action()
    (new,) = wait_for(lambda: set(tab.driver.window_handles) - known)
    tab.driver.switch_to.window(new)
    wait_for(lambda: tab.seen("reported"), "a beacon", timeout=30)


def test_a_prefetch_is_not_learned_as_a_visit(tab):
    tab.open(tab.home)
    tab.wait_for_prefetch(tab.likely)
    assert not tab.click(tab.rare)["used"]
    assert tab.learned() == [[tab.home, tab.rare]]


@pytest.mark.parametrize("rel", ["noopener", "opener"])
def test_a_link_opened_in_a_new_tab_is_a_step_in_a_session_of_its_own(tab, rel):
    tab.links(tab.likely, html=f'<a href="{tab.rare}" target=_blank rel={rel}>link</a>')
    tab.open(tab.home)
    first = tab.driver.current_window_handle
    in_new_tab(tab, tab.find(tab.rare).click)
    tab.driver.switch_to.window(first)
    tab.click(tab.likely)
    assert tab.learned() == [[tab.home, tab.likely], [tab.home, tab.rare]]


def test_a_duplicated_tab_goes_its_own_way(tab):
    tab.open(tab.home)
    first = tab.driver.current_window_handle
    in_new_tab(tab, lambda: tab.run("open(location.href)"))
    tab.click(tab.rare)
    tab.driver.switch_to.window(first)
    tab.click(tab.likely)
    assert tab.learned() == [[tab.home, tab.likely], [tab.home, tab.rare]]


@pytest.mark.parametrize("storage", ["", "none"])
def test_back_is_no_step_and_the_next_click_starts_from_the_page_it_led_to(tab, storage):
    tab.tag(f'data-storage="{storage}"')
    tab.open(tab.home)
    tab.click(tab.likely)
    tab.view(tab.driver.back)
    assert any(told["arrival"] == "back_forward" for told in tab.seen("chosen"))
    assert tab.learned() == [[tab.home], [tab.home, tab.likely]]
    tab.click(tab.rare)
    assert tab.learned() == [[tab.home, tab.likely], [tab.home, tab.rare]]


@pytest.mark.parametrize(("attributes", "setup"), [('data-storage="none"', ""), ("", NO_STORAGE)])
def test_with_nothing_stored_visits_stay_apart_and_one_person_is_one_visitor(
    tab, attributes, setup
):
    tab.tag(attributes, before=setup)
    secret = f"{tab.root}/invitation/8c1f"
    tab.links(secret)
    for _ in range(3):
        tab.open(tab.home)
        assert tab.click(secret)["trail"] == [tab.home, secret]
    assert tab.learned() == [[tab.home, secret]] * 3
    assert secret not in call(tab.service.listeners.public, f"/v1/predict?items={tab.home}").text
    assert tab.driver.get_cookies() == []
    assert setup or tab.run("return sessionStorage.length + localStorage.length") == 0


def test_with_nothing_stored_repeating_a_step_raises_its_chance(tab):
    def chance(told):
        return next(page["score"] for page in told["plan"]["hover"] if page["item"] == tab.rare)

    tab.tag('data-storage="none" data-threshold="1"')
    before = chance(tab.open(tab.home))
    for _ in range(2):
        tab.click(tab.rare)
        stored(tab.service)
        after = chance(tab.open(tab.home))
    assert after > before


def test_error_pages_reloads_and_queries_are_not_learned(tab):
    tab.site.responses[f"{tab.root}/missing"] = {"status": 404}
    tab.open(f"{tab.home}?token=secret#part")
    tab.driver.refresh()
    wait_for(lambda: tab.seen("chosen"))
    tab.driver.get(f"{tab.url}{tab.root}/missing")
    wait_for(lambda: tab.run("return window.foretree"))
    tab.open(tab.rare)
    assert tab.learned() == [[tab.home, tab.rare]]


def test_a_hidden_page_reports_itself_only_once_shown(tab):
    tab.tag(before="Object.defineProperty(document, 'hidden', {get: () => !window.shown})")
    tab.driver.get(tab.url + tab.home)
    wait_for(lambda: tab.run("return window.foretree"))
    assert tab.run("return sessionStorage.length") == 0
    show = "window.shown = true; document.dispatchEvent(new Event('visibilitychange'))"
    tab.view(lambda: tab.run(show))
    assert tab.learned() == [[tab.home]]


def test_an_id_that_the_service_did_not_sign_is_replaced(tab):
    tab.open(tab.rare)
    visitor = tab.run("return foretree.visitor()")
    assert tab.run("return foretree.signedId()").startswith(f"{visitor}.")
    tab.run("""localStorage.foretree = '"made.up"'""")
    tab.driver.get(tab.url + tab.likely)
    wait_for(lambda: tab.seen("reported"))
    assert tab.run("return foretree.visitor()") is None
    tab.open(tab.home)
    assert visitor and tab.run("return foretree.visitor()") == visitor


def test_products_carts_and_orders_are_learned_beside_the_pages(tab):
    tent, stove = f"tent-{tab.root[1:]}", f"stove-{tab.root[1:]}"

    def reported(count):
        wait_for(lambda: len(tab.seen("reported")) == count, timeout=30)

    order = f"<script>foretreeQueue = [['purchase', ['{tent}', '{stove}'], '{tab.root}']]</script>"
    tab.links(html=order, on=tab.likely)
    tab.links(html=order, on=tab.rare)
    tab.tag(f'data-product="{tent}" data-budget="0"')
    tab.open(tab.home)
    reported(2)
    tab.run(f"foretree.cart('{tent}')")
    reported(3)
    tab.tag()
    tab.click(tab.likely)
    reported(2)
    tab.open(tab.rare)  # It repeats the order.
    reported(2)
    assert tab.learned() == [[tab.home, tab.likely, tab.rare]]
    assert [tent, tent, tent, stove] in stored(tab.service)
    visits = tab.service.model.history(tab.run("return foretree.visitor()"))
    (actions,) = [visit.actions for visit in visits if tent in visit.items]
    assert actions == ["view", "cart", "purchase", "purchase"]
