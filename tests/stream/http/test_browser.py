"""foretree.js in headless Chromium, on a slow site, with a real service behind it."""

import gzip
import json
import re
from itertools import count

import pytest

from tests.stream.http.calls import call
from tests.stream.http.sites import BROWSER, SlowSite, metric, stored, teach
from tests.support import free_port, wait_for

WATCH = "document.addEventListener('foretree:chosen', (event) => (window.told = event.detail))"
DELIVERY = "performance.getEntriesByType('navigation')[0].deliveryType"
NO_RULES = "HTMLScriptElement.supports = undefined;"
NO_LINK_PREFETCH = "DOMTokenList.prototype.supports = () => false;"
NO_STORAGE = """
    for (const area of ["localStorage", "sessionStorage"])
        Object.defineProperty(window, area, { get() { throw new Error("blocked") } });
"""
sections = count()


@pytest.fixture(scope="module")
def site():
    with SlowSite() as site:
        yield site


@pytest.fixture(scope="module")
def service(start, site):
    return start(origin=[site.url], model={"min_visitors": 3, "frozen": True})


class Tab:
    """A new visitor, in a section of the site that no other test uses."""

    def __init__(self, context, site, service):
        self.context, self.site, self.service = context, site, service
        self.root = f"/section{next(sections)}"
        self.home, self.likely, self.rare = (f"{self.root}/{n}" for n in ("home", "a", "b"))
        self.page, self.errors = context.new_page(), []
        self.page.on("pageerror", lambda error: self.errors.append(error))
        self._earlier = len(site.fetches)
        self.tag()
        self.links(self.likely, self.rare)
        teach(service, *[[self.home, self.likely]] * 9, [self.home, self.rare], times=3)

    def tag(self, attributes=""):
        source = f"{self.service.listeners.public.url}/foretree.js"
        self.site.head = f'<script async src="{source}" {attributes}></script>'

    def links(self, *paths, html=""):
        self.site.pages[self.home] = html + "".join(f'<a href="{p}">link</a>' for p in paths)

    def open(self, path):
        return self.view(lambda: self.page.goto(self.site.url + path))

    def click(self, path):
        return self.view(lambda: self.page.click(f'a[href="{path}"]'))

    def view(self, action):
        """Do something that shows a page. Returns what the script decided, once it has reported."""
        with self.page.expect_response("**/v1/events") as receipt:
            action()
        assert "visitor" in receipt.value.json()
        return self.page.evaluate("told")

    def wait_for_prefetch(self, *paths):
        for path in paths:
            wait_for(lambda p=path: (p, "prefetch") in self.site.answered, f"a prefetch of {path}")

    def fetches(self):
        """An earlier test's browser may still have had a request on its way."""
        others = re.compile(rf"(?!{self.root}/)/section")
        return [each for each in self.site.fetches[self._earlier :] if not others.match(each.path)]

    def prefetched(self):
        return {fetch.path for fetch in self.fetches() if fetch.purpose}

    def learned(self):
        taught = [[self.home, self.likely]] * 27 + [[self.home, self.rare]] * 3
        sessions = self._sessions()
        for session in taught:
            sessions.remove(session)
        return sessions

    def _sessions(self):
        return [each for each in stored(self.service) if each[0].startswith(f"{self.root}/")]


@pytest.fixture
def tab(browser, site, service):
    with browser.new_context(user_agent=BROWSER) as context:
        context.set_default_timeout(120_000)
        context.add_init_script(WATCH)
        tab = Tab(context, site, service)
        yield tab
        assert tab.errors == []


def chosen(told):
    return [page["item"] for page in told["chosen"]]


def test_the_script_is_under_3_kb_gzipped(service):
    script = call(service.listeners.public, "/foretree.js").text
    assert len(gzip.compress(script.encode())) < 3000


def test_the_predicted_page_is_fetched_before_the_click_and_the_navigation_uses_it(tab):
    used = metric(tab.service, "foretree_prefetches_used_total")
    assert chosen(tab.open(tab.home)) == [tab.likely]
    tab.wait_for_prefetch(tab.likely)
    assert tab.click(tab.likely)["used"]
    assert tab.page.evaluate(DELIVERY) == "navigational-prefetch"
    assert tab.fetches() == [(tab.home, None), (tab.likely, "prefetch")]
    assert metric(tab.service, "foretree_prefetches_used_total") == used + 1
    assert tab.learned() == [[tab.home, tab.likely]]


