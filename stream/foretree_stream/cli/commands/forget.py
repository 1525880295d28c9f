import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from foretree.errors import InputError
from foretree_stream.cli.names import expand
from foretree_stream.cli.services import service_options, uses_state
from foretree_stream.cli.states import editing
from foretree_stream.terminal import json_flag, print_json

if TYPE_CHECKING:
    from foretree_stream.client.futures import FutureClient


@click.command()
@click.argument("ids", metavar="VISITOR...", nargs=-1, required=True, callback=expand)
@service_options
@click.option(
    "--state",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Erase from this directory, which no service may be using.",
)
@click.option(
    "--user", is_flag=True, help="The ids are accounts: erase each visitor that was seen with them."
)
@json_flag
def forget(
    ids: tuple[str, ...], client: "FutureClient", state: Path | None, user: bool, as_json: bool
) -> None:
    """Erase visitors' sessions from every replica, or from a state directory.

    A VISITOR is an id or a client's IP address. `-` reads one on each line of standard input.
    """
    if uses_state(state) and state:
        result = {"visitors": len(ids), "sessions": _erase(ids, state, user)}
        report = f"Sessions erased from {state}: {result['sessions']:,}"
    else:
        result = {"visitors": _send(ids, client, user)}
        report = (
            f"Visitors sent to {client.transport.destination} for erasure: {result['visitors']:,}"
        )
    print_json(result) if as_json else click.echo(report)


def _erase(names: tuple[str, ...], state: Path, are_users: bool) -> int:
    from foretree.snapshots.directory import StateDirectory
    from foretree.web.addresses import visitor_ids
    from foretree_stream.log.local import LocalLog

    is_standalone = LocalLog.exists(state)
    if not (is_standalone or StateDirectory(state).shard_names()):
        raise InputError(f"there is no snapshot in {state}")
    with editing(state) as model:
        erased = sum(model.forget(id, time.time()) for name in names for id in visitor_ids(name))
    if not is_standalone and any(shard.position for shard in model.store.shards.values()):
        click.echo(
            "This state follows a Kafka topic. To reach other replicas, and to outlast a replay "
            "of the topic, also run this with --brokers.",
            err=True,
        )
    return erased


def _send(names: tuple[str, ...], client: "FutureClient", are_users: bool) -> int:
    client.transport.require_service()
    if are_users:
        sent = {user: client.transport.forget_user(user) for user in names}
        for user in (user for user, visitors in sent.items() if visitors == 1):
            click.echo(f"The bridge knows no other id of the user {user!r}.", err=True)
        return sum(sent.values())
    client.forget_all(names).result()
    return len(names)
