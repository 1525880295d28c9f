from typing import TYPE_CHECKING

import click

from foretree.limits import SCORERS

if TYPE_CHECKING:
    from foretree.records import Batch

VISITS = 300


@click.command()
@click.option("--serve-only", is_flag=True, help="Only what `serve` needs with the default scorer.")
def compile(serve_only: bool) -> None:
    """Compile the kernels now, so that no later command has to wait for that.

    They are kept in your user cache folder, or in NUMBA_CACHE_DIR.
    """
    from foretree import Model
    from foretree_stream.service.warmup import warm_up

    for scorer in SCORERS[:1] if serve_only else SCORERS:
        click.echo(f"Compiling the scorer {scorer}", err=True)
        warm_up(Model(scorer), is_split=scorer == "blend")
    if not serve_only:
        click.echo("Compiling training, evaluation and mining", err=True)
        shop = _shop()
        Model().fit(shop).tuner.prepare()  # As a large `fit` does.
        _evaluate_and_mine(shop)
    click.echo("The kernels are compiled.")


def _shop() -> "Batch":
    """A few visitors who come back every hour, to view two items and buy two."""
    import numpy as np

    from foretree.records import PURCHASE, VIEW, Batch

    visits = np.arange(VISITS)
    return Batch(
        list("abcdefg"),
        (visits[:, None] % [7, 5, 3, 2]).astype(np.int32).ravel(),
        np.full(VISITS, 4, np.int32),
        visitors=(1 + visits % 10).astype(np.uint64),
        times=(times := 1e9 + 360.0 * visits),
        event_times=times.repeat(4),
        actions=np.tile(np.array([VIEW, VIEW, PURCHASE, PURCHASE], np.uint8), VISITS),
    )


def _evaluate_and_mine(shop: "Batch") -> None:
    from foretree import Miner
    from foretree.evaluation import evaluate

    for live in False, True:
        evaluate(shop, live=live)
    miner = Miner(shop)
    list(miner.patterns(20, closed=True, contains=["a"]))
    list(miner.rules(20))
    miner.matching(["a", "b"])
