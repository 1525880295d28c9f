from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from foretree_stream.cli.names import expand
from foretree_stream.cli.services import service_options, state_or_service, timeout_option
from foretree_stream.terminal import json_flag, print_json, printable

if TYPE_CHECKING:
    from foretree.answering.requests import Visit
    from foretree_stream.client.futures import FutureClient

ONLY_THE_SNAPSHOT = (
    "This is from the last snapshot. Unless the service has stopped cleanly, its log may hold "
    "more: ask the service, with --url."
)


@click.command()
@click.argument("names", metavar="VISITOR...", nargs=-1, required=True, callback=expand)
@state_or_service
@service_options
@timeout_option
@json_flag
def history(
    names: tuple[str, ...], state: Path | None, client: "FutureClient", as_json: bool
) -> None:
    """Show all that is stored of a visitor, from a state directory or a service.

    A VISITOR is an id or a client's IP address. Several are taken for one person's. Prints a
    session on each line, oldest first.
    """
    from foretree.web.addresses import visitor_ids

    ids = list(dict.fromkeys(id for name in names for id in visitor_ids(name)))
    if state:
        from foretree.model import Model
        from foretree_stream.log.local import LocalLog

        visits = [visit for found in map(Model.load(state).history, ids) for visit in found]
        visits.sort(key=lambda visit: visit.time or 0)
        if LocalLog.exists(state):
            click.echo(ONLY_THE_SNAPSHOT, err=True)
    else:
        visits = client.history_of(ids).result()
    if as_json:
        print_json({"sessions": [visit._asdict() for visit in visits]})
    elif visits:
        click.echo("\n".join(map(_as_line, visits)))
    else:
        click.echo("No session is stored for that visitor.", err=True)


def _as_line(visit: "Visit") -> str:
    start = f"{datetime.fromtimestamp(visit.time, UTC):%FT%TZ}" if visit.time else "undated"
    steps = (
        item if action == "view" else f"{item} ({action})"
        for item, action in zip(visit.items, visit.actions)
    )
    return f"{start:20}  {printable(' → '.join(steps))}"
