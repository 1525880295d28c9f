"""A single-page application on Vue Router, whose routes load their own code."""

import re

import pytest

from tests.stream.http.script.site import chosen
from tests.support import wait_for
from tests.support.webdrivers import ROOT, npm_package

APPLICATION = """
<div id="app"></div>
<script src="{root}/vue.js"></script>
<script src="{root}/vue-router.js"></script>
<script>
  const lazy = (path) => ({{path, component: () => import(path + ".js")}});
  const router = VueRouter.createRouter({{
    history: VueRouter.createWebHistory(),
    routes: ["{root}/home", "{root}/a", "{root}/b"].map(lazy),
  }});
  Vue.createApp({{template: "<router-view />"}}).use(router).mount("#app");
  {prefetcher}
</script>
"""


@pytest.fixture
def application(tab):
    def serve(name, text):
        tab.site.responses[f"{tab.root}/{name}.js"] = {
            "text": text,
            "content_type": "text/javascript",
        }

    for name in ("vue", "vue-router"):
        serve(name, (npm_package(name) / "dist" / f"{name}.global.prod.js").read_text())
    for name, links in {"home": [tab.likely, tab.rare], "a": [tab.home], "b": []}.items():
        template = "".join(f'<router-link to="{link}">link</router-link>' for link in links)
        serve(name, f"export default {{template: '<main id={name}>{template}</main>'}}")

    def start(prefetcher):
        tab.tag('data-spa data-threshold="0.3"')
        tab.links(html=APPLICATION.format(root=tab.root, prefetcher=prefetcher))
        tab.open(tab.home)
        wait_for(lambda: tab.run("return document.links.length"))

    return start


def guides_prefetcher():
    guide = (ROOT / "docs/prefetching.md").read_text()
    return re.search(r"```js\n([^`]*loadRouteLocation.*?)```", guide, re.S)[1]


def pages_fetched(tab):
    return [path for path, _ in tab.fetches() if not path.endswith(".js")]


def test_the_likely_route_goes_to_the_routers_own_prefetcher(tab, application):
    application(guides_prefetcher())
    wait_for(lambda: f"{tab.likely}.js" in dict(tab.site.answered), timeout=30)
    assert f"{tab.rare}.js" not in dict(tab.fetches())
    tab.hover(tab.rare)
    wait_for(lambda: f"{tab.rare}.js" in dict(tab.site.answered), timeout=30)
    assert tab.click(tab.likely)["used"]
    assert pages_fetched(tab) == [tab.home]


def test_routes_are_learned_unasked_and_back_is_no_step(tab, application):
    application("")
    tab.click(tab.likely)
    assert chosen(tab.view(tab.driver.back)) == [tab.likely]
    assert not tab.click(tab.rare)["used"]
    assert tab.learned() == [[tab.home, tab.likely], [tab.home, tab.rare]]
    assert pages_fetched(tab) == [tab.home]


def test_a_route_that_the_application_also_reports_counts_once(tab):
    tab.open(tab.home)
    navigate = f"history.pushState(0, '', '{tab.rare}'); foretree.view(); foretree.view()"
    tab.view(lambda: tab.run(navigate))
    tab.run("history.pushState(0, '', '?sort=price'); foretree.view()")
    wait_for(lambda: len(tab.seen("reported")) == 2)
    assert tab.learned() == [[tab.home, tab.rare]]
