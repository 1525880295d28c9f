from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import TYPE_CHECKING

import click

from foretree_stream.cli.inputs import Inputs, reads_files
from foretree_stream.cli.options import kafka_options
from foretree_stream.terminal import json_flag, print_json

if TYPE_CHECKING:
    from foretree.records import Record
    from foretree_stream.log.kafka import Connection


@click.command()
@reads_files()
@kafka_options
@json_flag
def replay(inputs: Inputs, connection: "Connection", as_json: bool) -> None:
    """Send files to Kafka, for the service to learn.

    Each session becomes one record. It ends once Kafka has them all. To send a file twice is to
    teach it twice.
    """
    from foretree_stream.client.link import Link

    sent = {"sessions": 0, "events": 0}

    def counted(records: Iterable["Record"]) -> Iterator["Record"]:
        for record in records:
            sent["sessions"] += 1
            sent["events"] += len(record.items)
            yield record

    with closing(Link(connection)) as link:
        try:
            link.send_all(counted(inputs.records()))
        except BaseException:
            if sent["sessions"]:
                click.echo(f"Up to {sent['sessions']:,} sessions had been sent by then.", err=True)
            raise
    if as_json:
        print_json(sent)
    else:
        topic = connection.topics.sessions
        click.echo(f"Sent {sent['sessions']:,} sessions and {sent['events']:,} events to {topic}.")
