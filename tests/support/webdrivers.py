"""Chromium and Firefox under WebDriver, and the packages from npm that pages load in them.

Playwright cannot drive a stock Firefox, and it turns off Chromium's prerendering and its cache for
Back. Neither browser can reach anything but loopback.
"""

import os
from pathlib import Path

import pytest
from selenium import webdriver

from tests.support.browsers import LOOPBACK_ONLY
from tests.support.system import needs

ROOT = Path(__file__).parents[2]
DESKTOP = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/140.0.0.0 Safari/537.36"


def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location, options.accept_insecure_certs = needs("chromium"), True
    # A headless browser's own User-Agent counts as a bot's.
    for flag in ["--headless", "--no-sandbox", f"--user-agent={DESKTOP}", *LOOPBACK_ONLY]:
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(needs("chromedriver")))


def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location, options.accept_insecure_certs = needs("firefox-esr"), True
    options.add_argument("-headless")
    options.set_preference("network.dns.disabled", True)
    options.set_preference("network.prefetch-next", True)  # as users have it
    return webdriver.Firefox(options, webdriver.FirefoxService(needs("geckodriver")))


def npm_package(name):
    """The package's folder. Where it is missing the test skips, or fails under CI."""
    if (folder := ROOT / "node_modules" / name).exists():
        return folder
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    return give_up(f"{name} is not installed: run npm install")
