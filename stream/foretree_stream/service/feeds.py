"""Ties each shard to its partition, and halts it where the two no longer match."""

import logging
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from confluent_kafka import Consumer, TopicPartition

from foretree.store.shard import Position, Shard
from foretree_stream.halts import Halt, Halts
from foretree_stream.log.kafka.connection import TIMEOUT_SECONDS, Connection
from foretree_stream.log.kafka.topics import bounds, describe
from foretree_stream.service.checkpointer import Checkpointer
from foretree_stream.telemetry.metrics import Metrics

log = logging.getLogger(__name__)
Phase = Literal["replaying", "live", "halted", "untied"]


class ShardState(NamedTuple):
    phase: Phase
    offset: int | None = None
    lag: int = 0
    newest: float | None = None
    """The timestamp of the last record read, in epoch seconds."""
    problem: str | None = None


@dataclass
class Feed:
    name: str
    partition: int
    shard: Shard
    replay_end: int
    lag: int = 0
    newest: float | None = None
    problem: str | None = None

    @property
    def position(self) -> Position:
        assert self.shard.position
        return self.shard.position

    def state(self) -> ShardState:
        phase: Phase = "halted" if self.problem else "live" if self.shard.voting else "replaying"
        return ShardState(phase, self.position.offset, self.lag, self.newest, self.problem)


def shard_name(partition: int) -> str:
    return f"p{partition}"


