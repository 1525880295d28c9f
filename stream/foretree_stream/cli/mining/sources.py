"""Where the sessions are: in files, in a snapshot, or in a running service."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import click
import msgspec

from foretree.mining.queries import Progress, Query
from foretree_stream.cli.inputs import Inputs
from foretree_stream.cli.states import is_typed
from foretree_stream.protocol.findings import ROUTES, from_json
from foretree_stream.terminal import console, file_names, printable

if TYPE_CHECKING:
    from foretree.records import Batch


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
        if self._chosen() == "service":
            with progress_bar():
                return from_json(query.noun, self._ask(ROUTES[type(query)], query))
        from foretree.mining.answers import answer

        batch = self._batch  # Reading has a progress bar of its own.
        with progress_bar() as progress:
            return answer(batch, query, self.threads, progress)

    def name(self) -> str:
        """For a page that may be passed on, so it has no folders."""
        if self._chosen() == "service":
            return f"the service at {self.service}"
        if self._chosen() == "state" and self.state:
            return f"the snapshot {printable(self.state.resolve().name)}"
        return file_names(self.inputs.paths)

    def session_count(self) -> int:
        if self._chosen() == "service":
            return msgspec.json.decode(self._ask("/v1/stats"))["sessions"]
        return len(self._batch.lengths)

    @cached_property
    def _batch(self) -> "Batch":
        from foretree.mining.miner import joined

        if self._chosen() == "state" and self.state:
            from foretree.model import Model

            return Model.load(self.state).store.export()
        return joined(self.inputs.batches())

    def _chosen(self) -> str:
        """What was typed outranks a `state` or `service` in the environment or the settings."""
        given = [name for name in ("service", "state") if getattr(self, name)]
        typed = list(filter(is_typed, given))
        typed += ["files"] if self.inputs.paths else []
        if len(typed) > 1 or not (typed or given):
            raise click.UsageError("Give one of FILE..., --state and --service.")
        return (typed or given)[0]

    def _ask(self, path: str, query: Query | None = None) -> bytes:
        from foretree_stream.client.admin import Admin

        with closing(Admin(self.service or "", self.token)) as admin:
            return admin.call(path, query, msgspec.Raw, None)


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
