import click

from foretree.limits import SCORERS


@click.command()
@click.option("--serve-only", is_flag=True, help="Only what `serve` needs with the default scorer.")
def compile(serve_only: bool) -> None:
    """Compile the kernels now, so that no later command has to wait for that.

    They are kept in your user cache folder, or in NUMBA_CACHE_DIR.
    """
    from foretree import Model
    from foretree.evaluation import evaluate
    from foretree_stream.service.warmup import warm_up

    for scorer in SCORERS[:1] if serve_only else SCORERS:
        click.echo(f"Compiling the scorer {scorer}", err=True)
        warm_up(Model(scorer), is_split=scorer == "blend")
    if not serve_only:
        click.echo("Compiling evaluation and mining", err=True)
        sessions = [[n % 7, n % 5, n % 3] for n in range(300)]
        evaluate(sessions)
        model = Model().fit(sessions)
        for mine in model.patterns, model.itemsets, model.rules:
            list(mine(min_support=20))
    click.echo("The kernels are compiled.")