def test_a_prefetch_is_not_learned_as_a_visit(tab):
    tab.open(tab.home)
    tab.wait_for_prefetch(tab.likely)
    assert not tab.click(tab.rare)["used"]
    assert tab.learned() == [[tab.home, tab.rare]]


def test_action_links_are_never_fetched_however_common(tab):
    actions = ["/logout", "/%73ign-out", "/cart/add/7", f"{tab.likely}?add-to-cart=7"]
    clicked = [*actions, "/sign-out"] * 2 + [tab.likely]
    teach(tab.service, *([tab.home, path] for path in clicked), times=20)
    tab.links(tab.likely, *actions)
    tab.tag('data-threshold="0" data-budget="10"')
    told = tab.open(tab.home)
    assert "/logout" in [prediction["item"] for prediction in told["predictions"]]
    assert chosen(told) == [tab.likely]
    tab.wait_for_prefetch(tab.likely)
    tab.click(tab.likely)
    assert {fetch.path for fetch in tab.fetches()} == {tab.home, tab.likely}


def test_hostile_items_stay_text(tab):
    with SlowSite() as other:
        foreign = other.url.removeprefix("http:")
        markup = "</script><script>window.harmed=1</script>"
        hostile = [markup, "//other.example", f"{foreign}/a", "javascript:window.harmed=1", "/*"]
        teach(tab.service, *([tab.home, item] for item in [*hostile, tab.likely]), times=20)
        tab.links(tab.likely, "/unpredicted", other.url + tab.likely, *hostile[1:4])
        tab.tag('data-threshold="0" data-budget="10"')
        told = tab.open(tab.home)
        assert {prediction["item"] for prediction in told["predictions"]} >= set(hostile)
        assert chosen(told) == [tab.likely]
        tab.wait_for_prefetch(tab.likely)
        assert tab.page.evaluate("window.harmed") is None
        tab.click(tab.likely)
        assert (tab.prefetched(), other.fetches) == ({tab.likely}, [])


@pytest.mark.parametrize(
    "html",
    [
        "",
        '<a rel="external NoFollow" href="{}">x</a>',
        '<a download href="{}">x</a>',
        '<p data-no-prefetch><a href="{}">x</a></p>',
        '<a href="{}?buy=1">x</a>',
    ],
)
def test_a_page_without_a_plain_link_is_passed_over_and_takes_none_of_the_budget(tab, html):
    tab.links(tab.rare, html=html.format(tab.likely))
    tab.tag('data-threshold="0" data-budget="1"')
    assert chosen(tab.open(tab.home)) == [tab.rare]


def test_the_budget_goes_to_the_likeliest(tab):
    tab.tag('data-threshold="0" data-budget="1"')
    assert chosen(tab.open(tab.home)) == [tab.likely]


@pytest.mark.parametrize(
    ("attributes", "setup", "group"),
    [
        ("data-shadow", "", "shadow"),
        ('data-holdout="1"', "", "holdout"),
        ("", "Object.defineProperty(navigator.connection, 'saveData', {value: true})", "shadow"),
    ],
)
def test_shadow_holdout_and_save_data_report_but_fetch_nothing(tab, attributes, setup, group):
    tab.context.add_init_script(setup + ";")
    tab.tag(attributes)
    before = metric(tab.service, "foretree_prefetches_total", group=group)
    assert chosen(tab.open(tab.home)) == [tab.likely]
    assert metric(tab.service, "foretree_prefetches_total", group=group) == before + 1
    assert not tab.click(tab.likely)["used"]
    assert tab.fetches() == [(tab.home, None), (tab.likely, None)]


@pytest.mark.parametrize("lacks", [NO_RULES, NO_RULES + NO_LINK_PREFETCH], ids=["link", "fetch"])
def test_a_browser_without_speculation_rules_falls_back(tab, lacks):
    tab.context.add_init_script(lacks)
    tab.open(tab.home)
    tab.wait_for_prefetch(tab.likely)
    assert tab.page.locator("script[type=speculationrules]").count() == 0


