"""The trainer consumer: each partition's records go into its shard, with their offset."""

import logging
from collections.abc import Callable
from itertools import groupby
from threading import Event
from time import monotonic
from typing import TYPE_CHECKING, Any

from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from foretree.limits import MAX_TIME
from foretree.records import Record
from foretree_stream.kafka import KafkaUnavailable, take
from foretree_stream.service.feeds import Feed, Feeds
from foretree_stream.service.shares import GroupShare, WholeShare
from foretree_stream.wire import MAX_SKEW_SECONDS, BadMessage, decode_record

if TYPE_CHECKING:
    from foretree_stream.service.service import Service

BATCH = 4_096
POLL_SECONDS = 0.1
GATHER_SECONDS = 0.02
"""A rest after a small batch. Each batch has a fixed cost, and takes turns away from answers."""
REVIEW_SECONDS = 1.0

GAPS = KafkaError._AUTO_OFFSET_RESET, KafkaError._LOG_TRUNCATION
NEEDS = {"auto.offset.reset": "error", "enable.partition.eof": True}

log = logging.getLogger(__name__)
_partition: Callable[[Any], Any] = Message.partition


class Learner:
    def __init__(self, service: "Service") -> None:
        self._service, self._connection = service, service.connection
        self._topic = self._connection.topics.sessions
        self._consumer = self._connection.consumer(NEEDS)
        self.feeds = Feeds(self._connection, service.keeper, service.metrics, self._consumer)
        is_split = service.settings.split
        self.share = (
            GroupShare(self._connection, self.feeds) if is_split else WholeShare(self.feeds)
        )
        self._review_at = self._adopt_at = 0.0
        self.pulse = monotonic()
        """When it last knew which partitions are its own."""

    def unready(self) -> list[str]:
        if (wanted := self.share.partitions) is None:
            return ["joining the group of trainers"]
        held = dict(self.feeds.held)
        loading = [f"loading the shard of partition {n}" for n in sorted(wanted - held.keys())]
        replaying = [feed for feed in held.values() if not feed.shard.voting]
        return loading + [f"shard {f.name} has {f.lag:,} records to replay" for f in replaying]

    def run(self, stopping: Event) -> None:
        while not stopping.is_set():
            self.share.poll()
            self.pulse = monotonic()
            # One at a time, so that a process learns of a shard that it lost before it claims it.
            missing = (self.share.partitions or set()) - self.feeds.held.keys()
            if missing and self._adopt(min(missing)):
                continue
            messages = take(self._consumer, BATCH, POLL_SECONDS)
            self._review()
            messages.sort(key=_partition)
            for partition, run in groupby(messages, _partition):
                self._read(self.feeds.held.get(partition), list(run))
            if 0 < len(messages) < BATCH:
                stopping.wait(GATHER_SECONDS)

    def close(self) -> None:
        self.share.close()
        self._consumer.close()

    def _adopt(self, partition: int) -> bool:
        if monotonic() < self._adopt_at:
            return False
        try:
            self._review()
            self.feeds.adopt(partition)
        except KafkaException as error:
            log.warning("cannot read a partition", extra={"partition": partition, "reason": error})
            self._adopt_at = monotonic() + REVIEW_SECONDS
        return partition in self.feeds.held

    def _review(self) -> None:
        """Look for a replaced log before a batch is believed, and for added partitions."""
        if monotonic() < self._review_at:
            return
        try:
            self.feeds.review()
            self._review_at = monotonic() + REVIEW_SECONDS
        except (KafkaUnavailable, KafkaException) as error:
            if self._review_at:
                log.warning("cannot see the topic", extra={"topic": self._topic, "reason": error})
            self._review_at = 0.0

    def _read(self, feed: Feed | None, messages: list[Message]) -> None:
        notices = []
        if any(map(Message.error, messages)):
            notices = [message for message in messages if message.error()]
            messages = [message for message in messages if not message.error()]
        if feed and messages and not feed.problem:
            self._learn(feed, messages)
        for notice in notices:
            self._heed(feed, notice)

    def _heed(self, feed: Feed | None, notice: Message) -> None:
        error = notice.error()
        assert error
        if error.code() == KafkaError._PARTITION_EOF:
            if feed and not feed.problem:
                # Transaction markers and compaction leave offsets that no record has.
                self._apply(feed, [], max(notice.offset() or 0, feed.position.offset))
                self.feeds.advanced(feed, is_at_end=True)
        elif error.code() in GAPS and feed and not feed.problem:
            self._review_at = 0.0
            self._review()
            if not feed.problem:
                self.feeds.halt(feed, f"offset {feed.position.offset} is no longer in the log")
        else:
            log.warning(
                "cannot read the topic", extra={"topic": self._topic, "reason": error.str()}
            )
            self._review_at = 0.0

    def _learn(self, feed: Feed, messages: list[Message]) -> None:
        records, sources = self._decode(messages)
        if feed.shard.voting:
            self._service.sampler.clicked(records, sources)
        self._apply(feed, records, (messages[-1].offset() or 0) + 1)
        feed.newest = messages[-1].timestamp()[1] / 1000
        self._service.metrics.learned(feed.name, feed.lag, feed.newest)
        self.feeds.advanced(feed, is_at_end=False)

    def _decode(self, messages: list[Message]) -> tuple[list[Record], list[Message]]:
        """The good records, with their times settled, and the messages that they came in."""
        records, sources = [], []
        for message in messages:
            try:
                record = decode_record(message.value())
            except BadMessage as error:
                self._service.metrics.rejected(error.code)
                self._service.rejects.report(message, error.problem)
                continue
            stamp = message.timestamp()[1] / 1000
            if 0 < stamp < MAX_TIME:
                if record.time is None:
                    record.time = stamp
                elif record.time > stamp + MAX_SKEW_SECONDS:
                    record.time = stamp + MAX_SKEW_SECONDS
            records.append(record)
            sources.append(message)
        return records, sources

    def _apply(self, feed: Feed, records: list[Record], offset: int) -> None:
        model, position = self._service.model, feed.position._replace(offset=offset)
        with model.store.writing:
            try:
                if records:
                    model.trainer.learn(feed.name, records, position)
                feed.shard.position = position
            except BaseException:
                model.store.detach(feed.name)  # Half a batch must never reach a snapshot.
                raise
        asked = TopicPartition(self._topic, feed.partition)
        feed.lag = max(self._consumer.get_watermark_offsets(asked, cached=True)[1] - offset, 0)
        self._service.metrics.learned(feed.name, feed.lag)
