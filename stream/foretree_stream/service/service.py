"""One process of the service: its parts, their threads, and the order of starting and stopping."""

import logging
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing
from threading import Event, Thread
from time import monotonic, perf_counter
from typing import Self

from foretree import Model
from foretree.answering.engine import Engine
from foretree.answering.requests import Answer
from foretree.errors import ForetreeError, InputError
from foretree.records import Record
from foretree.snapshots.directory import StateDirectory
from foretree_stream.catalogue import Catalogue
from foretree_stream.log.kafka import Connection, KafkaUnavailable, Sender
from foretree_stream.protocol.wire import Request
from foretree_stream.service.checkpointer import Checkpointer
from foretree_stream.service.feeds import ShardState
from foretree_stream.service.learner import Learner
from foretree_stream.service.rejects import Rejects
from foretree_stream.service.responder import Responder
from foretree_stream.service.split.shards import SplitShards
from foretree_stream.service.split.voter import Voter
from foretree_stream.service.topics import prepare_topics
from foretree_stream.service.warmup import warm_up
from foretree_stream.settings import MODEL_DEFAULTS, Settings
from foretree_stream.telemetry.metrics import Metrics
from foretree_stream.telemetry.sampler import Sampler

TICK_SECONDS = 0.02
WATCH_SECONDS = 0.5

log = logging.getLogger(__name__)


class Stranded(KafkaUnavailable):
    """It takes a new service to reach Kafka again."""


