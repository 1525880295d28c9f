"""Who is calling: the address behind the proxies, its allowance of requests, its visitor id."""

import hmac
import logging
import re
from collections import OrderedDict
from collections.abc import Iterable
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from aiohttp import web

from foretree.errors import InputError
from foretree.web.addresses import address_key, hash_address, household
from foretree_stream.http.exchange import Refusal

BURST_SECONDS = 5
MAX_CLIENTS = 100_000
SIGNED = re.compile(r"[^.]{1,64}\.[0-9a-f]{32}")

log = logging.getLogger(__name__)


class Proxies:
    """The reverse proxies whose X-Forwarded-For is believed."""

    def __init__(self, networks: Iterable[str]) -> None:
        try:
            self._networks = [ip_network(network, strict=False) for network in networks]
        except ValueError as error:
            raise InputError(f"proxy: {error}") from None
        self._identify = lru_cache(MAX_CLIENTS)(self._identity)
        self._has_warned = False

    def client(self, request: web.BaseRequest) -> str:
        """The nearest address that is not a proxy. The client may have forged any before it."""
        client, is_proxy = self._identify(request.remote or "")
        if "X-Forwarded-For" not in request.headers:
            return client
        hops = ",".join(request.headers.getall("X-Forwarded-For")).split(",")
        if hops[-1] and not is_proxy and not self._has_warned:
            self._has_warned = True
            log.warning(
                "Ignoring X-Forwarded-For from a peer that --proxy does not name. "
                "All visitors behind such a proxy count as one, and share one rate limit."
            )
        while is_proxy and hops and (hop := hops.pop().strip()):
            client, is_proxy = self._identify(hop[:64])
        return client

    def _identity(self, hop: str) -> tuple[str, bool]:
        if (address := _parse(hop)) is None:
            return "unknown", False
        return household(str(address)), any(address in network for network in self._networks)


def _parse(hop: str) -> IPv4Address | IPv6Address | None:
    """Some load balancers add the port: `192.0.2.1:5000`, `[2001:db8::1]:5000`."""
    host = hop.partition(":")[0] if hop.count(":") == 1 else hop.lstrip("[").partition("]")[0]
    try:
        address = ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


class RateLimit:
    """Each client may make `rate` requests a second, and save up a few seconds' worth."""

    def __init__(self, rate: float) -> None:
        self._interval = 1 / rate
        self._paid_until: OrderedDict[str, float] = OrderedDict()

    def wait(self, client: str, now: float) -> float:
        """Seconds until the client may ask again, or 0 if this request is let through."""
        paid_until = self._paid_until.pop(client, now)
        if (wait := paid_until - now - BURST_SECONDS) > 0:
            self._paid_until[client] = paid_until
            return wait
        self._paid_until[client] = (paid_until if paid_until > now else now) + self._interval
        if len(self._paid_until) > MAX_CLIENTS:
            self._paid_until.popitem(last=False)
        return 0

    def charge(self, client: str, requests: int) -> None:
        """Count the request just let through as this many more, even past what is saved up."""
        if client in self._paid_until:
            self._paid_until[client] += requests * self._interval


def visitor_of(signed: str | None, client: str) -> str:
    """The visitor that a beacon's signed id names or, without one, the visitor of its address.

    New ids are not random. If they were, three private windows, or three page views with storage
    off, would be three visitors, and one person's secret URL would pass `min_visitors`.
    """
    if signed is None:
        return hash_address(client)
    visitor = signed.partition(".")[0]
    if not hmac.compare_digest(signed.encode(), sign(visitor).encode()):
        raise Refusal(403, "unsigned", "this service did not sign that visitor id")
    return visitor


def sign(visitor: str) -> str:
    signature = hmac.digest(address_key(), f"visitor {visitor}".encode(), "sha256")
    return f"{visitor}.{signature[:16].hex()}"
