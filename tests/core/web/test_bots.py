from foretree.web.bots import is_bot, is_prefetch


def test_crawlers_and_scripts_are_bots_and_browsers_are_not():
    assert is_bot("Mozilla/5.0 (compatible; Googlebot/2.1)")
    assert is_bot("curl/8.5.0")
    assert not is_bot("Mozilla/5.0 (X11; Linux; rv:128.0) Gecko/20100101 Firefox/128.0")
    assert not is_bot("")


def test_a_purpose_with_parameters_is_a_prefetch():
    assert is_prefetch("prefetch;prerender")
    assert not is_prefetch("")
