import pytest

from tests.stream.http.script.site import chosen
from tests.stream.http.sites import metric, teach
from tests.support import wait_for

NO_RULES = "HTMLScriptElement.supports = undefined;"
NO_LINK_PREFETCH = "DOMTokenList.prototype.supports = () => false;"
SAVE_DATA = "Object.defineProperty(navigator, 'connection', {value: {saveData: true}})"


def test_the_likely_page_is_fetched_at_once_and_the_navigation_uses_it(tab):
    used = metric(tab.service, "foretree_prefetches_used_total")
    assert chosen(tab.open(tab.home)) == [tab.likely]
    tab.wait_for_prefetch(tab.likely)
    assert tab.click(tab.likely)["used"]
    assert tab.fetches() == [(tab.home, None), (tab.likely, "prefetch")]
    assert metric(tab.service, "foretree_prefetches_used_total") == used + 1
    assert tab.learned() == [[tab.home, tab.likely]]


def test_the_metrics_add_up_the_chances_of_the_plan(tab):
    names = "foretree_prefetch_chance_sum", "foretree_prefetch_opened_chance_sum"
    before = [metric(tab.service, name) for name in names]
    chance = tab.open(tab.home)["plan"]["pages"][0]["score"]
    tab.click(tab.likely)
    added = [metric(tab.service, name) - old for name, old in zip(names, before)]
    assert added == pytest.approx([chance, chance])


def test_an_unlikely_page_is_fetched_on_hover(tab):
    hovered = metric(tab.service, "foretree_hover_prefetches_used_total")
    tab.open(tab.home)
    tab.wait_for_prefetch(tab.likely)
    assert tab.prefetched() == {tab.likely}
    tab.hover(tab.rare)
    tab.wait_for_prefetch(tab.rare)
    assert tab.click(tab.rare)["used"]
    assert (tab.rare, None) not in tab.fetches()
    assert metric(tab.service, "foretree_hover_prefetches_used_total") == hovered + 1


def test_a_touch_fetches_a_page_that_others_were_shown_but_not_an_unknown_one(tab):
    known, unknown = f"{tab.root}/known", f"{tab.root}/unknown"
    teach(tab.service, [known], times=3)
    tab.links(unknown, known)
    tab.open(tab.home)
    tab.run("for (const a of document.links) a.dispatchEvent(new PointerEvent('pointerdown'))")
    tab.wait_for_prefetch(known)
    assert tab.prefetched() == {known}


def test_the_surest_page_is_prerendered_if_the_owner_asks_and_counts_once_shown(rules_tab):
    tab = rules_tab
    tab.tag("data-prerender")
    tab.links(
        html="<script nonce=n>if (document.prerendering) fetch('ran')</script>", on=tab.likely
    )
    tab.open(tab.home)
    wait_for(lambda: f"{tab.root}/ran" in dict(tab.fetches()), "the page's script", timeout=30)
    assert tab.learned() == [[tab.home]]
    assert tab.click(tab.likely)["used"]
    assert tab.run("return performance.getEntriesByType('navigation')[0].activationStart") > 0
    assert tab.learned() == [[tab.home, tab.likely]]


def test_the_budget_goes_to_the_likeliest(tab):
    tab.tag('data-threshold="0" data-budget="1"')
    assert chosen(tab.open(tab.home)) == [tab.likely]


def test_a_link_without_the_last_slash_is_fetched_through_its_redirect(tab):
    folder = f"{tab.root}/guides"
    tab.site.responses[folder] = {"status": 301, "headers": {"Location": f"{folder}/"}}
    tab.teach(f"{folder}/", times=100)
    tab.links(folder)
    assert chosen(tab.open(tab.home)) == [f"{folder}/"]
    wait_for(lambda: f"{folder}/" in dict(tab.site.answered), "the redirect", timeout=30)
    assert tab.click(folder)["used"]


def test_a_link_that_appears_later_is_fetched_then(tab):
    tab.links()
    assert chosen(tab.open(tab.home)) == []
    before = metric(tab.service, "foretree_prefetches_total", group="live")
    tab.run(f"document.body.insertAdjacentHTML('beforeend', '<a href={tab.likely}>link</a>')")
    tab.wait_for_prefetch(tab.likely)
    wait_for(lambda: metric(tab.service, "foretree_prefetches_total", group="live") == before + 1)
    assert tab.learned() == [[tab.home]]


@pytest.mark.parametrize(
    ("attribute", "setup", "group"),
    [("data-shadow", "", "shadow"), ('data-holdout="1"', "", "holdout"), ("", SAVE_DATA, "shadow")],
    ids=["shadow", "holdout", "save-data"],
)
def test_shadow_holdout_and_save_data_report_but_fetch_nothing(tab, attribute, setup, group):
    tab.tag(f'data-threshold="0.3" {attribute}', before=setup)
    before = metric(tab.service, "foretree_prefetches_total", group=group)
    told = tab.open(tab.home)
    assert (chosen(told), told["fetched"]) == ([tab.likely], {})
    assert metric(tab.service, "foretree_prefetches_total", group=group) == before + 1
    tab.run("document.links[0].dispatchEvent(new PointerEvent('pointerdown'))")
    assert not tab.click(tab.likely)["used"]
    assert tab.fetches() == [(tab.home, None), (tab.likely, None)]


@pytest.mark.parametrize("lacks", [NO_RULES, NO_RULES + NO_LINK_PREFETCH], ids=["link", "fetch"])
def test_a_browser_without_speculation_rules_falls_back_on_its_cache(tab, lacks):
    tab.tag(before=lacks)
    tab.allow_caching()
    tab.open(tab.home)
    tab.wait_for_prefetch(tab.likely)
    assert not tab.run("return document.querySelector('[type=speculationrules]')")
    assert tab.click(tab.likely)["used"]
