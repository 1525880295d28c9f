import re

from foretree.web.prefetching import PrefetchPolicy
from foretree_stream.demo.web.pages import CART, all_pages
from tests.stream.http.sites import BROWSER
from tests.support import Process
from tests.support.browsers import chromium


def test_of_the_shops_pages_only_the_cart_is_an_action():
    assert [page.path for page in all_pages() if not PrefetchPolicy().allows(page.path)] == [CART]


def test_a_person_follows_a_prefetched_pick_and_is_learned_from():
    with Process("demo", "--web") as demo, chromium() as browser:
        demo.wait_for_output("Ctrl-C")
        page, errors = browser.new_page(user_agent=BROWSER), []
        page.set_default_timeout(120_000)
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(re.findall(r"http://\S+", demo.output)[-1] + "camping/ridge-tent")
        page.wait_for_function("sessionStorage.chances")
        with page.expect_response("**/v1/events") as receipt:
            page.click("#picks .card.fetched")
        assert receipt.value.ok
        page.wait_for_selector("#lesson b")
        assert "after Ridge tent" in page.inner_text("#lesson")
        page.wait_for_selector("#evidence b")
        assert errors == []
        assert demo.stop() == 0
