from pathlib import Path
from typing import Any

import click

from foretree.limits import MAX_MIN_VISITORS, SCORERS
from foretree_stream.cli.answers import query_options, show_answer
from foretree_stream.cli.options import state_option


@click.command()
@state_option
@query_options
@click.option(
    "--queries",
    type=click.Path(exists=True, dir_okay=False, allow_dash=True),
    metavar="FILE",
    help="Answer each line of this file: its items, a JSON list of them, or a JSON request.",
)
@click.option("--explain", is_flag=True, help="Show the evidence and sessions behind each item.")
@click.option("--scorer", type=click.Choice(SCORERS), help="[default: the model's own]")
@click.option(
    "--min-visitors",
    type=click.IntRange(1, MAX_MIN_VISITORS),
    help="Offer an item only once this many visitors have seen it.  [default: the model's own]",
)
def predict(
    items: tuple[str, ...],
    state: Path,
    filters: dict[str, Any],
    queries: str | None,
    explain: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Predict what follows the ITEMs from a state directory, with no broker.

    Prints a score and an item on each line, best first. With --queries it prints a line for each
    query: the items between tabs, or with --json the reply.
    """
    from foretree.answering.requests import request_for
    from foretree.model import Model
    from foretree_stream.cli.queries import answer_file

    if queries and (items or explain):
        raise click.UsageError("--queries takes no ITEM and no --explain.")
    model = Model.load(state, **{name: v for name, v in options.items() if v is not None})
    request = request_for(items, **filters)
    if queries:
        answer_file(queries, request, model.engine.answer, as_json)
        return
    (answer,) = model.engine.answer([request])
    is_explained = explain and answer.source == "model"
    shown = model.explain(items, **filters) if is_explained else answer.predictions
    show_answer(shown, answer.source, as_json)
