from pathlib import Path
from typing import Any

import click

from foretree.limits import MAX_SHARDS
from foretree_stream.cli.inputs import Inputs, reads_files
from foretree_stream.cli.options import model_options, state_option
from foretree_stream.cli.states import editing, is_set
from foretree_stream.terminal import json_flag, print_json


@click.command()
@state_option
@click.option("--shards", type=click.IntRange(1, MAX_SHARDS), default=1, help="Of a new model.")
@model_options()
@json_flag
@reads_files()
def train(
    inputs: Inputs, state: Path, shards: int, model_options: dict[str, Any], as_json: bool
) -> None:
    """Learn files into a state directory, with no broker.

    The sessions are added to those that the directory holds, and its model keeps the options
    that you do not give. If a file cannot be read, the directory stays as it was.
    """
    changes = {name: value for name, value in model_options.items() if is_set(name)}
    with editing(state, shards, **changes) as model:
        if is_set("shards") and shards != len(model.store.own_shards()):
            raise click.UsageError(f"{state} has its shards already: --shards is for a new model.")
        model.fit(inputs.batches())
    stats = model.stats().values()
    sessions, events, evicted = (
        sum(getattr(shard, name) for shard in stats) for name in ("sessions", "events", "evicted")
    )
    if evicted:
        click.echo(
            f"The oldest {evicted:,} sessions left to keep within --max-events "
            f"({model.options.max_events:,} for each shard)"
            f"{' and --max-age' if model.options.max_age else ''}.",
            err=True,
        )
    if as_json:
        print_json({"sessions": sessions, "events": events, "evicted": evicted})
    else:
        click.echo(f"{state} now holds {sessions:,} sessions and {events:,} events.")
