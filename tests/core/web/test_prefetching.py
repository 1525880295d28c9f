import pytest

from foretree.errors import InputError
from foretree.records import Prediction
from foretree.web.prefetching import Page, PrefetchPolicy

NO_PAGES = r"""
    //other.example /\other.example https://other.example/ javascript:alert(1) </script> shoes 42
    /logo.png /shoes#top /a/../logout
"""


@pytest.mark.parametrize("item", NO_PAGES.split())
def test_what_is_no_page_of_the_site_is_denied_whatever_the_owner_allows(item):
    assert PrefetchPolicy(allowed=["*"]).objection(item) == "not a page"


def test_a_query_is_allowed_only_for_parameters_kept_by_name():
    assert PrefetchPolicy(["page"]).allows("/shoes?page=2")
    assert PrefetchPolicy(["page"], allowed=["*"]).objection("/shoes?page=2&x=1") == "query"
    assert PrefetchPolicy(["*"]).objection("/shoes?page=2") == "query"
    assert PrefetchPolicy(["do"]).objection("/index.php?do=logout") == "action"


def test_a_site_can_deny_more_paths_with_or_without_their_last_slash():
    policy = PrefetchPolicy(denied=["/Account/*", "/orders"], allowed=["/account/help"])
    for path in ("/account/orders", "/account/help", "/account", "/orders/"):
        assert policy.objection(path) == "denied"
    assert policy.allows("/accounting")


def test_a_site_can_allow_what_only_looks_like_an_action():
    paths = ["/toys/go-cart", "/help/admin-basics"]
    assert not any(map(PrefetchPolicy().allows, paths))
    policy = PrefetchPolicy(allowed=["/toys/go-cart", "/help/*"])
    pages = policy.tiers([Prediction(path, 0.4) for path in paths]).pages
    assert pages == [Page(paths[0], 0.4, named=True), Page(paths[1], 0.4)]
    assert not policy.allows("/cart")


def test_a_glob_that_can_match_no_path_is_refused():
    with pytest.raises(InputError, match="account"):
        PrefetchPolicy(denied=["account/*"])


def test_each_likely_page_that_is_not_fetched_at_once_says_why():
    chances = {"/logout": 0.3, "/a": 0.25, "/b": 0.2, "/c": 0.15, "/d": 0.01}
    likely = map(Prediction._make, chances.items())
    tiers = PrefetchPolicy().tiers(likely, ["/a", "/e", "/cart"], 0.1, budget=2, prerender=0.2)
    assert tiers.pages == [Page("/a", 0.25, prerender=True), Page("/b", 0.2)]
    assert tiers.hover == [Page("/c", 0.15, "budget"), Page("/d", 0.01, "unlikely"), Page("/e")]
    assert tiers.left_out == [Page("/logout", 0.3, "action")]
