import gc
import logging
import signal
import sys
from threading import Event
from typing import TYPE_CHECKING, Any

import click

from foretree.limits import MAX_SHARDS
from foretree_stream.cli import options
from foretree_stream.cli.options import DURATION
from foretree_stream.cli.states import is_set, is_typed
from foretree_stream.settings import MODEL_DEFAULTS, Settings

if TYPE_CHECKING:
    from foretree_stream.log.kafka import Connection
    from foretree_stream.service import Service

SWITCH_SECONDS = 0.0002
"""How long an answer waits for the interpreter while learning has it. The default is 5 ms."""
YOUNG_OBJECTS = 50_000
"""More than a batch has, so that it is freed before the collector looks at it."""
RETRY_SECONDS = 1

log = logging.getLogger(__name__)


def setting(flag: str, help: str, **details: Any) -> options.Decorator:
    """An option whose default is that of its field in `Settings`."""
    default = getattr(Settings, flag.removeprefix("--").replace("-", "_"))
    return click.option(flag, help=help, **{"default": default, **details})


@click.command()
@options.kafka_options
@click.option("--standalone", is_flag=True, help="Keep the log in --state, and use no Kafka.")
@options.state_option
@options.model_options(**MODEL_DEFAULTS)
@setting(
    "--partitions", "Partitions of the topics that it creates.", type=click.IntRange(1, MAX_SHARDS)
)
@setting("--snapshot-interval", "Time between snapshots.", type=DURATION)
@setting("--request-ttl", "Older requests are not answered.", type=DURATION)
@setting("--split", "Share the shards with the other processes that have this flag.", is_flag=True)
@setting("--vote-deadline", "With --split, how long to wait for a shard.", type=DURATION)
@setting(
    "--outcomes-share", "The share of visitors that the monitor sees.", type=click.FloatRange(0, 1)
)
@setting(
    "--control-share",
    "The share of visitors who get `trending` for every shelf, to measure the lift.",
    type=click.FloatRange(0, 1, max_open=True),
)
@setting("--admin", "Serves metrics and status.", default="127.0.0.1:9464", metavar="HOST:PORT")
@setting("--token", "Opens the admin routes. Best given as FORETREE_TOKEN.")
@setting("--http", "Serves predictions to browsers and shops.", metavar="HOST:PORT")
@setting(
    "--origin",
    "A site whose pages may call --http, such as https://shop.example. Beacons need one.",
    multiple=True,
    metavar="URL",
)
@setting(
    "--keep-query",
    "A query parameter that tells pages apart. All others are dropped from beacons.",
    multiple=True,
    metavar="NAME",
)
@setting(
    "--no-prefetch",
    "More paths that must never be prefetched, such as '/account/*'.",
    multiple=True,
    metavar="GLOB",
)
@setting(
    "--allow-prefetch",
    "Paths that only look like actions, such as '/blog/*'.",
    multiple=True,
    metavar="GLOB",
)
@setting("--proxy", "A proxy whose X-Forwarded-For is believed.", multiple=True, metavar="CIDR")
@setting(
    "--rate-limit",
    "Requests a second that --http takes from one client. 0 is no limit.",
    type=click.FloatRange(min=0),
)
@options.log_options
def serve(
    connection: "Connection", standalone: bool, model_options: dict[str, Any], **settings: Any
) -> None:
    """Learn sessions from Kafka or a local log, and answer requests."""
    from foretree_stream.log.kafka import KafkaUnavailable
    from foretree_stream.log.kafka.log import Stranded
    from foretree_stream.serving import HttpService

    for name in "brokers", "prefix", "kafka", "partitions":
        if standalone and is_typed(name):
            raise click.UsageError(f"--standalone works without Kafka, so not with --{name}.")
    if not is_set("max_events"):
        del model_options["max_events"]
    sys.setswitchinterval(SWITCH_SECONDS)
    gc.set_threshold(YOUNG_OBJECTS)
    chosen = Settings(model=model_options, **settings)
    interrupted, is_starting_over = Event(), False
    while True:
        try:
            _run(HttpService(None if standalone else connection, chosen), interrupted)
            return
        except KafkaUnavailable as error:
            if not (is_starting_over := is_starting_over or isinstance(error, Stranded)):
                raise
            log.warning("starting over", extra={"reason": str(error)})
        gc.unfreeze()
        gc.collect()  # There may be no room for two models.
        if interrupted.wait(RETRY_SECONDS):
            return


def _run(service: "Service", interrupted: Event) -> None:
    with service:
        _stop_on_signals(service.stopping, interrupted)
        _announce(service)
        service.stopping.wait()
        log.info("stopping")


def _stop_on_signals(stopping: Event, interrupted: Event) -> None:
    def stop(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # A second one ends the process at once.
        interrupted.set()
        stopping.set()

    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, stop)
    if interrupted.is_set():  # While this service was starting in place of another.
        stopping.set()


def _announce(service: "Service") -> None:
    where = {"brokers": service.connection.brokers} if service.connection else {"standalone": True}
    log.info("starting", extra=where)
    seconds = 0.0
    while (reasons := service.unready()) and not service.stopping.wait(0.125):
        if (seconds := seconds + 0.125) % 20 == 2:
            log.info("not ready yet", extra={"reason": "; ".join(reasons)})
    if not reasons:
        # A full collection would walk all that numba has loaded, while requests wait.
        gc.freeze()
        sessions = sum(shard.sessions for shard in service.model.stats().values())
        log.info("ready", extra={"shards": len(service.shards()), "sessions": sessions})
