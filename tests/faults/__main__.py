"""`python -m tests.faults`: the long form of the fault suite."""

import logging
import random
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from tests.faults.faults import FAULTS, restart_the_broker, survive
from tests.support import Broker

ROUND = [fault for fault in FAULTS for _ in range(1 if fault is restart_the_broker else 4)]
"""The faults on one topic. A new topic then keeps the cost of each check from growing."""


@click.command()
@click.option("--faults", "least", default=200, show_default=True, help="At least this many.")
@click.option("--seed", default=0, show_default=True, help="Of the traffic and the faults.")
@click.option("--split", is_flag=True, help="Break split processes, and not replicas.")
def main(least, seed, split):
    """Break a loaded service on a real broker, again and again, and check it each time."""
    logging.disable()  # The clients complain at length while the broker is away.
    happened, outcomes, restores = Counter(), Counter(), 0
    while happened.total() < least:
        faults = random.Random(seed).sample(ROUND, len(ROUND))
        click.echo(f"Seed {seed}, after {happened.total()} faults")
        with TemporaryDirectory() as folder, Broker(Path(folder, "kafka")) as broker:
            result = survive(faults, broker, Path(folder), seed, split, _report)
        happened, outcomes, restores = (
            happened + result[0],
            outcomes + result[1],
            restores + result[2],
        )
        seed += 1
    click.echo(f"\nSurvived {happened.total()} faults, with {restores} restores from snapshots:")
    for kind, count in sorted(happened.items()):
        click.echo(f"{count:8,}  {kind}")
    for outcome, count in sorted(outcomes.items()):
        click.echo(f"{count:8,}  requests {outcome}")


def _report(seen):
    click.echo(f"{time.strftime('%X')}  survived: {seen}")


if __name__ == "__main__":
    main(prog_name="python -m tests.faults")
