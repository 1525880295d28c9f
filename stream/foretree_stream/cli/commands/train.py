from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from foretree.limits import MAX_SHARDS
from foretree_stream.cli.inputs import Inputs, reads_files
from foretree_stream.cli.options import model_options, state_option
from foretree_stream.cli.states import editing, is_set
from foretree_stream.terminal import json_flag, print_json

if TYPE_CHECKING:
    from foretree.model import Model
    from foretree.store.shard import ShardStats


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

    The sessions are added to those that the directory holds, unless they are there already. Its
    model keeps the options that you do not give. If a file cannot be read, nothing changes.
    """
    from foretree.store.shard import ShardStats

    changes = {name: value for name, value in model_options.items() if is_set(name)}
    with editing(state, shards, **changes) as model:
        if is_set("shards") and shards != len(model.store.own_shards()):
            raise click.UsageError(f"{state} has its shards already: --shards is for a new model.")
        model.fit(inputs.batches())
    totals = ShardStats(*map(sum, zip(*model.stats().values(), strict=True)))
    for note in _notes(model, totals):
        click.echo(note, err=True)
    if as_json:
        shown = "sessions", "events", "evicted", "duplicates", "forgotten"
        print_json({name: getattr(totals, name) for name in shown})
    else:
        click.echo(f"{state} now holds {totals.sessions:,} sessions and {totals.events:,} events.")


def _notes(model: "Model", totals: "ShardStats") -> Iterator[str]:
    if totals.duplicates:
        yield f"{totals.duplicates:,} sessions were there already, and were not added again."
    if totals.forgotten:
        yield f"{totals.forgotten:,} sessions of erased visitors were left out."
    if totals.evicted:
        limits = model.store.retention
        yield (
            f"The oldest {totals.evicted:,} sessions left to keep within --max-events "
            f"({limits.max_events:,} for each shard), --max-bytes ({limits.max_bytes:,})"
            f"{' and --max-age' if model.options.max_age else ''}."
        )
