"""The trainer consumer: each partition's records go into its shard, with their offset."""

import logging
from functools import partial
from threading import Event
from time import monotonic

from foretree import Model
from foretree.errors import FencedError
from foretree.records import Record
from foretree_stream.log import LogUnavailable, Reader, Run
from foretree_stream.log.interface import RUN_LENGTH, Writer
from foretree_stream.log.kafka.membership import Membership
from foretree_stream.protocol.wire import BadMessage
from foretree_stream.service.decoding import records_of
from foretree_stream.service.erasures import Tombstones, erased_visitors, erasures_to_pass_on
from foretree_stream.service.feeds import Feed, Feeds
from foretree_stream.service.rejects import Rejects
from foretree_stream.telemetry.experiment import Experiment
from foretree_stream.telemetry.metrics import Metrics
from foretree_stream.telemetry.sampler import Sampler

POLL_SECONDS = 0.1
GATHER_SECONDS = 0.02
"""A rest after a small batch. Each batch has a fixed cost, and takes turns away from answers."""
REVIEW_SECONDS = 1.0
TRUST_SECONDS = 0.1
"""How long after a review records are believed. A topic takes longer to delete, make and fill."""

log = logging.getLogger(__name__)


class Learner:
    def __init__(
        self,
        model: Model,
        reader: Reader,
        writer: Writer,
        feeds: Feeds,
        metrics: Metrics,
        sampler: Sampler,
        experiment: Experiment,
        rejects: Rejects,
        membership: Membership | None,
    ) -> None:
        self._model, self._reader, self.feeds, self._membership = model, reader, feeds, membership
        self._metrics, self._sampler, self._rejects = metrics, sampler, rejects
        self._writer, self._experiment = writer, experiment
        self._review_at = self._adopt_at = 0.0
        self.assigned_at = monotonic()
        """When it last knew which partitions are its own."""

    @property
    def partitions(self) -> set[int] | None:
        """Those that it is to learn: all of them, or with `--split` what its group assigns."""
        every = set(range(len(self.feeds.layout.shards)))
        return self._membership.partitions if self._membership else every

    def has_shards(self) -> bool:
        return self.partitions == set(self.feeds.held)

    def unready(self) -> list[str]:
        if (wanted := self.partitions) is None:
            return ["joining the group of trainers"]
        held = dict(self.feeds.held)
        loading = [f"loading the shard of partition {n}" for n in sorted(wanted - held.keys())]
        replaying = [feed for feed in held.values() if not feed.shard.active]
        return loading + [f"shard {f.name} has {f.lag:,} records to replay" for f in replaying]

    def run(self, stopping: Event, has_catalogue: Event) -> None:
        """Shards load at once. Records wait for the catalogue, which has the prices of orders."""
        while not stopping.is_set():
            polled_at = monotonic()
            if self._membership:
                self._membership.poll()
            self.assigned_at = polled_at
            # One at a time, so that a process hears that it lost a shard before it claims it.
            missing = (self.partitions or set()) - self.feeds.held.keys()
            if missing and self._adopt(min(missing)):
                continue
            if not has_catalogue.wait(POLL_SECONDS):
                continue
            runs, feeds = self._reader.read(POLL_SECONDS), dict(self.feeds.held)
            # A replaced log must be noticed before its records are believed, and it would also be
            # the better explanation of a gap.
            early = REVIEW_SECONDS - TRUST_SECONDS if any(run.values for run in runs) else 0
            if monotonic() + early >= self._review_at or any(run.is_gap for run in runs):
                self._review()
            for run in runs:
                feed = feeds.get(run.partition)
                if feed and feed is self.feeds.held.get(run.partition):
                    self._apply(feed, run, stopping)
            if 0 < sum(len(run.values) for run in runs) < RUN_LENGTH // 4:
                stopping.wait(GATHER_SECONDS)

    def _adopt(self, partition: int) -> bool:
        if monotonic() < self._adopt_at:
            return False
        try:
            self.feeds.review()
            if partition >= len(self.feeds.layout.shards):
                raise LogUnavailable("the topic has no such partition")
            self.feeds.adopt(partition)
        except (LogUnavailable, FencedError) as error:
            log.warning("cannot take a partition", extra={"partition": partition, "reason": error})
            self._adopt_at = monotonic() + REVIEW_SECONDS
        return partition in self.feeds.held

    def _review(self) -> None:
        try:
            self.feeds.review()
            self._review_at = monotonic() + REVIEW_SECONDS
        except (LogUnavailable, FencedError) as error:
            if self._review_at:
                fields = {"topic": self._reader.topic, "reason": error}
                log.warning("cannot see the topic", extra=fields)
            self._review_at = 0.0

    def _apply(self, feed: Feed, run: Run, stopping: Event) -> None:
        records, times = records_of(run, partial(self._refuse, run.partition))
        due = _new_erasures(feed, records) if feed.problem else records
        if not self._pass_on_erasures(feed, due, stopping):
            return
        self._experiment.acted(records, times)
        if feed.problem:
            for name in self.feeds.shards_of(feed):
                self._learn(name, due)
        else:
            if feed.shard.active:
                self._sampler.clicked(records, times)
            self._learn(feed.name, records, max(run.next_offset, feed.position.offset))
            newest = times[-1] if times else None
            feed.lag, feed.newest = max(run.end - feed.position.offset, 0), newest or feed.newest
            self._metrics.learned(feed.name, feed.lag, newest)
        for visitor, place in erased_visitors([feed.shard], records):
            self._experiment.forget(visitor, times[place])
        if run.is_gap:
            self.feeds.halt_at_gap(feed)
        else:
            self.feeds.advanced(feed, run.next_offset, run.is_at_end)

    def _pass_on_erasures(self, feed: Feed, records: list[Record], stopping: Event) -> bool:
        """Tell the other partitions whom to erase, or return False if the service stops first.

        This comes before learning the records, which drops the links that a second try would need.
        """
        if len(self.feeds.layout.shards) == 1:
            return True
        store = self._model.store
        with store.writing:
            # Untied shards get the tombstones of every shard that is loaded beside them, so
            # their links may be gone by the time that their own partition brings the erasure.
            own_untied = [store.shards[name] for name in self.feeds.untied_of(feed)]
            erasures = erasures_to_pass_on(records, [feed.shard, *store.untied()], own_untied)
        while erasures:
            try:
                self._writer.append(erasures).result()
                break
            except LogUnavailable as error:
                log.warning("cannot pass an erasure on", extra={"reason": error})
                if stopping.wait(REVIEW_SECONDS):
                    return False
        return True

    def _learn(self, name: str, records: list[Record], offset: int | None = None) -> None:
        store = self._model.store
        with store.writing:
            position = store.shards[name].position
            if position and offset is not None:
                position = position._replace(offset=offset)
            try:
                if records:
                    self._model.trainer.learn(name, records, position)
                    self._metrics.changed(name)
                store.shards[name].position = position
            except BaseException:
                store.detach(name)  # Half a batch must never reach a snapshot.
                raise

    def _refuse(self, partition: int, offset: int, error: BadMessage) -> None:
        self._metrics.rejected(error.code)
        self._rejects.report(self._reader.topic, partition, offset, error)


def _new_erasures(feed: Feed, records: list[Record]) -> list[Record]:
    """A forget that was applied before is left out: its visitor may have come back since."""
    if not (forgets := [record for record in records if not record.items]):
        return []
    applied = Tombstones(feed.shard)
    return [record for record in forgets if not applied.cover(record)]
