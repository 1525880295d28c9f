"""`foretree bridge`: learn from a topic that already exists."""

import signal
from threading import Event
from typing import TYPE_CHECKING, Any

import click

from foretree_stream.cli.inputs import FIELD_FLAGS, show_understood, take_options
from foretree_stream.cli.options import ASSIGNMENT, DURATION, flags, kafka_options, log_options
from foretree_stream.terminal import print_json

if TYPE_CHECKING:
    from foretree_stream.log.kafka import Connection

PREVIEW_RECORDS = 10


@click.command()
@click.option("--topic", required=True, help="The topic of events to read.")
@flags(*FIELD_FLAGS)
@click.option(
    "--disorder",
    type=DURATION,
    default="5s",
    help="How late a click may come and still be put in order. Each is held about that long.",
)
@click.option("--schema-registry", metavar="URL", help="For Avro and Protobuf messages.")
@click.option(
    "--registry-option",
    type=ASSIGNMENT,
    multiple=True,
    help="A setting of the registry's client, such as basic.auth.user.info=KEY:SECRET.",
)
@kafka_options
@log_options
def bridge(
    connection: "Connection",
    topic: str,
    disorder: float,
    schema_registry: str | None,
    registry_option: Any,
    preview: bool,
    **fields: Any,
) -> None:
    """Turn the events on your own topic into session records.

    Start more processes with the same flags to share the work.
    """
    from foretree.readers.report import Report, counted
    from foretree_stream.bridge.messages import Translator, account
    from foretree_stream.bridge.running import preview_bridge, run_bridge

    registry = _registry(schema_registry, dict(registry_option)) if schema_registry else None
    translator = Translator(take_options(fields), registry and registry.decode)
    if preview:
        translation, report = preview_bridge(connection, topic, translator), Report()
        account(translation, report)
        show_understood(topic, translator.describe())
        click.echo("Records from the newest messages:")
        for _, record in translation.clicks[-PREVIEW_RECORDS:]:
            print_json(record)
    else:
        stopping = Event()
        for request in (signal.SIGINT, signal.SIGTERM):
            signal.signal(request, lambda *_: stopping.set())
        report = run_bridge(connection, topic, translator, disorder, stopping)
    click.echo(f"Kept {counted(report.kept, 'click')}. {report.describe_drops()}", err=not preview)


def _registry(url: str, settings: dict[str, Any]) -> Any:
    try:
        from foretree_stream.bridge.schemas import Registry
    except ImportError:
        raise click.ClickException("this needs: pip install 'foretree[schema-registry]'") from None
    return Registry(url, settings)
