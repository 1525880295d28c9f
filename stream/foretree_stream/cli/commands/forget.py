import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from foretree.errors import InputError
from foretree_stream.cli.options import kafka_options
from foretree_stream.cli.output import json_flag, print_json
from foretree_stream.cli.states import editing, is_set

if TYPE_CHECKING:
    from foretree_stream.kafka import Connection


@click.command()
@click.argument("visitors", metavar="VISITOR...", nargs=-1, required=True)
@kafka_options
@click.option(
    "--state",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="Erase from this directory, which no service may be using, and not through Kafka.",
)
@json_flag
def forget(
    visitors: tuple[str, ...], connection: "Connection", state: Path | None, as_json: bool
) -> None:
    """Erase visitors' sessions from every replica, or from a state directory."""
    if state and _means_the_directory():
        erased = _erase(visitors, state)
        report = f"Erased {erased:,} sessions from {state}."
        result = {"visitors": len(visitors), "sessions": erased}
    else:
        _publish(visitors, connection)
        report = (
            f"Kafka has the erasure. Each service applies it from {connection.topics.sessions}."
        )
        result = {"visitors": len(visitors)}
    print_json(result) if as_json else click.echo(report)


def _means_the_directory() -> bool:
    """Settings that are shared with `serve` name both places. Then Kafka is the way to all."""
    source = click.get_current_context().get_parameter_source
    if source("state") is not ParameterSource.COMMANDLINE:
        return not is_set("brokers")
    if source("brokers") is ParameterSource.COMMANDLINE:
        raise click.UsageError("Give --state or --brokers, not both.")
    return True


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


def _publish(visitors: tuple[str, ...], connection: "Connection") -> None:
    from foretree_stream.client.link import Link

    # Writing would create the topic, and a mistyped prefix would pass for an erasure.
    if not connection.partitions(connection.topics.sessions):
        raise InputError(f"there is no topic {connection.topics.sessions} at {connection.brokers}")
    with closing(Link(connection)) as link:
        for visitor in visitors:
            link.forget(visitor).result()
