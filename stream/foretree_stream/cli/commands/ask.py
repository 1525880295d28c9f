from typing import TYPE_CHECKING, Any

import click

from foretree_stream.cli.answers import query_options, show_answer
from foretree_stream.cli.services import service_options, timeout_option

if TYPE_CHECKING:
    from foretree_stream.client.futures import FutureClient


@click.command()
@service_options
@query_options
@click.option("--session", metavar="ID", help="The ITEMs continue this open session.")
@click.option("--visitor", metavar="ID", help="The ITEMs continue this visitor's open session.")
@timeout_option
def ask(
    items: tuple[str, ...],
    client: "FutureClient",
    filters: dict[str, Any],
    as_json: bool,
    **whose: Any,
) -> None:
    """Ask the running service what follows the ITEMs.

    Prints a score and an item on each line, best first.
    """
    answer = client.predict(items, **filters, **whose).result()
    show_answer(answer, answer.source, as_json, answer.partial)