class Feeds:
    """Only the learner changes them. Methods that ask Kafka may raise its errors."""

    def __init__(
        self,
        connection: Connection,
        checkpointer: Checkpointer,
        metrics: Metrics,
        consumer: Consumer,
    ) -> None:
        self._connection, self._topic = connection, connection.topics.sessions
        self._store, self._checkpointer, self._metrics = checkpointer.store, checkpointer, metrics
        self._cluster, self._halts = connection.check(), Halts(checkpointer.state.path)
        self.log = describe(connection, self._topic, self._cluster)
        self.held: dict[int, Feed] = {}
        # A question put through the busy consumer would wait behind its fetches.
        self._consumer, self._surveyor = consumer, connection.consumer()

    def states(self) -> dict[str, ShardState]:
        tied = {feed.name: feed.state() for feed in list(self.held.values())}
        return {name: tied.get(name, ShardState("untied")) for name in self._store.shards}

    def adopt(self, partition: int) -> None:
        oldest, end = self._bounds(partition)
        name, start = shard_name(partition), Position(oldest, self.log.identity)
        shard = self._store.shards.get(name) or self._checkpointer.load(name, start)
        shard.position = shard.position or start
        if oldest and shard.position is start:
            log.warning(
                "the log's first records have expired", extra=self._place(partition, oldest)
            )
        if partition == 0:
            self._load_untied()
        self._follow(Feed(name, partition, shard, end), oldest, end)

    def release(self, partitions: Collection[int], save: bool) -> None:
        """Give up partitions, with the untied shards if partition 0 is among them."""
        feeds = [self.held.pop(partition) for partition in partitions if partition in self.held]
        names = [*map(shard_name, partitions), *(self._untied() if 0 in partitions else [])]
        for feed in feeds:
            self._unassign(feed)
        if save:
            self._checkpointer.try_to_save(names)
        self._checkpointer.drop(names)

    def advanced(self, feed: Feed, is_at_end: bool) -> None:
        """Take note of a batch. A shard votes once it has read all that the log held at first."""
        if not feed.shard.voting and (is_at_end or feed.position.offset >= feed.replay_end):
            self._let_vote(feed)
            log.info("caught up", extra=self._place(feed.partition, feed.position.offset))

    def is_fed(self, feed: Feed) -> bool:
        """False once it was given up or halted, even if its partition has come back since."""
        return self.held.get(feed.partition) is feed and not feed.problem

    def review(self) -> None:
        """Halt the shards of a log that was replaced, and resume those that an operator said to."""
        self._surveyor.poll(0)  # For the connection's detector.
        if (current := describe(self._connection, self._topic, self._cluster)) != self.log:
            self._consumer.list_topics(self._topic, TIMEOUT_SECONDS)  # Renews what it has cached.
            self.log = current
        for feed in list(self.held.values()):
            if feed.problem is None and feed.position.log != self.log.identity:
                self.halt(feed, self._replaced(feed))
            elif feed.problem and (note := self._halts.read(feed.name)) and note.resume_at:
                self._follow(replace(feed), *self._bounds(feed.partition))

    def halt(self, feed: Feed, reason: str, missed: int = 0) -> None:
        self._unassign(feed)
        feed.problem = f"{reason}. Run `foretree resume --state {self._checkpointer.state.path}`"
        place = self._place(feed.partition, feed.position.offset)
        log.error("stopped learning a shard", extra=place | {"reason": feed.problem})
        self._metrics.log_gap(feed.name, missed)
        with suppress(OSError):
            self._halts.write(feed.name, Halt(self.log.identity, reason))
        self._let_vote(feed)

    def _follow(self, feed: Feed, oldest: int, end: int) -> None:
        note = self._halts.read(feed.name)
        if note and note.log != self.log.identity:
            note = None
        if note and note.resume_at:
            self._move(feed, note.resume_at, oldest, end)
        self.held[feed.partition] = feed
        offset = feed.position.offset
        feed.problem, feed.replay_end, feed.lag = None, end, max(end - offset, 0)
        if feed.position.log != self.log.identity:
            self.halt(feed, self._replaced(feed))
        elif offset < oldest:
            self.halt(feed, f"offsets {offset} to {oldest - 1} expired unread", oldest - offset)
        elif offset > end:
            self.halt(feed, f"the log ends at offset {end}, and the shard had read up to {offset}")
        elif note and not note.resume_at:  # A log that was cut short may have grown back since.
            self.halt(feed, note.reason)
        else:
            # Only now is this known to be the right log, and not a wrong address.
            for name in self._untied() if feed.partition == 0 else ():
                self._store.shards[name].position = None
            self._halts.clear(feed.name)
            self._consumer.incremental_assign([TopicPartition(self._topic, feed.partition, offset)])
            self._metrics.learned(feed.name, feed.lag)
            self.advanced(feed, False)

    def _move(self, feed: Feed, resume_at: str, oldest: int, end: int) -> None:
        # In its own log a shard never goes back, which would count records twice.
        read = feed.position.offset if feed.position.log == self.log.identity else 0
        offset = end if resume_at == "newest" else min(max(oldest, read), end)
        with self._store.writing:
            feed.shard.position = Position(offset, self.log.identity)
        self._checkpointer.try_to_save([feed.name])
        log.info("resumed a shard", extra=self._place(feed.partition, offset))

    def _load_untied(self) -> None:
        for name in self._beyond_topic(self._checkpointer.state.shard_names()):
            if name not in self._store.shards:
                self._checkpointer.load(name)

    def _let_vote(self, feed: Feed) -> None:
        # The untied shards wait for partition 0, since its forgets are what erases from them.
        for name in [*(self._untied() if feed.partition == 0 else []), feed.name]:
            self._store.set_voting(name, True)

    def _untied(self) -> list[str]:
        return self._beyond_topic(self._store.shards)

    def _beyond_topic(self, names: Iterable[str]) -> list[str]:
        """What `train` wrote, and the shards of partitions that the topic no longer has."""
        return sorted(set(names) - set(map(shard_name, range(self.log.partitions))))

    def _replaced(self, feed: Feed) -> str:
        clusters = {each.partition("/")[0] for each in (feed.position.log, self.log.identity)}
        what = (
            "the topic was made again, or is another"
            if len(clusters) == 1
            else "this is another cluster"
        )
        return f"{what}: the shard is of the log {feed.position.log}, not {self.log.identity}"

    def _unassign(self, feed: Feed) -> None:
        assigned = self._consumer.assignment()
        self._consumer.incremental_unassign([p for p in assigned if p.partition == feed.partition])

    def _bounds(self, partition: int) -> tuple[int, int]:
        return bounds(self._surveyor, self._topic, partition)

    def _place(self, partition: int, offset: int) -> dict[str, object]:
        return {"topic": self._topic, "partition": partition, "offset": offset}
