"""`python -m tests.faults`: the long form of the fault suite."""

import logging
import random
import time
from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from tests.faults.faults import restart_the_broker
from tests.faults.rounds import FAULTS, survive
from tests.support import Broker


@click.command()
@click.argument("mode", type=click.Choice(list(FAULTS)))
@click.option("--faults", "least", default=200, show_default=True, help="At least this many.")
@click.option("--seed", default=0, show_default=True, help="Of the traffic and the faults.")
def main(mode, least, seed):
    """Break a loaded service again and again, and check it each time."""
    logging.disable()  # The clients complain at length while the broker is away.
    # Each round has a new log, which keeps the cost of a check from growing.
    each_round = [f for f in FAULTS[mode] for _ in range(1 if f is restart_the_broker else 4)]
    struck, outcomes = Counter(), Counter()
    with (
        TemporaryDirectory() as data,
        nullcontext() if mode == "standalone" else Broker(Path(data)) as broker,
    ):
        while struck.total() < least:
            faults = random.Random(seed).sample(each_round, len(each_round))
            click.echo(f"Seed {seed}, after {struck.total()} faults")
            with TemporaryDirectory() as folder:
                counts = survive(mode, faults, broker, Path(folder), seed, _report)
            struck, outcomes, seed = struck + counts[0], outcomes + counts[1], seed + 1
    click.echo(f"\nSurvived {struck.total()} faults:")
    for kind, count in sorted(struck.items()):
        click.echo(f"{count:8,}  {kind}")
    for outcome, count in sorted(outcomes.items()):
        click.echo(f"{count:8,}  requests {outcome}")


def _report(fault, has_struck):
    click.echo(f"{time.strftime('%X')}  {fault}{'' if has_struck else ': missed, so not counted'}")


if __name__ == "__main__":
    main(prog_name="python -m tests.faults")
