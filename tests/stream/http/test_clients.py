import pytest
from aiohttp.test_utils import make_mocked_request

from foretree.web.addresses import address_key
from foretree_stream.http.public import clients
from foretree_stream.http.public.clients import Proxies, RateLimit, sign


def client(peer, *forwarded):
    request = make_mocked_request("GET", "/", [("X-Forwarded-For", each) for each in forwarded])
    return Proxies(["10.0.0.0/8", "::1"]).client(request.clone(remote=peer))


@pytest.mark.parametrize(
    ("hops", "expected"),
    [
        (["192.0.2.1"], "192.0.2.1"),
        (["10.0.0.1"], "10.0.0.1"),
        (["10.0.0.1", "192.0.2.1"], "192.0.2.1"),
        (["::1", "192.0.2.9, 192.0.2.1, 10.0.0.2"], "192.0.2.1"),
        (["10.0.0.1", "192.0.2.9", "192.0.2.1:5000"], "192.0.2.1"),
        (["::ffff:10.0.0.1", "[2001:db8::1:2]:5000"], "2001:db8::/64"),
        (["10.0.0.1", "192.0.2.9, nonsense"], "unknown"),
    ],
)
def test_the_client_is_the_nearest_address_that_is_no_proxy(hops, expected):
    assert client(*hops) == expected


def test_a_stranger_cannot_name_its_own_address(caplog):
    assert client("192.0.2.1", "192.0.2.9") == "192.0.2.1"
    assert "--proxy" in caplog.text


def test_a_client_gets_a_burst_and_then_the_rate():
    limit = RateLimit(4)
    assert sum(not limit.wait("a", 0) for _ in range(100)) == 21
    assert sum(not limit.wait("a", 1) for _ in range(100)) == 4
    assert limit.wait("a", 1) == 0.25
    assert not limit.wait("b", 1)


def test_the_longest_silent_client_is_forgotten_first(monkeypatch):
    monkeypatch.setattr(clients, "MAX_CLIENTS", 2)
    limit = RateLimit(0.1)
    assert [bool(limit.wait(name, 0)) for name in "abacab"] == [0, 0, 1, 0, 1, 0]


def test_each_installation_signs_with_a_key_of_its_own(monkeypatch, tmp_path):
    def signed_in(folder):
        monkeypatch.setattr("platformdirs.user_config_path", lambda name: tmp_path / folder)
        try:
            address_key.cache_clear()
            return sign("v1")
        finally:
            address_key.cache_clear()

    monkeypatch.delenv("FORETREE_ADDRESS_KEY")
    assert signed_in("here") == signed_in("here") != signed_in("elsewhere")
