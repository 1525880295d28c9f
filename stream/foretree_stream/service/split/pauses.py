"""Notices that the whole process stood still, as a paused machine does."""

from math import inf
from threading import Event
from time import monotonic

from foretree_stream.log.kafka import Connection
from foretree_stream.log.kafka.connection import SESSION_SECONDS

BEAT_SECONDS = 0.1
SETTLE_SECONDS = 1.0
"""After a pause, librdkafka has this long to find that the group went on without it."""


class PauseDetector:
    """It keeps time in a thread of its own, so that being busy does not pass for being paused."""

    def __init__(self, connection: Connection) -> None:
        session = float(connection.settings.get("session.timeout.ms", SESSION_SECONDS * 1000))
        self._longest_gap = session / 1000 / 2
        self._beat_at, self._woke_at = monotonic(), -inf

    def run(self, stopping: Event) -> None:
        while not stopping.wait(BEAT_SECONDS):
            if (now := monotonic()) - self._beat_at > self._longest_gap:
                self._woke_at = now
            self._beat_at = now

    def has_paused_since(self, moment: float) -> bool:
        """Whether what the group had said by that moment may have been overturned unheard."""
        is_waking = monotonic() - self._beat_at > self._longest_gap
        return is_waking or moment < self._woke_at + SETTLE_SECONDS
