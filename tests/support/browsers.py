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
