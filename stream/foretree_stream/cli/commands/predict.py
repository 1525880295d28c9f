from pathlib import Path
from typing import Any

import click

from foretree.limits import MAX_MIN_VISITORS, SCORERS
from foretree_stream.cli.answers import query_options, show_answer
from foretree_stream.cli.options import state_option


@click.command()
@state_option
@query_options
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
    explain: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Predict what follows the ITEMs from a state directory, with no broker.

    Prints a score and an item on each line, best first.
    """
    from foretree.answering.requests import request_for
    from foretree.model import Model

    model = Model.load(state, **{name: v for name, v in options.items() if v is not None})
    (answer,) = model.engine.answer([request_for(items, **filters)])
    is_explained = explain and answer.source == "model"
    shown = model.explain(items, **filters) if is_explained else answer.predictions
    show_answer(shown, answer.source, as_json)
