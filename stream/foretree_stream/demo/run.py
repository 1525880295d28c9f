"""Simulated visitors on the real service: one on the embedded broker, or one of yours."""

import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

from rich.live import Live

from foretree.errors import ForetreeError
from foretree.records import Record
from foretree_stream.client.futures import FutureClient
from foretree_stream.client.kafka import KafkaTransport
from foretree_stream.demo.crowd import Crowd
from foretree_stream.demo.screen import Screen, summary
from foretree_stream.demo.shoppers import Shoppers
from foretree_stream.log.kafka import Connection, embedded_broker
from foretree_stream.protocol import wire
from foretree_stream.serving import HttpService
from foretree_stream.settings import Settings
from foretree_stream.terminal import console

TIMEOUT_SECONDS = 600
FRAME_SECONDS = 0.1

FIRST_CROWD, FULL_CROWD = 8, 256
ALL_ASK = 2_000
"""Every visit asks at first, then one in two for as many visits again, one in three, and so on."""
MOST_UNASKED = 100
FEEDING_CROWD, FEEDING_STEP_SECONDS = 50, 0.25

UNREAD_BYTES = 2 << 20
"""The embedded broker silently drops all but the last 5 MiB of a partition."""
RECORD_OVERHEAD = 100


def demonstrate(sessions: Iterable[Record], title: str) -> dict[str, Any]:
    """Run the sessions through a service of our own, to their end or Ctrl-C."""
    with (
        embedded_service() as service,
        closing(FutureClient(KafkaTransport(cast(Connection, service.connection), 60))) as client,
    ):
        crowd = Crowd(sessions, client, partial(_teach_without_loss, client, service))
        with _showing(crowd, title) as show:
            while True:
                seen = crowd.results.sessions
                size = min(FIRST_CROWD + seen // 4, FULL_CROWD)
                if not crowd.step(size, min(seen // ALL_ASK, MOST_UNASKED)):
                    break
                # A slow start lets a person watch it learn.
                if show() and size < FULL_CROWD:
                    time.sleep(FRAME_SECONDS)
        stored = sum(shard.events for shard in service.model.stats().values())
        return summary(crowd.results) | {"stored_clicks": stored}


def feed(
    sessions: Iterable[Record], title: str, client: FutureClient, with_shoppers: bool
) -> dict[str, Any]:
    """Send the sessions at a gentle pace to a service that is running already."""
    client.ask_all([wire.Request(items=[])])  # Teach nothing where no service listens.
    crowd = Crowd(sessions, client, client.send_all)
    shoppers = Shoppers(client) if with_shoppers else None
    with _showing(crowd, title) as show:
        while crowd.step(FEEDING_CROWD):
            if shoppers:
                shoppers.step(FEEDING_CROWD)
            show()
            time.sleep(FEEDING_STEP_SECONDS)
    return summary(crowd.results)


@contextmanager
def embedded_service(**settings: Any) -> Iterator[HttpService]:
    """A service that is ready, on the embedded broker, and leaves nothing behind."""
    with ExitStack() as stack:
        notice = "Starting a broker and the service. The first run compiles for a minute or so."
        with console(stderr=True).status(notice):
            connection = Connection(stack.enter_context(embedded_broker()))
            state = Path(stack.enter_context(TemporaryDirectory(prefix="foretree-demo-")))
            service = stack.enter_context(HttpService(connection, Settings(state, **settings)))
            service.wait_until_ready(TIMEOUT_SECONDS)
        yield service


@contextmanager
def _showing(crowd: Crowd, title: str) -> Iterator[Any]:
    """Yields a function that redraws when a frame is due, and tells whether anyone is watching."""
    terminal = console(stderr=True)
    screen, drawn_at = Screen(title, terminal.width), 0.0

    def show() -> bool:
        nonlocal drawn_at
        if terminal.is_terminal and time.monotonic() > drawn_at + FRAME_SECONDS:
            live.update(screen.draw(crowd.results), refresh=True)
            drawn_at = time.monotonic()
        return terminal.is_terminal

    with Live(console=terminal, auto_refresh=False) as live, suppress(KeyboardInterrupt):
        yield show
        drawn_at = 0.0
        show()


def _teach_without_loss(client: FutureClient, service: HttpService, records: list[Record]) -> None:
    def learned() -> int:
        return sum(shard.records for shard in service.model.stats().values())

    for portion in _portions(records):
        awaited, deadline = learned() + len(portion), time.monotonic() + TIMEOUT_SECONDS
        client.send_all(portion)
        while learned() < awaited:
            if service.faults() or time.monotonic() > deadline:
                raise ForetreeError(f"the service stopped learning: {service.faults()}")
            time.sleep(0.001)


def _portions(records: list[Record]) -> Iterator[list[Record]]:
    start = size = 0
    for end, record in enumerate(records, 1):
        size += len(wire.encode(record)) + RECORD_OVERHEAD
        if size > UNREAD_BYTES or end == len(records):
            yield records[start:end]
            start, size = end, 0
