"""Reports of the messages that were refused."""

import logging
from collections.abc import Callable
from time import monotonic

from foretree_stream.protocol import wire

SECONDS_BETWEEN_LOG_LINES = 1.0

log = logging.getLogger(__name__)


class Rejects:
    """Never waits: a flood of bad messages may cost reports, and nothing else."""

    def __init__(self, send: Callable[[bytes], None]) -> None:
        self._send, self._quiet_until = send, 0.0

    def report(self, topic: str, partition: int, offset: int, error: wire.BadMessage) -> None:
        rejection = wire.Rejection(topic, partition, offset, error.code, str(error))
        self._send(wire.encode(rejection, as_json=True))
        if monotonic() >= self._quiet_until:
            self._quiet_until = monotonic() + SECONDS_BETWEEN_LOG_LINES
            place = {"topic": topic, "partition": partition, "offset": offset}
            log.warning("rejected a message", extra=place | {"reason": error})
