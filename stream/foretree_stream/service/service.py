"""One process of the service: its parts, their threads, and the order of starting and stopping."""

import logging
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from contextlib import closing, nullcontext
from dataclasses import replace
from functools import partial
from threading import Event
from time import monotonic, perf_counter, time
from typing import Self

from foretree import Model
from foretree.answering.engine import Engine
from foretree.answering.requests import Answer, Request
from foretree.errors import ForetreeError, InputError
from foretree.records import Record
from foretree.snapshots.directory import StateDirectory
from foretree_stream.joins.local import LocalMonitor, delete_experiments
from foretree_stream.joins.results import Results
from foretree_stream.log import Log
from foretree_stream.log.kafka import Connection
from foretree_stream.log.kafka.log import KafkaLog
from foretree_stream.log.kafka.membership import Membership
from foretree_stream.log.kafka.responder import Responder
from foretree_stream.log.local import SHARD, LocalLog
from foretree_stream.protocol.wire import BadMessage
from foretree_stream.service.catalogue import CatalogueFollower, copy_catalogue
from foretree_stream.service.checkpointer import Checkpointer
from foretree_stream.service.feeds import Feeds, ShardState
from foretree_stream.service.learner import Learner
from foretree_stream.service.rejects import Rejects
from foretree_stream.service.split.peers import Peers
from foretree_stream.service.split.shards import SplitShards
from foretree_stream.service.standalone import Trimmer, refuse_kafka_state
from foretree_stream.service.supervisor import TICK_SECONDS, Supervisor
from foretree_stream.service.warmup import warm_up
from foretree_stream.settings import MODEL_DEFAULTS, STANDALONE_DEFAULTS, Settings
from foretree_stream.telemetry.experiment import Experiment
from foretree_stream.telemetry.metrics import Metrics
from foretree_stream.telemetry.sampler import Sampler, who_is

log = logging.getLogger(__name__)


