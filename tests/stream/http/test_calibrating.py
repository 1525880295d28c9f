"""The service learns its chances from beacons, as the script sends them."""

import pytest

from tests.stream.http.calls import call
from tests.stream.http.sites import BROWSER, teach
from tests.support import wait_for

SHOP = "https://shop.example"


@pytest.fixture
def service(start):
    service = start(origin=[SHOP])
    teach(service, ["/", "/tea"], times=20_000)
    return service


def chance(service):
    plan = call(service.listeners.public, "/v1/prefetch", {"items": ["/"], "threshold": 0}).json
    return plan["pages"][0]["score"]


def land_and_leave(service, address, session):
    chance(service)
    beacon = {"page": "/", "session": session, "trail": []}
    headers = {"origin": SHOP, "user_agent": BROWSER, "x_forwarded_for": address}
    assert call(service.listeners.public, "/v1/events", beacon, **headers).status == 200


def test_the_chance_falls_once_visitors_leave_where_earlier_ones_went_on(service):
    assert chance(service) > 0.9
    for number in range(250):
        land_and_leave(service, f"192.0.2.{number}", "tab")
    wait_for(lambda: chance(service) < 0.6, timeout=20)


def test_one_visitor_cannot_do_that(service):
    for number in range(250):
        land_and_leave(service, "192.0.2.1", f"tab{number}")
    assert chance(service) > 0.9
