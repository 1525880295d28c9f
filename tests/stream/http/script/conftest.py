"""foretree.js in real browsers, on a slow site, with a real service behind it."""

import pytest

from tests.stream.http.script.site import SlowSite, Tab
from tests.stream.http.sites import running
from tests.support import webdrivers


@pytest.fixture(scope="package", params=["chromium", "firefox"])
def browser(request):
    with getattr(webdrivers, request.param)() as driver:
        yield driver


@pytest.fixture(scope="package")
def site():
    with SlowSite() as site:
        yield site


@pytest.fixture(scope="module")
def service(site, tmp_path_factory):
    settings = {"origin": [site.url], "allow_prefetch": ["/*/go-cart", "/help/how-to-sign-out"]}
    state, model = tmp_path_factory.mktemp("state"), {"min_visitors": 3, "frozen": True}
    with running(None, None, state, model=model, **settings) as service:
        yield service


@pytest.fixture
def tab(browser, site, service):
    first = browser.current_window_handle
    browser.switch_to.new_window("tab")
    site.reset()
    yield (tab := Tab(browser, site, service))
    errors = tab.seen("errors")
    tab.run("try { localStorage.clear() } catch {}")
    for window in set(browser.window_handles) - {first}:
        browser.switch_to.window(window)
        browser.close()
    browser.switch_to.window(first)
    assert errors == []


@pytest.fixture
def rules_tab(tab):
    if not tab.has_rules:
        pytest.skip("this browser has no Speculation Rules")
    return tab
