"""The flags that several commands share."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import reduce, wraps
from pathlib import Path
from typing import Any

import click

from foretree.limits import DEFAULT_MAX_EVENTS, MAX_MAX_EVENTS, MAX_MIN_VISITORS, SCORERS
from foretree_stream.telemetry import logs

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

SECONDS_IN = {"s": 1, "m": 60, "h": 3_600, "d": 86_400}


class Duration(click.ParamType):
    name = "DURATION"

    def convert(self, value: Any, param: Any, ctx: Any) -> float:
        text = str(value)
        number, unit = (text[:-1], text[-1]) if text[-1:] in SECONDS_IN else (text, "s")
        with suppress(ValueError):
            if 0 < (seconds := float(number) * SECONDS_IN[unit]) < 1e10:
                return seconds
        raise click.BadParameter(f"{value!r} is not a time above zero, such as 90s, 15m or 30d")


class Assignment(click.ParamType):
    name = "KEY=VALUE"

    def convert(self, value: Any, param: Any, ctx: Any) -> tuple[str, str]:
        key, equals, text = str(value).partition("=")
        if not equals:
            self.fail("write it as KEY=VALUE")  # The value may be a secret, so it is not shown.
        return key.strip(), text

    def split_envvar_value(self, rv: str) -> list[str]:
        """One to a line, since a value may hold spaces."""
        return [line.strip() for line in rv.splitlines() if line.strip()]


class Directory(click.Path):
    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        if value == "-":
            self.fail("it needs a directory's name, and not `-`", param, ctx)
        return super().convert(value, param, ctx)


DURATION, ASSIGNMENT = Duration(), Assignment()
DIRECTORY = Directory(file_okay=False, path_type=Path)

state_option = click.option(
    "--state",
    type=DIRECTORY,
    required=True,
    metavar="DIR",
    help="The directory of the model's snapshots.",
)


def flags(*options: Decorator) -> Decorator:
    """Several options as one decorator, listed in this order."""
    return lambda command: reduce(lambda wrapped, add: add(wrapped), reversed(options), command)


def kafka_options(command: Command) -> Command:
    """Give the command a `connection`."""

    @flags(
        click.option(
            "--brokers", default="localhost:9092", metavar="HOSTS", help="Kafka's address."
        ),
        click.option("--prefix", default="foretree", help="Names the topics and consumer groups."),
        click.option(
            "--kafka",
            "-X",
            type=ASSIGNMENT,
            multiple=True,
            help="Any librdkafka setting, such as security.protocol=SASL_SSL.",
        ),
    )
    @wraps(command)
    def connected(brokers: str, prefix: str, kafka: Any, **others: Any) -> Any:
        from foretree_stream.log.kafka import Connection

        return command(connection=Connection(brokers, prefix, _merged("kafka", kafka)), **others)

    return connected


def log_options(command: Command) -> Command:
    """Set up the logs before the command runs."""

    @click.option(
        "--log-format", type=click.Choice(logs.FORMATS), default="text", help="How log lines look."
    )
    @click.option(
        "--log-level",
        type=click.Choice(logs.LEVELS),
        default="info",
        help="The least that is logged.",
    )
    @wraps(command)
    def logged(log_format: str, log_level: str, **others: Any) -> Any:
        logs.configure(log_format, log_level)
        return command(**others)

    return logged


def model_options(min_visitors: int = 1, max_events: int = DEFAULT_MAX_EVENTS) -> Decorator:
    """Give the command `model_options`, the keywords for a `Model`."""
    options = flags(
        click.option("--scorer", type=click.Choice(SCORERS), default="blend", help="How to rank."),
        click.option(
            "--scorer-option", type=ASSIGNMENT, multiple=True, help="Passed to the scorer."
        ),
        click.option(
            "--min-visitors",
            type=click.IntRange(1, MAX_MIN_VISITORS),
            default=min_visitors,
            help="Offer an item only once this many visitors have seen it.",
        ),
        click.option(
            "--max-events",
            type=click.IntRange(1, MAX_MAX_EVENTS),
            default=max_events,
            help="Events in each shard, past which its oldest sessions leave.",
        ),
        click.option(
            "--max-bytes",
            type=click.IntRange(min=1),
            help="Memory for each shard, names included. By default 48 for each of --max-events.",
        ),
        click.option(
            "--max-catalogue-bytes",
            type=click.IntRange(min=1),
            help="Memory for the catalogue. By default --max-bytes if that is set, or else 1 GB.",
        ),
        click.option("--max-age", type=DURATION, help="Sessions leave at this age, such as 30d."),
        click.option("--frozen", is_flag=True, help="Stop the scorer's weights from learning."),
    )

    def decorate(command: Command) -> Command:
        @options
        @wraps(command)
        def configured(scorer_option: Any, **others: Any) -> Any:
            caps = "max_events", "max_bytes", "max_catalogue_bytes", "max_age"
            names = "scorer", "min_visitors", *caps, "frozen"
            own = {
                key: typed(text) for key, text in _merged("scorer_option", scorer_option).items()
            }
            for name in own.keys() & {*names, "shards"}:
                raise click.UsageError(f"{name} is an option of the model, not of its scorer.")
            keywords = own | {name: others.pop(name) for name in names}
            return command(model_options=keywords, **others)

        return configured

    return decorate


def _merged(name: str, given: Any) -> dict[str, str]:
    """Assignments add up key by key: a flag must not drop the password that the file holds."""
    context = click.get_current_context()
    option = next(param for param in context.command.params if param.name == name)
    layers = (context.default_map or {}).get(name), option.value_from_envvar(context)
    lower = [ASSIGNMENT(text, option, context) for layer in layers for text in layer or ()]
    return dict([*lower, *given])


def typed(text: str) -> Any:
    with suppress(ValueError):
        return json.loads(text)
    return text
