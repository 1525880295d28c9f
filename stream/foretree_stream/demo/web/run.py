"""Runs the shop and a standalone service until it is interrupted."""

import os
import secrets
import signal
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from foretree.errors import ForetreeError
from foretree.web.addresses import KEY_VARIABLE
from foretree_stream.demo.web.pages import catalogue, earlier_visits
from foretree_stream.demo.web.storefront import Storefront
from foretree_stream.http.listener import Listener
from foretree_stream.serving import HttpService
from foretree_stream.settings import Settings
from foretree_stream.terminal import console

EARLIER_VISITS = 3_000
"""Nobody else comes after these, so whatever changes in the model was learned from the user."""
TIMEOUT_SECONDS = 600
POLL_SECONDS = 0.1


def run_web_demo(port: int) -> None:
    os.environ.setdefault(KEY_VARIABLE, secrets.token_hex())  # The demo leaves no file behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    storefront = Storefront()
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        shop = stack.enter_context(Listener(storefront.app, f":{port}"))
        state = Path(stack.enter_context(TemporaryDirectory(prefix="foretree-demo-")))
        settings = Settings(state, http=":0", origin=[shop.url, f"http://localhost:{shop.port}"])
        with console(stderr=True).status("Starting. The first run compiles for a minute or so."):
            service = stack.enter_context(HttpService(None, settings))
            _teach(service.wait_until_ready(TIMEOUT_SECONDS))
        storefront.service = service
        console().print(f"The shop is open at {shop.url}/\nPress Ctrl-C to close it.")
        while True:
            _pause(service)


def _teach(service: HttpService) -> None:
    products, records = catalogue(), list(earlier_visits(EARLIER_VISITS))
    service.log.set_items(products).result()
    service.log.append(records).result()
    model = service.model
    while len(model.catalogue) < len(products) or (
        sum(shard.sessions for shard in model.stats().values()) < len(records)
    ):
        _pause(service)


def _pause(service: HttpService) -> None:
    if faults := service.faults():
        raise ForetreeError(f"the service stopped: {', '.join(faults)}")
    time.sleep(POLL_SECONDS)
