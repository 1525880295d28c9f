"""The service's side of the monitor: copies what a share of visitors were served and clicked."""

from collections.abc import Sequence
from time import time as now

import numpy as np
from confluent_kafka import KafkaException, Message
from prometheus_client import CollectorRegistry, Counter

from foretree.records import Item, Record, fingerprint, fingerprints
from foretree.scorers.queries import Prediction
from foretree_stream.log.kafka import Connection
from foretree_stream.protocol import outcomes
from foretree_stream.protocol.outcomes import PATIENCE, TOP, Clicked, Outcome, PrefetchUsed, Served
from foretree_stream.protocol.wire import Scored

NO_GROUP = "none"
SAMPLE_SEED = 0x5A3B1E
"""Makes the sample independent of the holdout groups, and of the hashes that the model keeps."""
SECONDS_TO_FLUSH = 2

PRODUCER_CONFIG = {
    "enable.idempotence": False,  # its errors can be fatal, and the monitor drops repeats itself
    "max.in.flight": 1,
    "acks": 1,
    "allow.auto.create.topics": False,  # the broker's own would keep its records for too long
    "linger.ms": 50,
    "queue.buffering.max.messages": 50_000,
    "message.timeout.ms": 60_000,
    "delivery.report.only.error": True,
}


class Sampler:
    """Never waits and never raises: a copy that Kafka does not take is counted and dropped.

    It has a producer of its own, so that a stuck outcomes topic cannot fill the replies' queue.
    `who` is a request's visitor, else its session. All processes choose the same visitors.
    """

    def __init__(
        self, connection: Connection, share: float, scorer: str, registry: CollectorRegistry
    ) -> None:
        self.topic, self.scorer = connection.topics.outcomes, scorer
        self._limit = int(share * 2**64)
        self._dropped = Counter(
            "foretree_outcomes_dropped",
            "Copies for the monitor that Kafka did not take.",
            registry=registry,
        )
        self._producer = connection.producer({**PRODUCER_CONFIG, "on_delivery": self._report})

    def served(
        self,
        who: Item | None,
        query: Sequence[Item],
        predictions: Sequence[Prediction | Scored],
        source: str,
        time: float,
        group: str = NO_GROUP,
        prefetches: int = 0,
    ) -> None:
        """A reply to a request made at `time`, by the clock that stamps the visitor's clicks."""
        if (visitor := self._chosen(who)) is not None:
            after = fingerprint(query[-1], visitor) if query else None
            items = tuple(fingerprint(each.item, visitor) for each in predictions[:TOP])
            confidence = float(predictions[0].score) if items and source == "model" else None
            reply = Served(time, self.scorer, group, after, items, confidence, prefetches)
            self._send(visitor, reply)
            self.poll()

    def prefetch_used(self, who: Item, group: str) -> None:
        if (visitor := self._chosen(who)) is not None:
            self._send(visitor, PrefetchUsed(now(), self.scorer, group))

    def clicked(self, records: Sequence[Record], messages: Sequence[Message]) -> None:
        """A batch of a live shard: each record, and the message that it came in.

        A click carries its message's timestamp, so every replica's copy of it is the same, and
        the monitor takes one.
        """
        oldest = now() - PATIENCE
        if not self._limit or not messages or _timestamp(messages[-1]) < oldest:
            return
        whos = [each.session if each.visitor is None else each.visitor for each in records]
        if whos.count(None) == len(whos):
            return
        visitors = fingerprints(whos, SAMPLE_SEED)
        for n in np.flatnonzero(visitors < self._limit).tolist():
            items, time, visitor = records[n].items, _timestamp(messages[n]), visitors.item(n)
            if items and whos[n] is not None and time >= oldest:
                first, last = fingerprint(items[0], visitor), fingerprint(items[-1], visitor)
                self._send(visitor, Clicked(time, first, last))
        self.poll()

    def poll(self) -> None:
        self._producer.poll(0)

    def close(self) -> None:
        self._producer.flush(SECONDS_TO_FLUSH)
        self._producer.purge()

    def _chosen(self, who: Item | None) -> int | None:
        if who is None:
            return None
        visitor = fingerprint(who, SAMPLE_SEED)
        return visitor if visitor < self._limit else None

    def _send(self, visitor: int, outcome: Outcome) -> None:
        try:
            self._producer.produce(self.topic, outcomes.encode(outcome), b"%016x" % visitor)
        except (BufferError, KafkaException):
            self._dropped.inc()

    def _report(self, error: object, message: Message) -> None:
        if error:
            self._dropped.inc()


def _timestamp(message: Message) -> float:
    return message.timestamp()[1] / 1000
