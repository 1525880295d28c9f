from typing import TYPE_CHECKING

import click

from foretree_stream.cli.names import expand
from foretree_stream.cli.services import service_options
from foretree_stream.terminal import json_flag, print_json

if TYPE_CHECKING:
    from foretree_stream.client.futures import FutureClient


@click.command()
@click.argument("status", type=click.Choice(["unavailable", "available"]))
@click.argument("items", metavar="ITEM...", nargs=-1, required=True, callback=expand)
@service_options
@json_flag
def catalogue(status: str, items: tuple[str, ...], client: "FutureClient", as_json: bool) -> None:
    """Keep items out of every answer, or let them back in."""
    client.transport.require_service()
    client.set_available(items, status == "available").result()
    report = f"Marked {len(items):,} item{'s' * (len(items) > 1)} {status}."
    print_json({status: len(items)}) if as_json else click.echo(report)
