"""Sessions acted out as visitors, who ask the service before each click that they teach it."""

import secrets
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from foretree.records import Item, Record
from foretree_stream.client import Answer
from foretree_stream.client.futures import FutureClient
from foretree_stream.protocol.wire import Request

K = 5
RECENT_TRIALS = 2_000


class Trial(NamedTuple):
    """A prediction, and the click that followed it."""

    trail: list[Item]
    answer: Answer
    clicked: Item
    hit: bool
    popular_hit: bool
    """Whether the click was among the most frequent items so far."""


@dataclass
class Results:
    sessions: int = 0
    clicks: int = 0
    trials: int = 0
    hits: int = 0
    popular_hits: int = 0
    recent: deque[Trial] = field(default_factory=lambda: deque(maxlen=RECENT_TRIALS))
    round_trips: deque[float] = field(default_factory=lambda: deque(maxlen=RECENT_TRIALS))
    began: float = field(default_factory=time.monotonic)

    def note(self, trial: Trial) -> None:
        self.trials += 1
        self.hits += trial.hit
        self.popular_hits += trial.popular_hit
        self.recent.append(trial)


@dataclass
class Visit:
    record: Record
    clicks: int = 0


class Crowd:
    def __init__(
        self,
        sessions: Iterable[Record],
        client: FutureClient,
        teach: Callable[[list[Record]], None],
    ) -> None:
        self.results = Results()
        self._sessions, self._client, self._teach = iter(sessions), client, teach
        self._visits: list[Visit] = []
        self._frequency: Counter[Item] = Counter()
        self._popular: list[Item] = []

    def step(self, size: int, unasked: int = 0) -> bool:
        """Let up to `size` visitors click once. False means that nobody is left.

        With each visitor who arrives, `unasked` more sessions are taught whole.
        """
        self._ask()
        records = self._admit(size, unasked)
        for visit in self._visits:
            records.append(replace(visit.record, items=[visit.record.items[visit.clicks]]))
            visit.clicks += 1
        self._visits = [visit for visit in self._visits if visit.clicks < len(visit.record.items)]
        self._teach(records)
        self._count([item for record in records for item in record.items])
        return bool(records)

    def _ask(self) -> None:
        if not self._visits:
            return
        trails = [visit.record.items[: visit.clicks] for visit in self._visits]
        requests = [
            Request(
                items=trail[-1:], k=K, session=visit.record.session, visitor=visit.record.visitor
            )
            for visit, trail in zip(self._visits, trails)
        ]
        # The first goes alone, so that its time is that of one request.
        start = time.perf_counter()
        answers = self._client.ask_all(requests[:1])
        self.results.round_trips.append(time.perf_counter() - start)
        answers += self._client.ask_all(requests[1:])
        for visit, trail, answer in zip(self._visits, trails, answers):
            clicked = visit.record.items[visit.clicks]
            hit = any(prediction.item == clicked for prediction in answer)
            self.results.note(Trial(trail, answer, clicked, hit, clicked in self._popular))

    def _admit(self, size: int, unasked: int) -> list[Record]:
        """Add visitors up to `size`, and return the sessions that are taught whole."""
        whole = []
        while len(self._visits) < size and (record := next(self._sessions, None)):
            name = secrets.token_hex(8)
            visitor = record.visitor or name
            self._visits.append(Visit(Record(record.items, session=name, visitor=visitor)))
            passing = [other for _, other in zip(range(unasked), self._sessions)]
            whole += passing
            self.results.sessions += 1 + len(passing)
        return whole

    def _count(self, items: list[Item]) -> None:
        self.results.clicks += len(items)
        self._frequency.update(items)
        # Only an item that was just clicked can have joined the most frequent.
        candidates = dict.fromkeys([*self._popular, *items])
        self._popular = sorted(candidates, key=self._frequency.__getitem__, reverse=True)[:K]
