"""Where the sessions are: in files, in a snapshot, or in a running service."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from http.client import HTTPException
from pathlib import Path
from typing import Any, Self
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import click
import msgspec

from foretree.errors import ForetreeError
from foretree.mining.queries import Progress, Query
from foretree_stream.cli.inputs import Inputs
from foretree_stream.cli.states import is_typed
from foretree_stream.protocol.findings import ROUTES, from_json
from foretree_stream.terminal import console, printable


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
        address = self.service or ""
        url = (address if "://" in address else f"http://{address}").rstrip("/")
        token = (self.token or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise click.UsageError("The token must be printable ASCII.")
        try:
            request = Request(url + ROUTES[type(query)], msgspec.json.encode(query))
            # The token must reach no proxy, and follow no redirect.
            request.add_unredirected_header("Authorization", f"Bearer {token}")
            with build_opener(ProxyHandler({})).open(request) as response:
                return from_json(query.noun, response.read())
        except HTTPError as error:
            raise ForetreeError(f"{address} refused: {reason_of(error)}") from None
        except (OSError, HTTPException, ValueError, LookupError, TypeError) as error:
            reason = printable(getattr(error, "reason", error))
            raise ForetreeError(f"no whole answer from {address}: {reason}") from None


def reason_of(error: HTTPError) -> str:
    if error.code == 401:
        return "set FORETREE_TOKEN to its admin token"
    if error.code == 404 or error.headers.get_content_type() != "application/json":
        return f"status {error.code}. Is that a service's admin address?"
    message = msgspec.json.decode(error.read())["error"]["message"]
    return "\n".join(map(printable, message.split("\n")))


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
