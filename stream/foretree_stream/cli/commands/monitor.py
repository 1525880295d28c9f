"""`foretree monitor`."""

from typing import TYPE_CHECKING

import click

from foretree_stream import logs
from foretree_stream.cli.options import kafka_options

if TYPE_CHECKING:
    from foretree_stream.kafka import Connection


@click.command()
@kafka_options
@click.option(
    "--listen", default="127.0.0.1:9465", metavar="HOST:PORT", help="Where to serve /metrics."
)
@click.option("--log-format", type=click.Choice(logs.FORMATS), default="text")
@click.option("--log-level", type=click.Choice(logs.LEVELS), default="info")
def monitor(connection: "Connection", listen: str, log_format: str, log_level: str) -> None:
    """Measure how often the served predictions come true.

    Joins the replies that `serve` samples with each visitor's next click, and exports hit rate,
    MRR, calibration and prefetch use to Prometheus. Serving never depends on it.
    """
    import asyncio

    from foretree_stream.monitor.app import run

    logs.configure(log_format, log_level)
    asyncio.run(run(connection, listen))
