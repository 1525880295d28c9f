"""The first stage: the source's messages become clicks, each in its visitor's lane."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from math import inf
from statistics import median_low
from typing import Any

from confluent_kafka import Consumer, TopicPartition

from foretree.readers.report import MAX_NAMED_ROWS, Report
from foretree.records import fingerprint
from foretree_stream.bridge.lane import Click, Parcel, Progress
from foretree_stream.bridge.messages import Translation, Translator, account, written_at
from foretree_stream.bridge.stage import Output, Stage
from foretree_stream.bridge.users import link_key
from foretree_stream.log.kafka import Connection, place
from foretree_stream.protocol import wire

TICK_SECONDS = 0.5
"""How often the lanes hear of a source that has nothing new."""
SUMMARY_SECONDS = 60
PARCEL_BYTES = 1 << 19

log = logging.getLogger(__name__)


class Router(Stage):
    """`brake` gives the time past which a partition has to wait for the others."""

    def __init__(
        self,
        connection: Connection,
        source: str,
        translator: Translator,
        lanes: tuple[str, int],
        brake: Callable[[], float],
    ) -> None:
        super().__init__(connection, source, f"bridge.{source}.router")
        self.report = Report()
        self._translator, self._brake = translator, brake
        self._lanes_topic, self._lanes = lanes
        self._progress: dict[int, Progress] = {}
        self._drained: set[int] = set()
        self._paused: set[int] = set()
        self._sources = 0
        self._sent_at, self._summed_at = -inf, time.monotonic()

    def start(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self._progress = {partition.partition: Progress() for partition in partitions}
        self._drained, self._paused = set(), set()
        if partitions:
            self._sources = len(consumer.list_topics(self.topic, 10).topics[self.topic].partitions)

    def step(
        self, consumer: Consumer, messages: list[Any]
    ) -> tuple[list[Output], list[TopicPartition]]:
        if not self._progress or (not messages and time.monotonic() < self._sent_at + TICK_SECONDS):
            return [], []
        self._sent_at, now = time.monotonic(), time.time()
        latest = {message.partition(): message for message in messages}
        self._drained -= latest.keys()
        self._drained |= {partition for partition, message in latest.items() if message.error()}
        for partition in self._drained:
            self._progress[partition].drained_at = now

        messages = [message for message in messages if not message.error()]
        self._translation = self._translator.translate(messages)
        outputs = [*self._parcels(self._route(self._translation), now), *self._notes()]
        self._keep_abreast(consumer)
        ends = {message.partition(): message.offset() + 1 for message in messages}
        return outputs, [TopicPartition(self.topic, *end) for end in ends.items()]

    def committed(self) -> None:
        account(self._translation, self.report)
        for message, problem in self._translation.broken[:MAX_NAMED_ROWS]:
            log.warning("message is broken", extra={**place(message), "reason": problem})
        if time.monotonic() > self._summed_at + SUMMARY_SECONDS:
            self._summed_at = time.monotonic()
            totals = {"kept": self.report.kept, "dropped": dict(self.report.dropped)}
            log.info("messages so far", extra=totals)

    def _route(self, translation: Translation) -> list[list[Click]]:
        lanes: list[list[Click]] = [[] for _ in range(self._lanes)]
        dues: defaultdict[Any, list[float]] = defaultdict(list)
        for message, record in translation.clicks:
            key = wire.record_key(record)
            assert key is not None and record.time is not None
            click = Click(
                record.time, min(record.time, written_at(message)), key, wire.encode(record)
            )
            lanes[fingerprint(key.decode()) % self._lanes].append(click)
            dues[message.partition()].append(click.due)
        for partition, times in dues.items():
            # The middle and not the latest, which a single wrong clock would decide.
            progress = self._progress[partition]
            progress.reached = max(progress.reached, median_low(times))
        return lanes

    def _parcels(self, lanes: list[list[Click]], now: float) -> Iterator[Output]:
        for lane, clicks in enumerate(lanes):
            *earlier, last = _portions(clicks)
            parcels = [Parcel(portion, now, {}, self._sources) for portion in earlier]
            for parcel in [*parcels, Parcel(last, now, self._progress, self._sources)]:
                yield Output(self._lanes_topic, wire.encode(parcel), partition=lane)

    def _notes(self) -> Iterator[Output]:
        topics = self.connection.topics
        for user, visitor in self._translation.links:
            yield Output(topics.users, visitor.encode(), link_key(user, visitor))
        for message, _ in self._translation.broken:
            problem = "the bridge cannot read it as a click; its log says why"
            rejection = wire.Rejection(**place(message), code="invalid", message=problem)
            yield Output(topics.rejected, wire.encode(rejection, as_json=True))

    def _keep_abreast(self, consumer: Consumer) -> None:
        """In a backlog some partitions run ahead, and their clicks would pile up in the lanes."""
        limit = self._brake()
        ahead = {
            partition
            for partition, progress in self._progress.items()
            if progress.reached > limit and partition not in self._drained
        }
        consumer.pause([TopicPartition(self.topic, number) for number in ahead - self._paused])
        consumer.resume([TopicPartition(self.topic, number) for number in self._paused - ahead])
        self._paused = ahead


def _portions(clicks: list[Click]) -> Iterator[list[Click]]:
    start = size = 0
    for end, click in enumerate(clicks):
        if size > PARCEL_BYTES:
            yield clicks[start:end]
            start, size = end, 0
        size += len(click.key) + len(click.record) + 32
    yield clicks[start:]
