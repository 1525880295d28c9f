"""The site counts its POSTs, and each page shows the count as it was when the page was made."""

import pytest

from tests.support import wait_for

XHR = "const x = new XMLHttpRequest(); x.open('POST', 'add'); x.onload = done; x.send()"


def prefetched_page(tab, html=""):
    tab.links(tab.likely, html=html)
    tab.open(tab.home)
    tab.wait_for_prefetch(tab.likely)


def wait_until_no_request_is_open(tab):
    wait_for(lambda: len(tab.site.answered) == len(tab.site.fetches))


@pytest.mark.parametrize("code", ["fetch('add', {method: 'post'}).then(done)", XHR])
@pytest.mark.parametrize("by_click", [True, False])
def test_a_page_opened_after_a_request_that_changed_something_is_fresh(tab, code, by_click):
    code = f"const done = () => (window.ended = true); {code}"
    prefetched_page(tab, f'<button onclick="{code}">Add</button>')
    tab.press("button") if by_click else tab.run(code)
    wait_for(lambda: tab.run("return window.ended"))
    tab.click(tab.likely)
    assert tab.find("h1").text == "1"


def test_a_page_that_posts_by_itself_gets_its_prefetch_again(tab):
    prefetched_page(tab)
    tab.run("fetch('heartbeat', {method: 'POST'})")
    wait_for(lambda: tab.site.answered.count((tab.likely, "prefetch")) > 1, timeout=30)
    assert tab.click(tab.likely)["used"]
    assert tab.find("h1").text == "1"


def test_a_page_opened_after_a_sign_in_form_is_fresh(tab):
    tab.links(tab.likely, on=f"{tab.root}/welcome")
    prefetched_page(tab, "<form method=post action=welcome><button>Sign in</button></form>")
    tab.click("button")
    wait_until_no_request_is_open(tab)
    tab.click(tab.likely)
    assert tab.find("h1").text == "1"


def test_a_site_can_say_that_something_changed(tab):
    prefetched_page(tab)
    tab.site.changes = 1
    tab.run("foretreeQueue.push(['changed'])")
    assert len(tab.seen("dropped")) == 1
    tab.click(tab.likely)
    assert tab.find("h1").text == "1"


def test_a_look_at_another_tab_drops_the_prefetches(tab):
    prefetched_page(tab)
    own = tab.driver.current_window_handle
    tab.run("document.onvisibilitychange = () => (new Image().src = document.visibilityState)")
    tab.driver.switch_to.new_window("tab")
    # Firefox hides a tab a moment late, and not at all if the visitor is back by then.
    wait_for(lambda: f"{tab.root}/hidden" in dict(tab.fetches()), timeout=30)
    tab.site.changes = 1
    tab.driver.switch_to.window(own)
    wait_for(lambda: tab.seen("dropped") and not tab.run("return document.hidden"), timeout=30)
    tab.click(tab.likely)
    assert tab.find("h1").text == "1"


def test_a_click_on_text_a_jump_and_a_request_that_only_reads_drop_nothing(tab):
    prefetched_page(tab, '<a id="notes" href="#notes">Notes</a>')
    tab.press("#notes")
    tab.press("h1")
    tab.driver.execute_async_script("fetch('news').then(() => arguments[0]())")
    assert tab.click(tab.likely)["used"]
    assert tab.fetches().count((tab.likely, "prefetch")) == 1


def test_the_pages_own_requests_fail_as_they_did(tab):
    tab.open(tab.home)
    code = "fetch('http://[', {method: 'POST'}).catch((error) => arguments[0](error.name))"
    assert tab.driver.execute_async_script(code) == "TypeError"
