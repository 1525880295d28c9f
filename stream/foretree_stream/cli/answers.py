"""What the commands that ask share: the flags of a query, and how its answer is shown."""

from collections.abc import Mapping, Sequence
from functools import wraps
from typing import Any

import click

from foretree.limits import MAX_K
from foretree_stream.cli.names import expand
from foretree_stream.cli.options import Command, Decorator, flags
from foretree_stream.terminal import json_flag, print_json, printable

NOTES = {"popular": "Nothing is known to follow this, so the most popular items fill the list."}
"""What to tell of an answer, by its source."""

items_argument = click.argument("items", metavar="[ITEM]...", nargs=-1, callback=expand)


def items_option(flag: str, help: str) -> Decorator:
    return click.option(flag, metavar="ITEM", multiple=True, callback=expand, help=help)


def query_options(command: Command) -> Command:
    """Give the command `items`, `as_json`, and `filters`: the other keywords of `predict`."""

    @flags(
        items_argument,
        click.option("-k", type=click.IntRange(1, MAX_K), default=10, help="How many to offer."),
        items_option("--exclude", "Never offer this item."),
        items_option("--only", "Offer none but these items."),
        click.option("--exclude-seen", is_flag=True, help="Offer none of the query's own items."),
        json_flag,
    )
    @wraps(command)
    def with_filters(only: tuple[str, ...], **others: Any) -> Any:
        filters = {name: others.pop(name) for name in ("k", "exclude", "exclude_seen")}
        return command(filters=filters | {"only": only or None}, **others)

    return with_filters


def show_answer(
    predictions: Sequence[Any],
    source: str,
    as_json: bool,
    partial: bool = False,
    notes: Mapping[str, str] = NOTES,
) -> None:
    """Print predictions or explanations. JSON has the shape of a reply on the topic."""
    if as_json:
        answer = {"predictions": [each._asdict() for each in predictions], "source": source}
        return print_json(answer | {"partial": True} if partial else answer)
    # Plain lines, since loading the table library would take longer than the prediction.
    for prediction in predictions:
        click.echo(f"{prediction.score:.3f}  {printable(prediction.item)}")
        if hasattr(prediction, "evidence"):
            _show_reasons(prediction.evidence, prediction.sessions)
    if not predictions:
        click.echo("There is nothing to offer.", err=True)
    elif source in notes:
        click.echo(notes[source], err=True)
    if partial:
        click.echo("This answer is partial: a shard did not contribute.", err=True)
    return None


def _show_reasons(evidence: dict[str, float], sessions: list[list[str]]) -> None:
    for kind, amount in sorted(evidence.items(), key=lambda entry: -abs(entry[1])):
        click.echo(f"       {amount:+.3f}  {kind}")
    for session in sessions:
        click.echo(f"       as in   {printable(' → '.join(session))}")
