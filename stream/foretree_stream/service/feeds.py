"""Ties each shard to its partition, and halts it where the two no longer match.

A halted shard keeps its position and learns no clicks. Its partition is still read, for the
erasures in it.
"""

import logging
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, NamedTuple

from foretree.store.shard import Position, Shard
from foretree_stream.halts import Halt, Halts
from foretree_stream.log import Reader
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
    """One stretch of reading a partition. A seek starts a new one."""

    name: str
    partition: int
    shard: Shard
    identity: str
    replay_end: int
    """Where the partition ended when the reading began."""
    problem: str | None = None
    skips_replay: bool = False
    """Halted, and told to resume at `replay_end` once it has the erasures before it."""
    lag: int = 0
    newest: float | None = None

    @property
    def position(self) -> Position:
        assert self.shard.position
        return self.shard.position

    def state(self) -> ShardState:
        phase: Phase = "halted" if self.problem else "live" if self.shard.active else "replaying"
        return ShardState(phase, self.position.offset, self.lag, self.newest, self.problem)


class Feeds:
    """Only the learner changes them. Methods that ask the log may raise `LogUnavailable`."""

    def __init__(self, reader: Reader, checkpointer: Checkpointer, metrics: Metrics) -> None:
        self._reader, self._checkpointer, self._metrics = reader, checkpointer, metrics
        self._store, self._halts = checkpointer.store, Halts(checkpointer.state.path)
        self.layout = reader.layout()
        self.held: dict[int, Feed] = {}

    def states(self) -> dict[str, ShardState]:
        tied = {feed.name: feed.state() for feed in list(self.held.values())}
        return {name: tied.get(name, ShardState("untied")) for name in self._store.shards}

    def adopt(self, partition: int) -> None:
        oldest, end = self._reader.bounds(partition)
        name, start = self.layout.shards[partition], Position(oldest, self.layout.identity)
        shard = self._store.shards.get(name) or self._checkpointer.load(name, start)
        shard.position = shard.position or start
        if oldest and shard.position is start:
            place = self._place(partition, oldest)
            log.warning("the log's first records have expired", extra=place)
        if partition == 0:
            for untied in self._beyond_log(self._checkpointer.state.shard_names()):
                if untied not in self._store.shards:
                    self._checkpointer.load(untied)
        self._follow(Feed(name, partition, shard, self.layout.identity, end), oldest)

    def release(self, partitions: Collection[int], save: bool) -> None:
        """Give up partitions, with the untied shards if partition 0 is among them."""
        names = [name for n, name in enumerate(self.layout.shards) if n in partitions]
        names += self._beyond_log(self._store.shards) if 0 in partitions else []
        for partition in partitions:
            self.held.pop(partition, None)
            self._reader.unfollow(partition)
        if save:
            self._checkpointer.try_to_save(names)
        self._checkpointer.drop(names)

    def untied_of(self, feed: Feed) -> list[str]:
        """Partition 0 also stands for the untied shards: its forgets are what erases from them."""
        return self._beyond_log(self._store.shards) if feed.partition == 0 else []

    def shards_of(self, feed: Feed) -> list[str]:
        return [*self.untied_of(feed), feed.name]

    def advanced(self, feed: Feed, offset: int, is_at_end: bool = False) -> None:
        """Take note of a batch. A shard answers once it has read all that the log held at first."""
        if not (is_at_end or offset >= feed.replay_end):
            return
        if feed.skips_replay:
            self._move(feed, feed.replay_end)
            self._learn_on(Feed(feed.name, feed.partition, feed.shard, feed.identity, 0))
        elif not feed.shard.active:
            for name in self.shards_of(feed):
                self._store.set_active(name, True)
            log.info("caught up", extra=self._place(feed.partition, offset))

    def review(self) -> None:
        """Halt the shards of a log that was replaced, and resume those that an operator said to."""
        self.layout = self._reader.layout()
        for feed in list(self.held.values()):
            note = self._note(feed) if feed.problem and not feed.skips_replay else None
            if feed.partition >= len(self.layout.shards):  # The topic was made again, smaller.
                self._reader.unfollow(self.held.pop(feed.partition).partition)
            elif feed.identity != self.layout.identity or (note and note.resume_at):
                self.adopt(feed.partition)

    def halt_at_gap(self, feed: Feed) -> None:
        if feed.problem:
            self._reader.follow(feed.partition)
        else:
            self._halt(feed, f"offset {feed.position.offset} is no longer in the log")

    def _follow(self, feed: Feed, oldest: int) -> None:
        note, end = self._note(feed), feed.replay_end
        # In its own log a shard never goes back, which would count records twice.
        is_own_log = feed.position.log == feed.identity
        if note and note.resume_at == "oldest":
            self._move(feed, min(max(oldest, feed.position.offset if is_own_log else 0), end))
            note, is_own_log = None, True
        offset = feed.position.offset
        if note:  # A log that was cut short may have grown back since.
            feed.skips_replay = note.resume_at == "newest"
            self._halt(feed, note.reason)
        elif not is_own_log:
            self._halt(feed, _other_log(feed.position.log, feed.identity))
        elif offset < oldest:
            self._halt(feed, f"offsets {offset} to {oldest - 1} expired unread", oldest - offset)
        elif offset > end:
            self._halt(feed, f"the log ends at offset {end}, and the shard had read up to {offset}")
        else:
            self._learn_on(feed)

    def _learn_on(self, feed: Feed) -> None:
        # Only now is this known to be the right log, and not a wrong address.
        for name in self.untied_of(feed):
            self._store.shards[name].position = None
        self.held[feed.partition], offset = feed, feed.position.offset
        feed.lag = max(feed.replay_end - offset, 0)
        self._halts.clear(feed.name)
        self._reader.follow(feed.partition, offset)
        self._metrics.learned(feed.name, feed.lag)
        self.advanced(feed, offset)

    def _halt(self, feed: Feed, reason: str, missed: int = 0) -> None:
        self.held[feed.partition] = feed
        feed.problem = f"{reason}. Run `foretree resume --state {self._checkpointer.state.path}`"
        self._reader.follow(feed.partition)
        self._metrics.log_gap(feed.name, missed)
        if not feed.skips_replay:
            place = self._place(feed.partition, feed.position.offset)
            log.error("stopped learning a shard", extra=place | {"reason": feed.problem})
            with suppress(OSError):
                self._halts.write(feed.name, Halt(feed.identity, reason))

    def _move(self, feed: Feed, offset: int) -> None:
        with self._store.writing:
            feed.shard.position = Position(offset, feed.identity)
        self._checkpointer.try_to_save(self.shards_of(feed))
        log.info("resumed a shard", extra=self._place(feed.partition, offset))

    def _note(self, feed: Feed) -> Halt | None:
        note = self._halts.read(feed.name)
        return note if note and note.log == feed.identity else None

    def _beyond_log(self, names: Iterable[str]) -> list[str]:
        """What `train` or another log left, and the shards of partitions that are gone."""
        return sorted(set(names) - set(self.layout.shards))

    def _place(self, partition: int, offset: int) -> dict[str, object]:
        return {"topic": self._reader.topic, "partition": partition, "offset": offset}


def _other_log(expected: str, found: str) -> str:
    is_same_cluster = expected.partition("/")[0] == found.partition("/")[0]
    what = "the log was made again, or is another" if is_same_cluster else "this is another cluster"
    return f"{what}: the shard is of the log {expected}, not {found}"
