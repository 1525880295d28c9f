"""Notices a client that will never reach Kafka again.

As the last broker of a cluster shuts down, it lists no brokers for a moment. librdkafka then drops
all that it knew, and now and then fails to go back to its bootstrap servers. Such a client reports
no error, and only a new one helps. Its statistics give it away.
"""

from typing import Any

import msgspec

REPORT_SECONDS = 2
REACHABLE = {"configured", "learned"}
"""The other sources are librdkafka's stand-ins, such as the one for a group's coordinator."""


class _Broker(msgspec.Struct):
    source: str


class _Statistics(msgspec.Struct):
    brokers: dict[str, _Broker]


class StrandingDetector:
    """Give its `settings` only to clients that are polled: reports pile up in any other."""

    def __init__(self) -> None:
        self.saw_stranded = False

    @property
    def settings(self) -> dict[str, Any]:
        return {"statistics.interval.ms": REPORT_SECONDS * 1000, "stats_cb": self._inspect}

    def _inspect(self, report: str) -> None:
        brokers = msgspec.json.decode(report, type=_Statistics).brokers.values()
        if not any(broker.source in REACHABLE for broker in brokers):
            self.saw_stranded = True
