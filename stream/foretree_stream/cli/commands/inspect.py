import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from foretree_stream.cli.options import state_option
from foretree_stream.terminal import json_flag, print_json, print_table

if TYPE_CHECKING:
    from foretree.model import Model

SIZES = "sessions", "events", "bytes"


@click.command()
@state_option
@click.option("--sessions", is_flag=True, help="Print every stored session, as JSON Lines.")
@json_flag
def inspect(state: Path, sessions: bool, as_json: bool) -> None:
    """Check a state directory, and show what it holds."""
    from foretree.model import Model

    model = Model.load(state)
    if sessions:
        stored = model.store.export().sessions()
        sys.stdout.writelines(json.dumps({"items": items}) + "\n" for items in stored)
    elif as_json:
        print_json(_describe(model))
    else:
        _show(_describe(model))


def _describe(model: "Model") -> dict[str, Any]:
    stats = model.stats()
    shards: list[dict[str, Any]] = [
        {"shard": name}
        | {size: getattr(stats[name], size) for size in SIZES}
        | {"offset": shard.position.offset if shard.position else None}
        for name, shard in model.store.shards.items()
    ]
    return {size: sum(shard[size] for shard in shards) for size in SIZES} | {
        "items": len(model.store.vocabulary),
        "options": model.options.keywords({}),
        "shards": shards,
        "popular": [{"item": item, "share": share} for item, share in model.popular()],
    }


def _show(facts: dict[str, Any]) -> None:
    sizes = "{sessions:,} sessions, {events:,} events and {items:,} items, in {bytes:,} bytes"
    click.echo(sizes.format(**facts))
    click.echo(", ".join(f"{name}={value!r}" for name, value in facts["options"].items()) + "\n")
    print_table(list(facts["shards"][0]), [list(shard.values()) for shard in facts["shards"]])
    click.echo()
    popular = [list(entry.values()) for entry in facts["popular"]]
    print_table(["most frequent", "share of events"], popular)
