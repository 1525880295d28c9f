import pytest

from foretree.web.urls import Dropped, Site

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
