from pathlib import Path
from typing import Literal

import click

from foretree.errors import SnapshotError
from foretree_stream.cli.options import state_option


@click.command()
@state_option
@click.option(
    "--at",
    type=click.Choice(["oldest", "newest"]),
    default="oldest",
    help="The record to go on from. Choose newest if the log is a copy of one already learned.",
)
def resume(state: Path, at: Literal["oldest", "newest"]) -> None:
    """Let shards learn again that were halted because their log changed.

    They keep their sessions. A running service goes on at once, a stopped one when it starts.
    """
    from foretree_stream.halts import Halts

    halts = Halts(state)
    if not (halted := halts.all()):
        raise SnapshotError(f"no shard in {state} is halted")
    for name, halt in halted.items():
        halt.resume_at = at
        try:
            halts.write(name, halt)
        except OSError as error:
            raise SnapshotError(f"cannot write in {state}: {error.strerror}") from None
        click.echo(f"Shard {name} goes on from the {at} record. Why it halted: {halt.reason}.")
