"""One word for how the service is doing, and the reasons. Readiness alone would mislead: a service
that has lost its brokers, or rejects all that it gets, can still answer."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec import Struct

from foretree_stream.http.admin.status.history import KEPT_SECONDS, History, Totals
from foretree_stream.http.backend import Backend

STATES = "Not ready", "Disconnected", "Halted", "Failing", "Degraded"
"""Worst first."""
FAILING_SHARE, DEGRADED_SHARE = 0.5, 0.05
PERIODS = {60: "minute", KEPT_SECONDS: "ten minutes"}
"""Failures are judged in the first of these that had any traffic."""
FAILURES = (
    ("rejected", ("learned", "rejected"), "records were rejected", "The service's log says why."),
    ("kafka_errors", ("kafka_requests",), "Kafka requests failed", "The replies say why."),
    ("http_errors", ("http_requests",), "HTTP requests failed", "The responses say why."),
    ("partial", ("answered",), "replies lacked a shard", "A process may be down or slow."),
)
"""The count of failures, the counts that add up to the attempts, and what to say."""


class Trouble(NamedTuple):
    state: str
    text: str


class Health(Struct):
    state: str
    troubles: list[str]
    """What is wrong now."""
    notes: list[str]
    """What went wrong earlier, and is over."""


def health(backend: Backend, now: Totals, history: History) -> Health:
    troubles = [Trouble("Not ready", reason) for reason in backend.unready()]
    if problem := backend.log.problem:
        troubles.append(Trouble("Disconnected", f"Nothing new is learned: {problem}"))
    halted = {name: state.problem for name, state in backend.shards().items() if state.problem}
    troubles += [*_halts(halted), *_failures(now, history)]
    if problem := backend.model.catalogue.overrun():
        troubles.append(Trouble("Halted", f"Prices and stock may be out of date: {problem}."))
    if now.levels["snapshot_failing"]:
        text = "The latest snapshot could not be written. The service's log says why."
        troubles.append(Trouble("Degraded", text))
    state = min((each.state for each in troubles), key=STATES.index, default="Ready")
    return Health(state, [each.text for each in troubles], list(_notes(now)))


def _halts(problems: Mapping[str, str]) -> Iterator[Trouble]:
    """One message for all the shards whose problems differ only in their numbers."""
    kinds = defaultdict(list)
    for name in sorted(problems, key=lambda name: (len(name), name)):
        kinds[re.sub(r"\d+", "", problems[name])].append(name)
    for first, *others in kinds.values():
        if not others:
            yield Trouble("Halted", f"Shard {first} has stopped learning: {problems[first]}")
        else:
            who = f"{1 + len(others):,} shards have stopped learning"
            yield Trouble("Halted", f"{who}. In shard {first}, for one, {problems[first]}")


def _failures(now: Totals, history: History) -> Iterator[Trouble]:
    periods = {name: history.rises(now, seconds).counts for seconds, name in PERIODS.items()}
    for failure, attempts, what, hint in FAILURES:
        for period, counts in periods.items():
            if total := sum(counts[name] for name in attempts):
                if (share := counts[failure] / total) >= DEGRADED_SHARE:
                    text = f"{counts[failure]:,.0f} of {total:,.0f} {what} in the last {period}."
                    yield Trouble(
                        "Failing" if share >= FAILING_SHARE else "Degraded", f"{text} {hint}"
                    )
                break


def _notes(now: Totals) -> Iterator[str]:
    if (failures := now.counts["snapshot_failures"]) and not now.levels["snapshot_failing"]:
        yield f"Snapshots work again. Earlier failures: {failures:,.0f}."
    if missed := now.counts["missed"]:
        yield f"Records that left the log unread since the start: {missed:,.0f}."
