import pytest

from foretree.web.prefetching import PrefetchPolicy

ACTIONS = """
    /logout /Log-Out /account/sign_out /users/signOut /logoff.php /%6Cogout /%256Cogout /cart
    /cart/add/7 /addToCart/7 /addtocart/7 /add-to-cart/7 /basket /checkout/pay /posts/7/delete
    /unsubscribe/7 /admin /wp-admin/ /administrator /item/7/removeItem /abmelden /reset/7
    /bag /shopping-bag /users/7/follow /addItem/7 /buy_now/7
    /d%C3%A9connexion /shoes?add-to-cart=7 /shoes?colour=red /shoes#top /a/../logout
"""
NO_PAGES = r"""
    //other.example /\other.example https://other.example/ javascript:alert(1) </script> shoes 42
    /logo.png
"""


@pytest.mark.parametrize("item", ACTIONS.split() + NO_PAGES.split())
def test_actions_and_what_is_no_page_of_the_site_are_denied(item):
    assert not PrefetchPolicy().allows(item)


@pytest.mark.parametrize(
    "item", ["/", "/cartoons", "/badminton/7", "/address", "/sleeping-bag", "/caf%C3%A9"]
)
def test_ordinary_pages_are_allowed(item):
    assert PrefetchPolicy().allows(item)


def test_a_query_is_allowed_only_for_parameters_kept_by_name():
    assert PrefetchPolicy(["page"]).allows("/shoes?page=2")
    assert not PrefetchPolicy(["page"]).allows("/shoes?page=2&x=1")
    assert not PrefetchPolicy(["*"]).allows("/shoes?page=2")
    assert not PrefetchPolicy(["do"]).allows("/index.php?do=logout")


def test_a_site_can_deny_more_paths():
    policy = PrefetchPolicy(denied=["/Account/*"])
    assert not policy.allows("/account/orders")
    assert policy.allows("/accounting")
