from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import click

from foretree_stream.cli.inputs import Inputs, reads_files
from foretree_stream.cli.services import service_options
from foretree_stream.cli.states import is_typed
from foretree_stream.terminal import json_flag, print_json

if TYPE_CHECKING:
    from foretree_stream.client.futures import FutureClient

SHOP_VISITS = 60_000
SENT = "Sent {sessions:,} sessions and {clicks:,} clicks{route} in {seconds:.1f} s.\n"
ASKED = """\
Asked before {predictions:,} of the clicks. One round trip took {median_round_trip_ms:.1f} ms.
foretree's top {k} held the click {hit_rate:.1%} of the time, \
the {k} most popular {popular_hit_rate:.1%}."""
UNASKED = "Nothing was predicted, since no session got to a second click."


@click.command()
@click.option("--web", is_flag=True, help="Open an invented shop to click around in.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="For --web. 0 is any.")
@click.option("--feed", is_flag=True, help="Send the traffic to a service at --brokers or --url.")
@json_flag
@reads_files(required=False)
@service_options
def demo(
    inputs: Inputs, web: bool, port: int, feed: bool, client: "FutureClient", as_json: bool
) -> None:
    """Watch the whole system learn, with nothing else installed.

    It runs the real service on an embedded broker, and acts out the FILEs, or else visits to an
    invented shop. Visitors ask for a prediction before each click that they teach. As the
    traffic grows, a falling share of them ask. Nothing is kept.

    With --feed and no FILE, it also loads the shop's catalogue and sends shoppers who respond to
    its shelves. A service with --control-share then shows a lift.
    """
    if web:
        if inputs.paths or feed or as_json:
            raise click.UsageError("--web takes no FILE, --feed or --json.")
        from foretree_stream.demo.web.run import run_web_demo

        run_web_demo(port)
        return
    if is_typed("port"):
        raise click.UsageError("--port is the shop's: add --web.")
    if not feed and (is_typed("brokers") or is_typed("url")):
        raise click.UsageError("The demo brings its own broker. To send to yours, add --feed.")

    from foretree.records import Record
    from foretree_stream.demo import run, shop

    if inputs.paths:
        title = ", ".join(Path(path).name for path in inputs.paths)
        sessions = inputs.records(progress=False)
    else:
        title = "an invented outdoor shop"
        visits = islice(shop.visits(), None if feed else SHOP_VISITS)
        sessions = (Record([product.name for product in visit]) for visit in visits)
    if feed:
        figures = run.feed(sessions, title, client, with_shoppers=not inputs.paths)
    else:
        figures = run.demonstrate(sessions, title)
    summary = SENT + (ASKED if figures["predictions"] else UNASKED)
    print_json(figures) if as_json else click.echo(
        summary.format(**figures, route="" if feed else " through Kafka")
    )