class Service:
    """`start` returns once the log is open, and the shards load behind it.

    With no connection it runs standalone, on a log in its state directory.
    """

    log: Log

    def __init__(self, connection: Connection | None, settings: Settings) -> None:
        self.connection, self.settings = connection and connection.watched(), settings
        defaults = MODEL_DEFAULTS if connection else STANDALONE_DEFAULTS
        self.model = Model(shards=0, **{**defaults, **settings.model})
        if settings.split and not connection:
            raise InputError("--split shares the shards over Kafka, so not with --standalone")
        if settings.split and (scorer := self.model.options.scorer) != "blend":
            raise InputError(f"--split works only with the scorer blend, not with {scorer}")
        self.engine = self.model.engine
        self.metrics = Metrics(self.model, lambda: not self.unready(), lambda: not self.log.problem)
        self._results = Results(settings.control_share)
        self.metrics.registry.register(self._results)
        self.checkpointer = Checkpointer(
            self.model, StateDirectory(settings.state), self.metrics, settings.snapshot_interval
        )
        self.warm = Event()
        """Set once the kernels are compiled and the shards have caught up for the first time."""
        self._parts = Supervisor()
        self.stopping = self._parts.stopping
        self._compiled = Event()
        self._responder: Responder | None = None

    def start(self) -> Self:
        try:
            if self.connection:
                self._start_on_kafka(self.connection)
            else:
                self._start_standalone()
            for work in self._learn, self._follow_catalogue, self.checkpointer.run, self._respond:
                self._parts.spawn(work)
        except BaseException:
            self._parts.close()
            raise
        return self

    def stop(self) -> None:
        """Finish the work in hand and take a last snapshot. Raises what made the service fail."""
        self._parts.close()
        if self._parts.failures:
            raise self._parts.failures[0]

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def answer(
        self,
        requests: Sequence[Request],
        trusted: bool = True,
        onward: bool = False,
        source: str = "http",
        times: Sequence[float] = (),
    ) -> list[Answer]:
        """The engine's answers, counted under `source`. The requests date from `times`."""
        began, times = perf_counter(), times or [time()] * len(requests)
        answers = self._experiment.answer(self.engine, requests, trusted, onward, times)
        outcomes: list[str] = ["error" if answer.error else answer.source for answer in answers]
        incomplete = sum(answer.partial for answer in answers)
        self.metrics.answered(source, outcomes, perf_counter() - began, incomplete)
        for request, answer, asked_at in zip(requests, answers, times):
            if (who := who_is(request)) is not None and request.is_prediction():
                self.sampler.served(who, answer.query, answer.predictions, answer.source, asked_at)
        return answers

    def send(self, records: Iterable[Record]) -> Future[None]:
        """Every change to a running model goes through the log."""
        return self.log.append(records)

    def snapshot(self) -> int:
        """Save every shard now, and return the bytes written."""
        return self.checkpointer.save()

    def shards(self) -> dict[str, ShardState]:
        return self._learner.feeds.states()

    def faults(self) -> list[str]:
        return [str(failure) or repr(failure) for failure in self._parts.failures]

    def unready(self) -> list[str]:
        """Why the service is not ready. Empty if it is."""
        if self.stopping.is_set():
            return self.faults() or ["stopping"]
        if self._responder and not self._responder.has_joined:
            return self._unloaded() or ["joining the group of responders"]
        return self._unloaded() or ([] if self.warm.is_set() else ["starting"])

    def wait_until_ready(self, timeout: float = 600) -> Self:
        deadline = monotonic() + timeout
        while self.unready():
            if self.stopping.wait(TICK_SECONDS) or monotonic() > deadline:
                raise ForetreeError(f"the service is not ready: {'; '.join(self.unready())}")
        return self

    def _start_standalone(self) -> None:
        state = self._lock_state()
        refuse_kafka_state(state)
        self.log = local = self._parts.own(LocalLog(state.path))
        monitor = LocalMonitor(state.path, self._results, self.metrics.outcomes_dropped.inc)
        self.metrics.registry.register(monitor)
        self._copy_outcomes_to(monitor.send)
        self._parts.spawn(monitor.run, outlasts_later_ones=True)
        self._rejects = Rejects(lambda _: None)
        self.checkpointer.after_saving = Trimmer(local, state, self.model.store).trim
        self._follow_log()

    def _start_on_kafka(self, connection: Connection) -> None:
        settings, topics = self.settings, connection.topics
        # A site that sends beacons may hold visits out of prefetching, which is an experiment too.
        has_results = bool(settings.control_share or (settings.outcomes_share and settings.origin))
        optional = [topics.outcomes] * settings.copies_outcomes + [topics.experiments] * has_results
        kafka = KafkaLog(connection, settings.partitions, optional)
        self.log = self._parts.own(kafka)
        if LocalLog.exists(settings.state):
            self._take_over_local_log()
        self._lock_state()
        outcomes = kafka.outbox(connection.topics.outcomes, self.metrics.outcomes_dropped.inc)
        self._copy_outcomes_to(outcomes.send)
        if has_results:
            totals = self._parts.own(kafka.read_experiments())
            self._parts.spawn(lambda stopping: self._results.follow(totals, stopping))
        self._rejects = Rejects(kafka.outbox(connection.topics.rejected).send)
        self._follow_log()
        if settings.split:
            self._peers = peers = self._parts.own(Peers(connection, self.model, self._learner))
            self.engine = Engine(lambda: SplitShards(peers, settings.vote_deadline))
            # They outlast the responder, whose last batch still needs their replies.
            self._parts.spawn(peers.pauses.run, outlasts_later_ones=True)
            self._parts.spawn(peers.run, outlasts_later_ones=True)
        answer = partial(self.answer, source="kafka")
        self._responder = Responder(connection, settings.request_ttl, answer, self._refuse)
        self._parts.spawn(kafka.watch)

    def _copy_outcomes_to(self, send: Callable[[bytes, bytes], None]) -> None:
        settings, model = self.settings, self.model
        send = send if settings.copies_outcomes else lambda value, key: None
        self.sampler = Sampler(send, settings.outcomes_share, model.options.scorer)
        self._experiment = Experiment(send, settings.control_share, model.catalogue)

    def _lock_state(self) -> StateDirectory:
        state = self._parts.enter_context(self.checkpointer.state.lock(shared=self.settings.split))
        if "max_events" not in self.settings.model:
            self.checkpointer.refuse_to_trim()
        return state

    def _follow_log(self) -> None:
        updates = self._parts.own(self.log.read_catalogue())
        self._catalogue = CatalogueFollower(updates, self.model.catalogue)
        reader = self._parts.own(self.log.read_sessions())
        feeds, group = Feeds(reader, self.checkpointer, self.metrics), None
        if self.connection and self.settings.split:
            group = self._parts.own(Membership(self.connection, feeds.release))
        self._learner = Learner(
            self.model,
            reader,
            self.log,
            feeds,
            self.metrics,
            self.sampler,
            self._experiment,
            self._rejects,
            group,
        )
        self._parts.callback(self.checkpointer.try_to_save)

    def _take_over_local_log(self) -> None:
        """Move what a standalone service left in its log to the snapshots, and to Kafka.

        The log goes last, so a crash on the way only means doing this again.
        """
        log.info("moving a standalone state directory to Kafka")
        with Service(None, replace(self.settings, split=False)) as standalone:
            if problem := standalone.wait_until_ready(float("inf")).shards()[SHARD].problem:
                raise ForetreeError(f"the standalone shard is halted: {problem}")
            standalone.snapshot()
            copy_catalogue(standalone.log.read_catalogue(), self.log)
        delete_experiments(self.settings.state)  # No erasure would reach its visitors any more.
        LocalLog.delete(self.settings.state)

    def _refuse(self, topic: str, partition: int, offset: int, error: BadMessage) -> None:
        self._rejects.report(topic, partition, offset, error)
        self.metrics.answered("kafka", ["error"], 0)

    def _learn(self, stopping: Event) -> None:
        # A split process must take no shard until it can answer the others' questions about it.
        needs = (self._compiled, self._catalogue.loaded) if self.settings.split else ()
        if self._parts.wait_until(lambda: all(need.is_set() for need in needs)):
            self.checkpointer.restore_weights()
            self._learner.run(stopping, self._catalogue.loaded)

    def _follow_catalogue(self, stopping: Event) -> None:
        # Shards that load first get their saved item ids back, and need no translating.
        if self._parts.wait_until(lambda: self.settings.split or self._learner.has_shards()):
            self.checkpointer.state.restore_catalogue(self.model.catalogue)
            self.checkpointer.catalogue_shard = self._learner.feeds.layout.shards[0]
            self._catalogue.run(stopping)

    def _respond(self, stopping: Event) -> None:
        """Join the responders only when caught up: until then, other processes answer better."""
        with closing(self._responder) if self._responder else nullcontext():
            warm_up(self.model, self.settings.split)
            self._compiled.set()
            if not self._parts.wait_until(lambda: not self._unloaded()):
                return
            self.warm.set()
            if self._responder:
                self._responder.run(stopping)

    def _unloaded(self) -> list[str]:
        if not self._compiled.is_set():
            return ["loading kernels, which the first start has to compile"]
        catalogue = [] if self._catalogue.loaded.is_set() else ["reading the catalogue"]
        return self._learner.unready() + catalogue
