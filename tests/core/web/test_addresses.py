import stat

import pytest

from foretree.errors import InputError
from foretree.web.addresses import KEY_VARIABLE, address_key, hash_address


@pytest.fixture
def hash_as(monkeypatch, tmp_path):
    """The hash of one address in a new process of this user, with or without a key of their own."""

    def hash_as(user, key=None):
        monkeypatch.setattr("platformdirs.user_config_path", lambda _: tmp_path / user)
        monkeypatch.delenv(KEY_VARIABLE, raising=False)
        if key is not None:
            monkeypatch.setenv(KEY_VARIABLE, key)
        address_key.cache_clear()
        return hash_address("203.0.113.9")

    yield hash_as
    address_key.cache_clear()


def test_the_default_key_is_private_lasting_and_different_for_each_user(hash_as, tmp_path):
    assert hash_as("one") == hash_as("one") != hash_as("two")
    assert stat.S_IMODE((tmp_path / "one/address.key").stat().st_mode) == 0o600


def test_one_devices_changing_ipv6_addresses_are_one_visitor():
    today, tomorrow, neighbour = "2001:db8:0:1::a", "2001:DB8:0:1:ffff::b", "2001:db8:0:2::a"
    assert hash_address(today) == hash_address(tomorrow)
    assert hash_address(today) != hash_address(neighbour)
    assert hash_address("::ffff:203.0.113.9") == hash_address("203.0.113.9")


def test_machines_that_share_a_key_agree_and_a_short_key_is_refused(hash_as):
    assert hash_as("one", "k" * 16) == hash_as("two", "k" * 16) != hash_as("one")
    with pytest.raises(InputError, match="at least 16"):
        hash_as("one", "")
