"""What the routes use of a running service."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from threading import Event
from typing import Any, Protocol

from prometheus_client import CollectorRegistry

from foretree import Model
from foretree.answering.engine import Engine
from foretree.answering.requests import Answer
from foretree.errors import InputError
from foretree.records import Record
from foretree_stream.http.exchange import Refusal
from foretree_stream.log import Log
from foretree_stream.protocol.wire import Request
from foretree_stream.settings import Settings
from foretree_stream.telemetry.sampler import Sampler


class Answering(Protocol):
    def __call__(
        self, requests: Sequence[Request], trusted: bool, onward: bool
    ) -> list[Answer]: ...


@dataclass(frozen=True)
class Backend:
    settings: Settings
    registry: CollectorRegistry
    model: Model
    """Only for reading. With `--split` it holds this process's shards alone."""
    engine: Engine
    answer: Answering
    """The engine's answers, counted in the metrics."""
    log: Log
    forget_user: Callable[[str], int]
    """Erases an account, and returns how many visitor ids it sent for erasure."""
    sampler: Sampler
    warm: Event
    """Set once the kernels are compiled and the shards have caught up for the first time."""
    faults: Callable[[], list[str]]
    unready: Callable[[], list[str]]
    shards: Callable[[], Mapping[str, Any]]
    """The state of each shard, as a named tuple."""
    snapshot: Callable[[], int]

    async def write(self, records: list[Record]) -> None:
        """Return once the log has the records."""
        await asyncio.wrap_future(await asyncio.to_thread(self.log.append, records))

    def require_warm(self) -> None:
        if not self.warm.is_set():
            raise Refusal(503, "starting", "the service is starting", Retry_After="1")

    def require_every_shard(self, feature: str) -> None:
        if self.settings.split:
            raise InputError(
                f"{feature} needs every shard in one process, and this service runs with --split"
            )
