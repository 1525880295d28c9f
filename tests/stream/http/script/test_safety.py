import json

import pytest

from tests.stream.http.calls import call
from tests.stream.http.script.site import SlowSite, chosen

EVERYTHING = 'data-threshold="0" data-budget="10"'
TOUCH_ALL = "for (const a of document.links) a.dispatchEvent(new PointerEvent('pointerdown'))"


def test_action_urls_are_never_fetched_however_common_and_the_plan_says_why(tab):
    actions = [f"{tab.root}/{end}" for end in ("logout", "session/close", "displaycart.jsp")]
    tab.teach(*actions, times=50)
    tab.links(*actions, f"{tab.likely}?add-to-cart=7", tab.likely)
    tab.tag(EVERYTHING)
    left_out = tab.open(tab.home)["plan"]["left_out"]
    assert {page["item"]: page["reason"] for page in left_out} == dict.fromkeys(actions, "action")
    tab.run(TOUCH_ALL)
    tab.wait_for_prefetch(tab.likely)
    tab.click(tab.likely)
    assert set(dict(tab.fetches())) == {tab.home, tab.likely}


@pytest.mark.parametrize(
    ("html", "reason"),
    [
        ("", "no link"),
        ('<a href="{0}?buy=1">x</a>', "no link"),
        ('<a rel="external NoFollow" href="{0}">x</a>', "markup"),
        ('<a download href="{0}">x</a>', "markup"),
        ('<p data-no-prefetch><a href="{0}">x</a></p><a href="{0}#top">y</a>', "markup"),
        ('<a href="{0}"><i class="fa fa-sign-out"></i></a>', "markup"),
        ('<a href="{0}">x</a><a href="{0}" hidden>Se <b>déconnecter</b></a>', "label"),
        ('<a href="{0}"><div>Ada</div><div>Log out</div></a>', "label"),
        ('<a href="{0}">&#128722; 2</a>', "label"),
        ('<a href="{0}">Follow <b>Ada</b></a>', "label"),
        ('<a href="{0}" title="Remove this photo">x</a>', "label"),
        ('<a href="{0}"><img alt="Your basket (2 items)"></a>', "label"),
        ('<a href="{0}"><svg><title>ログアウト</title></svg></a>', "label"),
        ('<p id=tip>Выйти</p><a href="{0}" aria-labelledby=tip></a>', "label"),
    ],
)
def test_a_page_without_a_plain_link_is_passed_over_and_takes_none_of_the_budget(tab, html, reason):
    tab.links(tab.rare, html=html.format(tab.likely))
    tab.tag('data-threshold="0" data-budget="1"')
    told = tab.open(tab.home)
    assert (chosen(told), told["likely"][0]["reason"]) == ([tab.rare], reason)
    tab.run(TOUCH_ALL)
    tab.wait_for_prefetch(tab.rare)
    tab.click(tab.rare)
    assert tab.prefetched() == {tab.rare}


def test_an_owners_glob_overrules_the_url_and_a_whole_path_the_label_too(tab):
    toy, disguised, guide = f"{tab.root}/go-cart", f"{tab.root}/x/go-cart", "/help/how-to-sign-out"
    tab.teach(toy, disguised, guide)
    labels = {toy: "Go cart for children", disguised: "Delete", guide: "How to sign out"}
    tab.links(html="".join(f'<a href="{path}">{text}</a>' for path, text in labels.items()))
    tab.tag(EVERYTHING)
    assert set(chosen(tab.open(tab.home))) == {toy, guide}


def test_hostile_items_stay_text(tab):
    with SlowSite() as other:
        foreign = other.url.removeprefix("http:")
        markup = "</script><script>window.harmed=1</script>"
        hostile = [markup, "//other.example", f"{foreign}/a", "javascript:window.harmed=1", "/*"]
        tab.teach(*hostile)
        tab.links(tab.likely, "/unpredicted", other.url + tab.likely, *hostile[1:4])
        tab.tag(EVERYTHING)
        told = tab.open(tab.home)
        assert {prediction["item"] for prediction in told["predictions"]} >= set(hostile)
        assert chosen(told) == [tab.likely]
        tab.run(TOUCH_ALL)
        tab.wait_for_prefetch(tab.likely)
        assert tab.run("return window.harmed") is None
        tab.click(tab.likely)
        assert (tab.prefetched(), other.fetches) == ({tab.likely}, [])


def test_the_served_rules_fetch_only_plain_links_at_once_or_on_hover(rules_tab):
    tab = rules_tab
    unwanted = {
        "unlinked": "",
        "nofollow": '<a rel="nofollow" href="{0}">x</a>',
        "labelled": '<a aria-label="My shopping bag" href="{0}">x</a>',
        "titled": '<a title="Delete photo" href="{0}">x</a>',
        "pictured": '<a href="{0}"><img alt="Sign Out"></a>',
        "twice": '<a href="{0}" data-no-prefetch>x</a><a href="{0}">y</a>',
    }
    odd, folder = f"{tab.root}/(a):b*", f"{tab.root}/folder"
    common = [tab.likely, odd, f"{folder}/", *(f"{tab.root}/{name}" for name in unwanted)]
    tab.teach(*common * 8, tab.rare, times=5)
    query = f"items={tab.home}&threshold=0.04&budget=10"
    rules = call(tab.service.listeners.public, f"/v1/speculation-rules?{query}").json
    tab.site.head = f'<script type="speculationrules">{json.dumps(rules)}</script>'
    html = "".join(html.format(f"{tab.root}/{name}") for name, html in unwanted.items())
    tab.links(
        f"{tab.likely}?add-to-cart=7", f"{odd}c", tab.likely, odd, folder, tab.rare, html=html
    )
    tab.driver.get(tab.url + tab.home)
    tab.wait_for_prefetch(tab.likely, odd, folder)
    assert tab.rare not in tab.prefetched()
    tab.hover(tab.rare)
    tab.wait_for_prefetch(tab.rare)
    assert tab.prefetched() == {tab.likely, odd, folder, tab.rare}
