"""The join behind the experiments: shelves with what followed them, and page waits by visit."""

from functools import partial

from msgspec import Struct

from foretree_stream.joins.exactly_once import ExactlyOnce, Position, Table, key_of
from foretree_stream.joins.lift import Sample
from foretree_stream.joins.participants import Participant, ShelfCounts
from foretree_stream.protocol.outcomes import (
    OFFER_SECONDS,
    VISIT_SECONDS,
    Acted,
    Forgotten,
    Outcome,
    Shelved,
    Tick,
    Waited,
)

MEMORY_SECONDS = 30 * 24 * 60 * 60
"""A visitor who returns within this time counts as the same one."""
SWEEP_SECONDS = 6 * 60 * 60
LONGEST_WAIT = 10
"""A longer wait counts as this many seconds, so that a few stalled pages do not decide."""


class Waits(Struct, array_like=True):
    """One visit's. A browser draws its holdout group anew for each visit."""

    last: float = 0
    pages: int = 0
    mean: float = 0


class Visitor(Struct, array_like=True):
    experiments: dict[str, Participant] = {}
    waits: dict[str, Waits] = {}
    """By group: people who share an address may be in both."""


class Totals(Struct, array_like=True):
    shelves: dict[tuple[str, str, str], ShelfCounts] = {}
    """By experiment, shelf and group."""
    waits: dict[str, Sample] = {}
    swept_at: float = 0


class ExperimentJoin:
    OUTCOMES = Shelved, Acted, Waited, Forgotten, Tick

    def __init__(self, table: Table) -> None:
        self.table, self._entries = table, ExactlyOnce(table, Visitor, Totals)
        self.totals = self._entries.totals

    def apply(self, partition: int, position: Position, visitor: bytes, outcome: Outcome) -> None:
        entries = self._entries
        if isinstance(outcome, Shelved | Acted):
            entries.update(partition, position, visitor, partial(_take_part, outcome))
        elif isinstance(outcome, Waited):
            entries.update(partition, position, visitor, partial(_wait, outcome))
        elif isinstance(outcome, Forgotten) and (key := key_of(partition, visitor)) in self.table:
            with entries.changing_totals(partition, position):
                pass  # Written first, so that a replay of the visitor's records counts nothing.
            entries.prune(key, lambda state, _: _first_served(state) > outcome.time)
        elif isinstance(outcome, Tick):
            with entries.changing_totals(partition, position) as totals:
                if outcome.time - totals.swept_at >= SWEEP_SECONDS:
                    totals.swept_at = outcome.time
                    for key in entries.keys(partition):
                        entries.prune(key, lambda state, last: _shrink(state, outcome.time - last))


def _take_part(outcome: Shelved | Acted, visitor: Visitor, totals: Totals) -> bool:
    def counts_of(shelf: str, group: str) -> ShelfCounts:
        return totals.shelves.setdefault((outcome.experiment, shelf, group), ShelfCounts())

    participant = visitor.experiments.setdefault(outcome.experiment, Participant())
    if isinstance(outcome, Shelved):
        return participant.serve(outcome, counts_of)
    return participant.act(outcome, counts_of)


def _wait(waited: Waited, visitor: Visitor, totals: Totals) -> bool:
    sample = totals.waits.setdefault(waited.group, Sample())
    waits = visitor.waits.get(waited.group)
    if waits and waited.time == waits.last:
        return False
    if waits is None or waited.time - waits.last > VISIT_SECONDS:
        waits = visitor.waits[waited.group] = Waits()
        sample.size += 1
    mean = (waits.mean * waits.pages + min(waited.seconds, LONGEST_WAIT)) / (waits.pages + 1)
    sample.replace(waits.mean, mean)
    waits.last, waits.pages, waits.mean = waited.time, waits.pages + 1, mean
    return True


def _first_served(visitor: Visitor) -> float:
    """The time of the first shelf, so that a repeated `forget` spares one who came back since."""
    participants = visitor.experiments.values()
    times = [exposure.since for each in participants for exposure in each.exposures.values()]
    return min(times, default=0)


def _shrink(visitor: Visitor, idle: float) -> bool:
    """Drop what is no longer needed after so many idle seconds. False if that is everything."""
    if idle <= OFFER_SECONDS:
        return True
    visitor.waits = {}
    visitor.experiments = {name: each for name, each in visitor.experiments.items() if each.group}
    for participant in visitor.experiments.values():
        participant.shrink()
    return bool(visitor.experiments) and idle <= MEMORY_SECONDS
