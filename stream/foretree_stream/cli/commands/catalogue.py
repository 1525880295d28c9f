from contextlib import closing
from typing import TYPE_CHECKING

import click

from foretree.errors import InputError
from foretree_stream.cli.options import kafka_options
from foretree_stream.terminal import json_flag, print_json

if TYPE_CHECKING:
    from foretree_stream.log.kafka import Connection


@click.command()
@click.argument("status", type=click.Choice(["unavailable", "available"]))
@click.argument("items", metavar="ITEM...", nargs=-1, required=True)
@kafka_options
@json_flag
def catalogue(status: str, items: tuple[str, ...], connection: "Connection", as_json: bool) -> None:
    """Keep items out of every answer, or let them back in."""
    from foretree_stream.client.link import Link

    topic = connection.topics.catalogue
    with closing(Link(connection)) as link:
        # Writing would create the topic, and a mistyped prefix would pass for success.
        if not connection.partitions(topic):
            raise InputError(f"there is no topic {topic}: start `foretree serve`, or see --prefix")
        link.set_available(items, status == "available").result()
    report = f"Marked {len(items):,} item{'s' * (len(items) > 1)} {status} in {topic}."
    print_json({status: len(items)}) if as_json else click.echo(report)
