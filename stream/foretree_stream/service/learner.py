"""The trainer consumer: each partition's records go into its shard, with their offset."""

import logging
from threading import Event
from time import monotonic
from typing import TYPE_CHECKING

from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from foretree.errors import FencedError
from foretree.records import Record
from foretree_stream.log.kafka import KafkaUnavailable, take
from foretree_stream.protocol.wire import BadMessage
from foretree_stream.service.feeds import Feed, Feeds
from foretree_stream.service.runs import Run, runs_of
from foretree_stream.service.shares import GroupShare, WholeShare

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


class Learner:
    def __init__(self, service: "Service") -> None:
        self._service, self._connection = service, service.connection
        self._topic = self._connection.topics.sessions
        self._consumer = self._connection.consumer(NEEDS)
        self.feeds = Feeds(self._connection, service.checkpointer, service.metrics, self._consumer)
        is_split = service.settings.split
        self.share = (
            GroupShare(self._connection, self.feeds) if is_split else WholeShare(self.feeds)
        )
        self._review_at = self._adopt_at = 0.0
        self.shared_at = monotonic()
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
            polled_at = monotonic()
            self.share.poll()
            self.shared_at = polled_at
            # One at a time, so that a process hears that it lost a shard before it claims it.
            missing = (self.share.partitions or set()) - self.feeds.held.keys()
            if missing and self._adopt(min(missing)):
                continue
            messages = take(self._consumer, BATCH, POLL_SECONDS)
            runs = list(runs_of(messages, self.feeds.held, self._refuse))
            self._review()
            self._learn(runs)
            self._heed_errors(runs)
            if 0 < len(messages) < BATCH // 2:
                stopping.wait(GATHER_SECONDS)

    def close(self) -> None:
        self.share.close()
        self._consumer.close()

    def _adopt(self, partition: int) -> bool:
        if monotonic() < self._adopt_at:
            return False
        try:
            self.feeds.review()
            self.feeds.adopt(partition)
        except (KafkaUnavailable, KafkaException, FencedError) as error:
            log.warning("cannot take a partition", extra={"partition": partition, "reason": error})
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

    def _refuse(self, message: Message, error: BadMessage) -> None:
        self._service.metrics.rejected(error.code)
        self._service.rejects.report(message, error.problem)

    def _learn(self, runs: list[Run]) -> None:
        for feed, records, sources, end, is_at_end, _ in runs:
            if not (feed and self.feeds.is_fed(feed)):
                continue
            if feed.shard.voting:
                self._service.sampler.clicked(records, sources)
            self._store(feed, records, max(end, feed.position.offset))
            asked = TopicPartition(self._topic, feed.partition)
            _, log_end = self._consumer.get_watermark_offsets(asked, cached=True)
            stamp = sources[-1].timestamp()[1] / 1000 if sources else None
            feed.lag, feed.newest = max(log_end - feed.position.offset, 0), stamp or feed.newest
            self._service.metrics.learned(feed.name, feed.lag, stamp)
            self.feeds.advanced(feed, is_at_end)

    def _store(self, feed: Feed, records: list[Record], offset: int) -> None:
        model, position = self._service.model, feed.position._replace(offset=offset)
        with model.store.writing:
            try:
                if records:
                    model.trainer.learn(feed.name, records, position)
                feed.shard.position = position
            except BaseException:
                model.store.detach(feed.name)  # Half a batch must never reach a snapshot.
                raise

    def _heed_errors(self, runs: list[Run]) -> None:
        for feed, error in ((run.feed, error) for run in runs for error in run.errors):
            log.warning("cannot read a topic", extra={"topic": self._topic, "reason": error.str()})
            self._review_at = 0.0
            if feed and error.code() in GAPS:
                self._review()  # A replaced log would be the better explanation.
                if self.feeds.is_fed(feed):
                    self.feeds.halt(feed, f"offset {feed.position.offset} is no longer in the log")
