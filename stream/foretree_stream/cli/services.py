"""The flags by which a command reaches a running service: through Kafka, or at its URL."""

from contextlib import closing
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from foretree_stream.cli.options import DIRECTORY, DURATION, Command, flags, kafka_options
from foretree_stream.cli.states import is_set, is_typed

if TYPE_CHECKING:
    from foretree_stream.client.futures import FutureClient
    from foretree_stream.log.kafka import Connection

KAFKA_FLAGS = "brokers", "prefix", "kafka"
SERVICE_FLAGS = "url", *KAFKA_FLAGS

timeout_option = click.option(
    "--timeout", type=DURATION, default="10s", help="How long to wait for a service's reply."
)


def service_options(command: Command) -> Command:
    """Give the command a `client`, which connects only if it is used. It takes any `--timeout`."""

    @kafka_options
    @flags(
        click.option("--url", help="The service's admin address, to reach it without Kafka."),
        click.option("--token", help="For --url. Best given as FORETREE_TOKEN."),
    )
    @wraps(command)
    def connected(connection: "Connection", url: str | None, token: str | None, **rest: Any) -> Any:
        timeout = {"timeout": rest.pop("timeout")} if "timeout" in rest else {}
        with closing(_client(connection, url, token, **timeout)) as client:
            return command(client=client, **rest)

    return connected


def state_or_service(command: Command) -> Command:
    """Give the command a `state`, which is None if it is to work on a service.

    Settings that are shared with `serve` name both, and the service then has the newer model.
    """

    @click.option(
        "--state",
        type=DIRECTORY,
        metavar="DIR",
        help="Work on this state directory, and not on a running service.",
    )
    @wraps(command)
    def chosen(state: Path | None, **rest: Any) -> Any:
        if is_typed("state") and any(map(is_typed, SERVICE_FLAGS)):
            raise click.UsageError("--state needs no service, so not with --brokers or --url.")
        wants_state = is_typed("state") or not any(map(is_set, SERVICE_FLAGS))
        return command(state=state if wants_state else None, **rest)

    return chosen


def _client(
    connection: "Connection", url: str | None, token: str | None, **timeout: float
) -> "FutureClient":
    from foretree_stream.client.futures import FutureClient
    from foretree_stream.client.http import HttpTransport
    from foretree_stream.client.kafka import KafkaTransport

    # What was typed outranks the environment and the settings file.
    wants_kafka = any(map(is_typed, KAFKA_FLAGS))
    if wants_kafka and is_typed("url"):
        raise click.UsageError("--url works without Kafka, so not with --brokers, --prefix or -X.")
    if url is None or wants_kafka:
        return FutureClient(KafkaTransport(connection, **timeout))
    return FutureClient(HttpTransport(url, token, **timeout))
