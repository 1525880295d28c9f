"""Client addresses as visitor ids. An address is stored only as a keyed hash."""

import hmac
import os
import re
import secrets
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from ipaddress import IPv6Address, IPv6Network, ip_address
from pathlib import Path

import platformdirs
from filelock import FileLock

from foretree.errors import ForetreeError, InputError

KEY_VARIABLE = "FORETREE_ADDRESS_KEY"
MIN_KEY_LENGTH = 16
HOUSEHOLD_BITS = 64
PRIVATE = re.compile(
    r"(::ffff:)?(10|127|192\.168|169\.254|172\.(1[6-9]|2\d|3[01])|100\.(6[4-9]|[7-9]\d|1[01]\d|12[0-7]))\."
    r"|::1$|f[cd]\w\w:|fe80:|unix:|unknown$"
)
WITH_PORT = re.compile(r"^(?:\[(.+)\]|([\d.]+)):\d+$")
HOST_NAME = re.compile(r"([\w-]+\.)+[A-Za-z]+")


def client_address(peers: str, forwarded: str = "") -> str:
    """The client of a logged request, without its port. Private addresses are the site's proxies.

    `peers` is an address, or the list that was logged in its place, with the client first.
    `forwarded` is X-Forwarded-For, of which only the end is the proxies' own word.
    """
    hops = [*peers.split(","), *reversed(forwarded.split(","))]
    addresses = [WITH_PORT.sub(r"\1\2", hop.strip(" +")) for hop in hops if hop.strip()] or [""]
    return next((each for each in addresses if not PRIVATE.match(each)), addresses[-1])


def household(address: str) -> str:
    """What lasts of an address: an IPv6 device changes its second half as it pleases."""
    with suppress(ValueError):
        parsed = IPv6Address(address)
        return str(parsed.ipv4_mapped or IPv6Network((int(parsed), HOUSEHOLD_BITS), strict=False))
    return address.lower()


def hash_address(address: str) -> str:
    """A visitor id for a client address, which tells nothing of it to anyone without the key."""
    return hmac.digest(address_key(), household(address).encode(), "sha256")[:12].hex()


def is_address(name: str) -> bool:
    with suppress(ValueError):
        return bool(ip_address(name))
    return False


def visitor_ids(name: str) -> list[str]:
    """The ids under which the visitor of this name may be stored: itself, and perhaps its hash.

    An access log names a client by its address or by its host name.
    """
    is_client = is_address(name) or HOST_NAME.fullmatch(name)
    if is_client and (KEY_VARIABLE in os.environ or _key_path().exists()):
        return [name, hash_address(name)]
    return [name]


def not_found(addresses: Sequence[str]) -> InputError:
    """Under the wrong key, erasing an address would seem to succeed and reach nothing."""
    more = f" and {len(addresses) - 3:,} more" if addresses[3:] else ""
    return InputError(
        f"found no session of {', '.join(addresses[:3])}{more} to erase. Either there is none, or "
        f"it is stored under another key: set {KEY_VARIABLE} to the key that the access logs "
        "were read with, or that the service takes beacons with. Every other id was erased"
    )


def unchecked(error: Exception) -> ForetreeError:
    return ForetreeError(
        f"the erasure was sent, but it is not known whether it reaches the address: {error}"
    )


@cache
def address_key() -> bytes:
    """The secret in the environment, or else a random one that is made once for this user.

    It has to last: under a new key each import would count one person as another visitor.
    """
    if (key := os.environ.get(KEY_VARIABLE)) is None:
        key = _stored_key()
    if len(key) < MIN_KEY_LENGTH:
        raise InputError(f"{KEY_VARIABLE} needs at least {MIN_KEY_LENGTH} characters")
    return key.encode()


def _key_path() -> Path:
    return platformdirs.user_config_path("foretree") / "address.key"


def _stored_key() -> str:
    path = _key_path()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists() or not path.stat().st_size:
                path.touch(mode=0o600)
                path.write_text(secrets.token_hex(32))
            return path.read_text().strip()
    except OSError as error:
        raise InputError(
            f"cannot keep the key for client addresses in {path} ({error.strerror}): "
            f"set {KEY_VARIABLE} to a secret of your own"
        ) from error