class Service:
    """`start` returns once the topics are there, and the shards load behind it."""

    def __init__(self, connection: Connection, settings: Settings) -> None:
        self.connection, self.settings = connection.watched(), settings
        self.model = Model(shards=0, **{**MODEL_DEFAULTS, **settings.model})
        if settings.split and (scorer := self.model.options.scorer) != "blend":
            raise InputError(f"--split works only with the scorer blend, not with {scorer}")
        self.engine = self.model.engine
        self.metrics = Metrics(self.model, lambda: not self.unready())
        self.checkpointer = Checkpointer(self.model, StateDirectory(settings.state), self.metrics)
        self.warm = Event()
        """Set once the kernels are compiled and the shards have caught up for the first time."""
        self.stopping = Event()
        self._compiled = Event()
        self._voter: Voter | None = None
        self._failures: list[Exception] = []
        self._parts = ExitStack()

    def start(self) -> Self:
        with ExitStack() as parts:
            prepare_topics(self.connection, self.settings)
            parts.enter_context(self.checkpointer.state.lock(shared=self.settings.split))
            if "max_events" not in self.settings.model:
                self.checkpointer.refuse_to_trim()
            self._connect(parts)
            parts.callback(self.checkpointer.try_to_save)
            if self._voter:
                # They outlast the responder, whose last batch still needs the votes.
                self._spawn(parts, self._voter.pauses.run, Event())
                self._spawn(parts, self._voter.run, Event())
            self._spawn(parts, self._learn)
            self._spawn(parts, self._catalogue.run)
            self._spawn(parts, self._keep)
            self._spawn(parts, self._respond)
            self._spawn(parts, self._watch)
            self._parts = parts.pop_all()
        return self

    def stop(self) -> None:
        """Finish the work in hand and take a last snapshot. Raises what made the service fail."""
        self._parts.close()
        if self._failures:
            raise self._failures[0]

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
        began = perf_counter()
        answers = self.engine.answer(requests, trusted, onward)
        outcomes: list[str] = [answer.source for answer in answers]
        partial = sum(answer.partial for answer in answers)
        self.metrics.answered(source, outcomes, perf_counter() - began, partial)
        for request, answer, time in zip(requests, answers, times):
            if (who := request.session if request.visitor is None else request.visitor) is not None:
                self.sampler.served(who, answer.query, answer.predictions, answer.source, time)
        return answers

    def send(self, records: Iterable[Record]) -> Future[None]:
        """Every change to a running model goes through the topic."""
        return self._sender.send(records)

    def snapshot(self) -> int:
        """Save every shard now, and return the bytes written."""
        return self.checkpointer.save()

    def shards(self) -> dict[str, ShardState]:
        return self._learner.feeds.states()

    def faults(self) -> list[str]:
        return [str(failure) or repr(failure) for failure in self._failures]

    def unready(self) -> list[str]:
        """Why the service is not ready. Empty if it is."""
        if self.stopping.is_set():
            return self.faults() or ["stopping"]
        joining = [] if self._responder.has_joined else ["joining the group of responders"]
        return self._unloaded() or joining

    def wait_until_ready(self, timeout: float = 600) -> Self:
        deadline = monotonic() + timeout
        while self.unready():
            if self.stopping.wait(TICK_SECONDS) or monotonic() > deadline:
                raise ForetreeError(f"the service is not ready: {'; '.join(self.unready())}")
        return self

    def _connect(self, parts: ExitStack) -> None:
        share, scorer = self.settings.outcomes_share, self.model.options.scorer
        sampler = Sampler(self.connection, share, scorer, self.metrics.registry)
        self.sampler = parts.enter_context(closing(sampler))
        self.rejects = parts.enter_context(closing(Rejects(self.connection)))
        self._sender = parts.enter_context(closing(Sender(self.connection)))
        self._catalogue = Catalogue(self.connection, self.model)
        self._learner = parts.enter_context(closing(Learner(self)))
        if self.settings.split:
            voter = Voter(self.connection, self.model, self._learner)
            self._voter = parts.enter_context(closing(voter))
            self.engine = Engine(lambda: SplitShards(voter, self.settings.vote_deadline))
        self._responder = Responder(self)

    def _spawn(
        self, parts: ExitStack, work: Callable[[Event], None], stopping: Event | None = None
    ) -> None:
        """Run `work` until the service stops. If it fails, the whole service does."""
        stopping = stopping or self.stopping

        def run() -> None:
            try:
                work(stopping)
            except Exception as error:
                self._failures.append(error)
                self.stopping.set()

        thread = Thread(target=run, name=f"foretree-{work.__name__.strip('_')}", daemon=True)
        thread.start()
        parts.callback(thread.join)
        parts.callback(stopping.set)

    def _learn(self, stopping: Event) -> None:
        # A replica loads its shards meanwhile. A split process must not take any that cannot vote.
        while self.settings.split and not self._compiled.wait(TICK_SECONDS):
            if stopping.is_set():
                return
        self.checkpointer.restore_weights()
        self._learner.run(stopping)

    def _keep(self, stopping: Event) -> None:
        self.checkpointer.run(stopping, self.settings.snapshot_interval)

    def _respond(self, stopping: Event) -> None:
        """Join the responders only when caught up: until then, other processes answer better."""
        with closing(self._responder):
            warm_up(self.model, self.settings.split)
            self._compiled.set()
            while self._unloaded():
                if stopping.wait(TICK_SECONDS):
                    return
            self.warm.set()
            self._responder.run(stopping)

    def _watch(self, stopping: Event) -> None:
        while not self.connection.is_stranded():
            self.sampler.poll()
            self.rejects.poll()
            if stopping.wait(WATCH_SECONDS):
                return
        log.warning("a Kafka client is stranded")
        # HTTP goes on for as long as Kafka is away, which a new service could not start without.
        while not stopping.wait(WATCH_SECONDS):
            try:
                self.connection.check()
            except KafkaUnavailable:
                continue
            raise Stranded("Kafka is back, and a client that it left with no broker cannot see it")

    def _unloaded(self) -> list[str]:
        if not self._compiled.is_set():
            return ["loading kernels, which the first start has to compile"]
        catalogue = [] if self._catalogue.loaded.is_set() else ["reading the catalogue"]
        return self._learner.unready() + catalogue
