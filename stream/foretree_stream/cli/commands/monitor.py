"""`foretree monitor`."""

from typing import TYPE_CHECKING

import click

from foretree_stream.cli.options import kafka_options, log_options

if TYPE_CHECKING:
    from foretree_stream.log.kafka import Connection


@click.command()
@kafka_options
@click.option(
    "--listen", default="127.0.0.1:9465", metavar="HOST:PORT", help="Where to serve /metrics."
)
@log_options
def monitor(connection: "Connection", listen: str) -> None:
    """Measure how often the served predictions come true.

    Joins the replies that `serve` samples with each visitor's next click, and exports hit rate,
    MRR, calibration and prefetch use to Prometheus. Serving never depends on it.
    """
    import asyncio

    from foretree_stream.monitor.app import run

    asyncio.run(run(connection, listen))
