"""Where the sessions are: in files, in a snapshot, or in a running service."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import click
import msgspec

from foretree.mining.queries import Progress, Query
from foretree_stream.cli.inputs import Inputs
from foretree_stream.cli.states import is_typed
from foretree_stream.protocol.findings import ROUTES, from_json
from foretree_stream.terminal import console


@dataclass(frozen=True)
class Source:
    inputs: Inputs
    state: Path | None
    service: str | None
    token: str | None
    threads: int | None

    @classmethod
    def take(cls, flags: dict[str, Any]) -> Self:
        """Remove the flags that name a source from a command's arguments."""
        return cls(*(flags.pop(field.name) for field in fields(cls)))

    def mine(self, query: Query) -> Sequence[Any]:
        chosen = self._chosen()
        if chosen == "service":
            with progress_bar():
                return self._ask(query)
        from foretree.mining.answers import answer, joined

        if chosen == "state" and self.state:
            from foretree.model import Model

            batch = Model.load(self.state).store.export()
        else:
            batch = joined(self.inputs.batches())
        with progress_bar() as progress:
            return answer(batch, query, self.threads, progress)

    def _chosen(self) -> str:
        """What was typed outranks a `state` or `service` in the environment or the settings."""
        given = [name for name in ("service", "state") if getattr(self, name)]
        typed = list(filter(is_typed, given))
        typed += ["files"] if self.inputs.paths else []
        if len(typed) > 1 or not (typed or given):
            raise click.UsageError("Give one of FILE..., --state and --service.")
        return (typed or given)[0]

    def _ask(self, query: Query) -> list[Any]:
        from foretree_stream.client.admin import Admin

        with closing(Admin(self.service or "", self.token)) as admin:
            return from_json(query.noun, admin.call(ROUTES[type(query)], query, msgspec.Raw, None))


@contextmanager
def progress_bar() -> Iterator[Progress | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.progress import BarColumn, TimeElapsedColumn
    from rich.progress import Progress as Bar

    columns = "Mining", BarColumn(), TimeElapsedColumn(), "{task.description}"
    with Bar(*columns, console=console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, found: bar.update(
            task, total=1, completed=min(done, 0.99), description=f"{found:,} found"
        )
