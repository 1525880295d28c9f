"""The second stage: each lane's clicks go to the sessions topic in the order of their times."""

import logging
import time
from math import inf
from typing import Any

import msgspec
from confluent_kafka import Consumer, TopicPartition

from foretree_stream.bridge.lane import Bookmark, Lane, Parcel
from foretree_stream.bridge.stage import TRANSACTION_SECONDS, Output, Stage
from foretree_stream.log.kafka import Connection, place

CROWDED = 200_000
"""With this many clicks held, the partitions that are ahead wait for the others."""
MAX_HELD = 2_000_000
"""With this many, the oldest leave before their time."""
IDLE_COMMIT_SECONDS = 60

log = logging.getLogger(__name__)
_decode_parcel = msgspec.msgpack.Decoder(Parcel).decode


class Sorter(Stage):
    def __init__(
        self, connection: Connection, source: str, lanes_topic: str, disorder: float
    ) -> None:
        super().__init__(connection, lanes_topic, f"bridge.{source}.sorter")
        self.brake = inf
        """The time past which a partition of the source is too far ahead."""
        self._disorder = disorder
        self._lanes: dict[int, Lane] = {}
        self._committed_at = time.monotonic()

    def start(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self._lanes = {}
        for last in partitions and consumer.committed(partitions, TRANSACTION_SECONDS * 3):
            read, horizon = (last.metadata or "0 -inf").split()
            self._lanes[last.partition] = Lane(self._disorder, Bookmark(int(read), float(horizon)))

    def step(
        self, consumer: Consumer, messages: list[Any]
    ) -> tuple[list[Output], list[TopicPartition]]:
        for message in messages:
            if not message.error():
                self._take(message)
        lanes = {number: lane for number, lane in self._lanes.items() if not lane.is_resuming}
        sessions = self.connection.topics.sessions
        outputs = [
            Output(sessions, click.record, click.key)
            for lane in lanes.values()
            for click in lane.release(keep_at_most=MAX_HELD / len(lanes))
        ]
        self._set_brake()
        if not outputs and time.monotonic() < self._committed_at + IDLE_COMMIT_SECONDS:
            return [], []
        return outputs, [self._offset(number, lane) for number, lane in lanes.items()]

    def committed(self) -> None:
        self._committed_at = time.monotonic()

    def _take(self, message: Any) -> None:
        try:
            parcel = _decode_parcel(message.value() or b"")
        except msgspec.DecodeError:
            log.warning("message was not written by the bridge", extra=place(message))
        else:
            self._lanes[message.partition()].add(message.offset(), parcel)

    def _set_brake(self) -> None:
        holding = [lane for lane in self._lanes.values() if lane]
        is_crowded = sum(map(len, holding)) > CROWDED
        # A second more, so that rounding cannot stop the partition that all others wait for.
        slowest = min(lane.horizon for lane in holding) + self._disorder + 1 if is_crowded else inf
        self.brake = slowest

    def _offset(self, number: int, lane: Lane) -> TopicPartition:
        offset, bookmark = lane.mark()
        return TopicPartition(self.topic, number, offset, f"{bookmark.read} {bookmark.horizon!r}")
