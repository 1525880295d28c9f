"""Headless Chromium, which can reach nothing but loopback."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

from tests.support.system import needs

LOOPBACK_ONLY = [
    "--disable-background-networking",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def chromium():
    program = needs("chromium")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=LOOPBACK_ONLY) as browser,
    ):
        yield browser


@pytest.fixture(scope="module")
def browser():
    """For one module only: while Playwright runs, its thread can start no other event loop."""
    with chromium() as browser:
        yield browser


DESKTOP, PHONE = ({"width": width, "height": 800} for width in (1280, 390))


def smallest_text(page):
    """The size in screen pixels of the smallest visible text, in drawings too."""
    return page.evaluate("""() => Math.min(...[...document.body.querySelectorAll("*")]
      .filter((each) => each.checkVisibility() && each.getClientRects().length)
      .filter((each) => [...each.childNodes].some((node) => node.data?.trim()))
      .map((each) => parseFloat(getComputedStyle(each).fontSize) * (each.getScreenCTM?.().a ?? 1)))
    """)


def off_screen(page, selector):
    """The texts of the matching elements that reach past the window's right edge."""
    return page.locator(selector).evaluate_all(
        "(all) => all.filter((each) => each.getBoundingClientRect().right > innerWidth)"
        ".map((each) => each.textContent)"
    )
