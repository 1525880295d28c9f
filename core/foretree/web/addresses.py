"""Client addresses as visitor ids. An address is stored only as a keyed hash."""

import hmac
import os
import re
import secrets
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cache
from ipaddress import IPv6Address, IPv6Network, ip_address, ip_network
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
CLOUDFLARE = """
    103.21.244.0/22 103.22.200.0/22 103.31.4.0/22 104.16.0.0/13 104.24.0.0/14 108.162.192.0/18
    131.0.72.0/22 141.101.64.0/18 162.158.0.0/15 172.64.0.0/13 173.245.48.0/20 188.114.96.0/20
    190.93.240.0/20 197.234.240.0/22 198.41.128.0/17 2400:cb00::/32 2405:8100::/32 2405:b500::/32
    2606:4700::/32 2803:f800::/32 2a06:98c0::/29 2c0f:f248::/32
"""
_CLOUDFLARE_NETWORKS = list(map(ip_network, CLOUDFLARE.split()))
MAX_AGENTS_PER_CLIENT = 4
MANY_REQUESTS = 100
WITH_PORT = re.compile(r"^(?:\[(.+)\]|([\d.]+)):\d+$")
HOST_NAME = re.compile(r"([\w-]+\.)+[A-Za-z]+")
SIGNED_HASH = re.compile(r"([0-9a-f]{24})\.[0-9a-f]{32}")
"""The id that a browser holds: the hash of its first address, and the service's signature."""


def client_address(peers: str, forwarded: str = "") -> str:
    """The client of a logged request, without its port: the nearest hop that is no proxy.

    `peers` is an address, or the list that was logged in its place, with the client first.
    `forwarded` is X-Forwarded-For, whose earlier entries the client may have forged.
    """
    hops = [*peers.split(","), *reversed(forwarded.split(","))]
    addresses = [WITH_PORT.sub(r"\1\2", hop.strip(" +")) for hop in hops if hop.strip()] or [""]
    return next((each for each in addresses[:-1] if not is_proxy(each)), addresses[-1])


def is_proxy(address: str) -> bool:
    """A private address, or one of Cloudflare's."""
    return bool(PRIVATE.match(address)) or _is_cloudflares(address)


def _is_cloudflares(address: str) -> bool:
    with suppress(ValueError):
        parsed = ip_address(address.removeprefix("::ffff:"))
        return any(parsed in network for network in _CLOUDFLARE_NETWORKS)
    return False


def hides_clients(logged: Collection[str], agents: Collection[str], requests: int) -> bool:
    """Whether so many requests, with these distinct addresses and agents, show only proxies."""
    if not (addresses := set(map(client_address, logged))):
        return False
    if len(addresses) == 1 and len(agents) != 1 and requests >= MANY_REQUESTS:
        return True
    if len(agents) > MAX_AGENTS_PER_CLIENT * len(addresses):
        return all(is_proxy(each) or not is_address(each) for each in addresses)
    return all(map(_is_cloudflares, addresses))


def household(address: str) -> str:
    """The stable part of an address: an IPv6 device often changes its second half."""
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
    """The ids under which the visitor of this name may be stored, the name itself first.

    An access log names a client by its address or by its host name, which are stored as hashes.
    """
    if signed := SIGNED_HASH.fullmatch(name):
        return [name, signed[1]]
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
