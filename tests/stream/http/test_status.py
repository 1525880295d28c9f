"""The status page in headless Chromium, with a real service behind it."""

import re

import pytest
from playwright.sync_api import expect

from foretree_stream import Client
from tests.support.browsers import chromium

TOKEN = "a-token-for-this-test"
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def page():
    expect.set_options(timeout=120_000)
    with chromium() as browser:
        yield browser.new_page()


def ask(page, items, token):
    page.get_by_label("Items so far").fill(items)
    page.get_by_label("Admin token").fill(token)
    page.get_by_role("button").click()
    return page.locator("#answer")


def test_the_page_follows_a_service_and_explains_only_with_the_token(page, serve, brokers, prefix):
    server = serve("--partitions", 2, "--scorer", "weighted", env={"FORETREE_TOKEN": TOKEN})
    fetched, errors = [], []
    page.on("request", lambda request: fetched.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(f"http://{server.admin}/")
    expect(page.get_by_role("status")).to_have_text("Ready")
    expect(page.locator("#shards .live")).to_have_count(2)

    with Client(brokers, prefix, timeout=120) as client:
        client.learn_many([["home", MARKUP]] * 20)
        expect(page.locator("#summary")).to_contain_text("20 sessions · 40 events · 2 items")
        client.predict(["home"])
    latency = page.locator("section", has_text="Time to answer").locator("path").first
    expect(latency).to_have_attribute("d", re.compile(r"M\d"))
    assert "home" not in server.get("/status/figures")

    expect(ask(page, "home", "another token")).to_have_text("That is not the admin token.")
    expect(ask(page, " home \n\n", TOKEN)).to_contain_text(f"home → {MARKUP}")
    expect(page.locator("img")).to_have_count(0)

    server.stop()
    expect(page.get_by_role("status")).to_have_text("Unreachable")
    assert all(url.startswith(f"http://{server.admin}/") for url in fetched)
    assert not errors
