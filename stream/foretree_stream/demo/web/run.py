"""Runs the shop, the service and the simulated visitors until it is interrupted."""

import os
import secrets
import signal
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from foretree.records import Record
from foretree.web.addresses import KEY_VARIABLE
from foretree_stream.demo.run import embedded_service
from foretree_stream.demo.web.pages import trails
from foretree_stream.demo.web.storefront import Storefront
from foretree_stream.http.listener import Listener
from foretree_stream.service import Service
from foretree_stream.terminal import console

EARLIER_VISITS = 3_000
PAUSE = 0.25
"""Seconds between two simulated visitors."""


def run_web_demo(port: int) -> None:
    os.environ.setdefault(KEY_VARIABLE, secrets.token_hex())  # The demo leaves no file behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    storefront, crowd = Storefront(), trails()
    with (
        suppress(KeyboardInterrupt),
        Listener(storefront.app, f":{port}") as shop,
        embedded_service(http=":0", origin=[shop.url, f"http://localhost:{shop.port}"]) as service,
    ):
        storefront.service = service
        _admit(service, crowd, EARLIER_VISITS)
        while _visits(service) < EARLIER_VISITS and not service.faults():
            time.sleep(PAUSE)
        console().print(f"The shop is open at {shop.url}/\nPress Ctrl-C to close it.")
        while not service.faults():
            _admit(service, crowd, 1)
            time.sleep(PAUSE)


def _visits(service: Service) -> int:
    return sum(shard.sessions for shard in service.model.stats().values())


def _admit(service: Service, crowd: Iterator[list[str]], visitors: int) -> None:
    service.send([Record(list(trail)) for trail in islice(crowd, visitors)]).result()
