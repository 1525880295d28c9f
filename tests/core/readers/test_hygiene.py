import stat

import pytest

from foretree.errors import InputError
from foretree.readers import hygiene
from foretree.readers.hygiene import Dropped, Site

SITE = Site(["https://www.shop.example"])


@pytest.mark.parametrize(
    "url",
    [
        "/café/menu",
        "/caf%c3%a9/%6Denu",
        "https://shop.example/café/menu?utm_source=mail#top",
        "HTTP://WWW.SHOP.EXAMPLE:8080/x/../café//menu",
        "/café/menu;jsessionid=A1B2",
        "https://user:secret@shop.example/café/./menu",
    ],
)
def test_every_spelling_of_a_page_has_one_name(url):
    assert SITE.page(url) == "/caf%C3%A9/menu"


@pytest.mark.parametrize(
    ("url", "reason"),
    [
        ("https://other.example/", "foreign host"),
        ("https://shop.example.other.example/", "foreign host"),
        ("https://shop.example@other.example/", "foreign host"),
        ("//other.example/", "foreign host"),
        ("/\\other.example/", "foreign host"),
        ("/app.JS?v=2", "asset"),
        ("/logo%2Epng", "asset"),
        ("/_next/image?url=a", "asset"),
        ("javascript:alert(1)", "invalid URL"),
        ("http://[", "invalid URL"),
    ],
)
def test_what_is_no_page_of_the_site_is_dropped_with_its_reason(url, reason):
    with pytest.raises(Dropped, match=reason):
        SITE.page(url)


def test_a_page_name_never_points_at_another_host():
    assert SITE.page("/.//other.example/x") == "/other.example/x"


def test_only_the_allowed_parameters_stay_and_in_one_order():
    site = Site(keep_query=["id", "page"], keep_fragment=True)
    assert site.page("/p?page=2&token=s3cret&id=007#/tab") == "/p?id=007&page=2#/tab"
    assert Site(keep_query=["*"]).page("/p?b=1&a=2") == "/p?a=2&b=1"


def test_crawlers_and_scripts_are_bots_and_browsers_are_not():
    assert hygiene.is_bot("Mozilla/5.0 (compatible; Googlebot/2.1)")
    assert hygiene.is_bot("curl/8.5.0")
    assert not hygiene.is_bot("Mozilla/5.0 (X11; Linux; rv:128.0) Gecko/20100101 Firefox/128.0")
    assert not hygiene.is_bot("")


def test_a_purpose_with_parameters_is_a_prefetch():
    assert hygiene.is_prefetch("prefetch;prerender")
    assert not hygiene.is_prefetch("")


@pytest.fixture
def hash_as(monkeypatch, tmp_path):
    """The hash of one address in a new process of this user, with or without a key of their own."""

    def hash_as(user, key=None):
        monkeypatch.setattr("platformdirs.user_config_path", lambda _: tmp_path / user)
        monkeypatch.delenv(hygiene.KEY_VARIABLE, raising=False)
        if key is not None:
            monkeypatch.setenv(hygiene.KEY_VARIABLE, key)
        hygiene.address_key.cache_clear()
        return hygiene.hash_address("203.0.113.9")

    yield hash_as
    hygiene.address_key.cache_clear()


def test_the_default_key_is_private_lasting_and_different_for_each_user(hash_as, tmp_path):
    assert hash_as("one") == hash_as("one") != hash_as("two")
    assert stat.S_IMODE((tmp_path / "one/address.key").stat().st_mode) == 0o600


def test_one_devices_changing_ipv6_addresses_are_one_visitor():
    today, tomorrow, neighbour = "2001:db8:0:1::a", "2001:DB8:0:1:ffff::b", "2001:db8:0:2::a"
    assert hygiene.hash_address(today) == hygiene.hash_address(tomorrow)
    assert hygiene.hash_address(today) != hygiene.hash_address(neighbour)
    assert hygiene.hash_address("::ffff:203.0.113.9") == hygiene.hash_address("203.0.113.9")


def test_machines_that_share_a_key_agree_and_a_short_key_is_refused(hash_as):
    assert hash_as("one", "k" * 16) == hash_as("two", "k" * 16) != hash_as("one")
    with pytest.raises(InputError, match="at least 16"):
        hash_as("one", "")
