"""The account of an import: every row is either kept or dropped for a reason."""

from collections import Counter
from dataclasses import dataclass, field

MAX_NAMED_ROWS = 10
BROKEN = "broken"


class Broken(Exception):
    """A row cannot be understood. The message says why."""


@dataclass
class Report:
    """A row is an event in a table, a request in a log, or a line of a session file."""

    kept: int = 0
    sessions: int = 0
    events: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    other_events: Counter[str] = field(default_factory=Counter)
    """The names of the events that were dropped for their names."""
    broken: list[str] = field(default_factory=list)
    """Where the first few broken rows are, and what is wrong with each."""
    understood: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each file, its format and the column that plays each role."""

    def add_dropped(self, dropped: Counter[tuple[str, ...]]) -> None:
        """Each key is a reason, perhaps with an event's name."""
        for (reason, *event), count in dropped.items():
            self.dropped[reason] += count
            if event and (event[0] in self.other_events or len(self.other_events) < 1_000):
                self.other_events[event[0]] += count

    def add_broken(self, place: str, problem: str) -> None:
        self.dropped[BROKEN] += 1
        if len(self.broken) < MAX_NAMED_ROWS:
            self.broken.append(f"{place}: {problem}")

    def describe_drops(self) -> str:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.dropped.most_common())
        lines = [f"Dropped {self.dropped.total():,}: {reasons}." if reasons else "Dropped none."]
        if named := [f"{name[:40]!r} ({n:,})" for name, n in self.other_events.most_common(8)]:
            lines.append(f"  other events: {', '.join(named)}. See --event and --action.")
        lines += [f"  {row}" for row in self.broken]
        if unnamed := self.dropped[BROKEN] - len(self.broken):
            lines.append(f"  and {unnamed:,} more broken rows")
        return "\n".join(lines)

    def __str__(self) -> str:
        found = f"{counted(self.events, 'event')} in {counted(self.sessions, 'session')}"
        return f"Kept {counted(self.kept, 'row')}: {found}. {self.describe_drops()}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
