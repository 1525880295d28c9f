from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import click

from foretree_stream.cli.inputs import Inputs, reads_files
from foretree_stream.cli.services import service_options
from foretree_stream.terminal import json_flag, print_json

if TYPE_CHECKING:
    from foretree.records import Record
    from foretree_stream.client.futures import FutureClient


@click.command()
@reads_files()
@service_options
@json_flag
def replay(inputs: Inputs, client: "FutureClient", as_json: bool) -> None:
    """Send files to the service, through Kafka or to its --url.

    Each session becomes one record. It ends once the log has them all.
    """
    sent = {"sessions": 0, "events": 0}

    def counted(records: Iterable["Record"]) -> Iterator["Record"]:
        for record in records:
            sent["sessions"] += 1
            sent["events"] += len(record.items)
            yield record

    client.transport.connect()  # Reading may take minutes before the first session is ready.
    try:
        client.send_all(counted(inputs.records()))
    except BaseException:
        if sent["sessions"]:
            click.echo(f"Up to {sent['sessions']:,} sessions had been sent by then.", err=True)
        raise
    report = "Sent {sessions:,} sessions and {events:,} events".format_map(sent)
    print_json(sent) if as_json else click.echo(f"{report} to {client.transport.destination}.")
