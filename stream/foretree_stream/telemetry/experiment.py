"""The service's side of an experiment: each visitor's group, and the copies that are counted."""

from collections.abc import Callable, Iterator, Sequence
from itertools import repeat
from math import floor
from time import time as now

from msgspec.structs import replace

from foretree.answering.engine import Engine
from foretree.answering.requests import Answer, Request
from foretree.answering.trails import with_trails
from foretree.catalogue.catalogue import Catalogue
from foretree.records import Item, Record, fingerprint
from foretree_stream.protocol import outcomes
from foretree_stream.protocol.outcomes import (
    CONTROL,
    MODEL,
    OFFER_SECONDS,
    VISIT_SECONDS,
    Acted,
    Forgotten,
    Outcome,
    Shelved,
    participant_hash,
)
from foretree_stream.telemetry.sampler import who_is

MAX_OFFERED = 50
"""How many of a shelf's items count as offered."""
MAX_VIEWED = 100
"""How many of the last items of a record are counted, unless they are an order."""
SHORT_HASH = 2**32 - 1


class Experiment:
    """`send` takes a value and a key, and must neither wait nor raise."""

    def __init__(
        self, send: Callable[[bytes, bytes], None], control_share: float, catalogue: Catalogue
    ) -> None:
        self.name = outcomes.experiment_name(control_share)
        self._publish, self._catalogue = send, catalogue
        self._seed, self._limit = fingerprint(f"experiment {self.name}"), int(control_share * 2**64)

    def is_control(self, who: Item | None) -> bool:
        return who is not None and fingerprint(who, self._seed) < self._limit

    def answer(
        self,
        engine: Engine,
        requests: Sequence[Request],
        trusted: bool,
        onward: bool,
        times: Sequence[float],
    ) -> list[Answer]:
        """The engine's answers, with `trending` in place of the control group's shelves.

        The `visitor` of a shelf that is not `trusted` gives its group, and no history.
        """
        shelves = [place for place, request in enumerate(requests) if request.is_shelf()]
        if not shelves:
            return engine.answer(requests, trusted, onward)
        asked = list(requests)
        if not trusted:
            for place in shelves:
                asked[place] = replace(requests[place], visitor=None)
        if control := {place for place in shelves if self.is_control(who_is(requests[place]))}:
            joined: Sequence[Request] = [asked[place] for place in control]
            if trusted:  # The trail is joined first, so that the filters keep their meaning.
                joined = with_trails(engine.shards(), joined)
            for place, request in zip(control, joined):
                asked[place] = replace(request, shelf="trending")
        answers = engine.answer(asked, trusted, onward)
        for place in shelves if self._limit else ():
            answers[place].group = CONTROL if place in control else MODEL
            self._shelved(requests[place], answers[place], times[place])
        return answers

    def acted(self, records: Sequence[Record], written_at: Sequence[float]) -> None:
        """A batch of any shard, with each message's timestamp.

        A shard that is catching up copies its recent records too, so that no order is missed
        while a service is down. The monitor takes one copy of each.
        """
        oldest = now() - OFFER_SECONDS
        for record, time in zip(records, written_at) if self._limit else ():
            who = who_is(record)
            if who is not None and time >= oldest and not _is_history(record, time):
                visitor = participant_hash(fingerprint(who))
                for action in self._actions(record, visitor, time):
                    self._send(visitor, action)

    def forget(self, visitor_hash: int, written_at: float) -> None:
        """Call it even when no experiment runs, since an earlier one may remember the visitor."""
        self._send(participant_hash(visitor_hash), Forgotten(written_at or now()))

    def _shelved(self, request: Request, answer: Answer, time: float) -> None:
        if (who := who_is(request)) is None or answer.error or answer.group is None:
            return
        visitor, shelf = participant_hash(fingerprint(who)), request.shelf or "next"
        asked = fingerprint(repr([shelf, request.id, request.items, request.where]), visitor)
        items = _hashes([each.item for each in answer.predictions[:MAX_OFFERED]], visitor)
        time = floor(time * 1000) / 1000  # As Kafka cuts the time of the click that follows.
        self._send(visitor, Shelved(time, self.name, answer.group, shelf, asked, items))

    def _actions(self, record: Record, visitor: int, time: float) -> Iterator[Acted]:
        actions = record.action if isinstance(record.action, list) else repeat(record.action)
        by_action: dict[str, list[Item]] = {}
        for item, its_action in zip(record.items, actions):
            by_action.setdefault(its_action, []).append(item)
        for action, items in by_action.items():
            prices: tuple[float, ...] = ()
            if action == "purchase":
                bought = self._catalogue.describe(items)
                prices = tuple(max(each.get("price", 0), 0) for each in bought)
            else:
                items = items[-MAX_VIEWED:]
            hashes = _hashes(items, visitor)
            identity = f"{action} {(time, hashes) if record.id is None else record.id}"
            yield Acted(time, self.name, action, fingerprint(identity, visitor), hashes, prices)

    def _send(self, visitor: int, outcome: Outcome) -> None:
        self._publish(outcomes.encode(outcome), b"%016x" % visitor)


def _is_history(record: Record, written_at: float) -> bool:
    return record.imported or (record.time is not None and record.time < written_at - VISIT_SECONDS)


def _hashes(items: Sequence[Item], visitor: int) -> tuple[int, ...]:
    """They are compared only with the same visitor's few hundred, so 32 bits are plenty."""
    return tuple(fingerprint(item, visitor) & SHORT_HASH for item in items)
