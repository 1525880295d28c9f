import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from foretree.errors import InputError
from foretree_stream.cli.options import kafka_options
from foretree_stream.cli.states import editing, is_set, is_typed
from foretree_stream.terminal import json_flag, print_json

if TYPE_CHECKING:
    from foretree_stream.log.kafka import Connection


@click.command()
@click.argument("ids", metavar="VISITOR...", nargs=-1, required=True)
@kafka_options
@click.option(
    "--state",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Erase from this directory, which no service may be using, and not through Kafka.",
)
@click.option(
    "--user",
    is_flag=True,
    help="The ids are accounts: also erase each visitor that the bridge saw with them.",
)
@json_flag
def forget(
    ids: tuple[str, ...], connection: "Connection", state: Path | None, user: bool, as_json: bool
) -> None:
    """Erase visitors' sessions from every replica, or from a state directory."""
    if is_typed("state") and (is_typed("brokers") or user):
        raise click.UsageError("--state works without Kafka, so not with --brokers or --user.")
    # Settings that are shared with `serve` name both places, and Kafka reaches every replica.
    if state and (is_typed("state") or not (is_set("brokers") or user)):
        result = {"visitors": len(ids), "sessions": _erase(ids, state)}
        report = f"Sessions erased from {state}: {result['sessions']:,}"
    else:
        result = {"visitors": _publish(ids, connection, user)}
        report = (
            f"Visitors sent to {connection.topics.sessions} for erasure: {result['visitors']:,}"
        )
    print_json(result) if as_json else click.echo(report)


def _erase(visitors: tuple[str, ...], state: Path) -> int:
    from foretree.snapshots.directory import StateDirectory

    if not StateDirectory(state).shard_names():
        raise InputError(f"there is no snapshot in {state}")
    with editing(state) as model:
        erased = sum(model.forget(visitor, time.time()) for visitor in visitors)
    if any(shard.position for shard in model.store.shards.values()):
        click.echo(
            "This state follows a Kafka topic. To reach other replicas, and to outlast a replay "
            "of the topic, also run this with --brokers.",
            err=True,
        )
    return erased


def _publish(ids: tuple[str, ...], connection: "Connection", are_users: bool) -> int:
    from foretree_stream.bridge.users import forget_user
    from foretree_stream.client.link import Link

    # Writing would create the topic, and a mistyped prefix would pass for an erasure.
    if not connection.partitions(connection.topics.sessions):
        raise InputError(f"there is no topic {connection.topics.sessions} at {connection.brokers}")
    if are_users:
        erased = {user: forget_user(connection, user) for user in ids}
        for user, visitors in erased.items():
            if visitors == [user]:
                click.echo(f"The bridge knows no other id of the user {user!r}.", err=True)
        return sum(map(len, erased.values()))
    with closing(Link(connection)) as link:
        for receipt in [link.forget(visitor) for visitor in ids]:
            receipt.result()
    return len(ids)