@pytest.mark.parametrize(("attributes", "setup"), [('data-storage="none"', ""), ("", NO_STORAGE)])
def test_with_nothing_stored_one_person_is_still_one_visitor(tab, attributes, setup):
    tab.context.add_init_script(setup + ";")
    tab.tag(attributes)
    secret = f"{tab.root}/invitation/8c1f"
    tab.links(secret)
    for _ in range(3):
        tab.open(tab.home)
        assert tab.click(secret)["trail"] == [tab.home, secret]
    assert sum(session.count(secret) for session in stored(tab.service)) == 3
    assert secret not in call(tab.service.listeners.public, f"/v1/predict?items={tab.home}").text
    assert tab.context.storage_state() == {"cookies": [], "origins": []}
    assert setup or tab.page.evaluate("sessionStorage.length") == 0


def test_error_pages_reloads_and_queries_are_not_learned(tab):
    tab.site.statuses[f"{tab.root}/missing"] = 404
    tab.open(f"{tab.home}?token=secret#part")
    tab.page.reload()
    tab.page.wait_for_function("window.told")
    tab.page.goto(f"{tab.site.url}{tab.root}/missing")
    tab.page.wait_for_function("window.foretree")
    tab.open(tab.rare)
    assert tab.learned() == [[tab.home, tab.rare]]


def test_a_hidden_page_reports_itself_only_once_shown(tab):
    tab.context.add_init_script(
        "Object.defineProperty(document, 'hidden', {get: () => !window.shown})"
    )
    tab.page.goto(tab.site.url + tab.home)
    tab.page.wait_for_function("window.foretree")
    assert tab.page.evaluate("sessionStorage.length") == 0
    show = "window.shown = true; document.dispatchEvent(new Event('visibilitychange'))"
    tab.view(lambda: tab.page.evaluate(show))
    assert tab.learned() == [[tab.home]]


def test_a_single_page_application_reports_its_own_navigations(tab):
    tab.open(tab.home)
    navigate = f"history.pushState(0, '', '{tab.rare}'); foretree.view()"
    tab.view(lambda: tab.page.evaluate(navigate))
    assert tab.learned() == [[tab.home, tab.rare]]


def test_an_id_that_the_service_did_not_sign_is_replaced(tab):
    tab.open(tab.rare)
    visitor = tab.page.wait_for_function("foretree.visitor()").json_value()
    tab.page.evaluate("""localStorage.foretree = '"made.up"'""")
    tab.page.goto(tab.site.url + tab.likely)
    tab.page.wait_for_function("!foretree.visitor()")
    tab.open(tab.home)
    assert tab.page.wait_for_function("foretree.visitor()").json_value() == visitor


def test_the_page_is_unharmed_when_the_service_is_down(tab):
    tab.tag(f'data-service="http://127.0.0.1:{free_port()}/"')
    with tab.page.expect_event("requestfailed", lambda request: "events" in request.url):
        tab.page.goto(tab.site.url + tab.home)
    assert chosen(tab.page.evaluate("told")) == []
    tab.page.click(f'a[href="{tab.likely}"]')
    tab.page.wait_for_url(f"**{tab.likely}")


def test_the_served_rules_fetch_only_the_plain_link_to_each_page(tab):
    odd = f"{tab.root}/(a):b*"
    clicked = odd, f"{tab.root}/unlinked", tab.likely, tab.rare
    teach(tab.service, *([tab.home, path] for path in clicked), times=20)
    query = f"items={tab.home}&threshold=0&budget=10"
    rules = call(tab.service.listeners.public, f"/v1/speculation-rules?{query}").json
    tab.site.head = f'<script type="speculationrules">{json.dumps(rules)}</script>'
    unwanted = f'<a rel="nofollow" href="{tab.rare}">x</a>'
    tab.links(f"{tab.likely}?add-to-cart=7", f"{odd}c", tab.likely, odd, html=unwanted)
    tab.page.goto(tab.site.url + tab.home)
    tab.wait_for_prefetch(tab.likely, odd)
    tab.page.click(f'a[href="{tab.likely}"]')
    tab.page.wait_for_url(f"**{tab.likely}")
    assert tab.prefetched() == {tab.likely, odd}
