from pathlib import Path
from typing import Any

import click

from foretree_stream.cli.inputs import check_target
from foretree_stream.cli.mining.flags import POSITIVE, refuse_typed, run_flags, search_flags


@click.command()
@search_flags
@click.option("--top", type=POSITIVE, help="Only this many, the most frequent. Needs no support.")
@click.option("--min-length", type=POSITIVE, default=1, help="The fewest items in a pattern.")
@click.option("--contains", metavar="ITEM", multiple=True, help="An item that must be in it.")
@click.option("--max-gap", type=click.IntRange(min=0), help="Items that may be skipped at a time.")
@click.option("--regex", help="What a whole pattern must match, such as '/ .* /checkout'.")
@click.option("--closed", is_flag=True, help="Drop what a longer pattern has all the sessions of.")
@click.option(
    "--matching",
    metavar="ITEM",
    multiple=True,
    help="Print the sessions that hold these items in this order, in place of patterns.",
)
@click.option(
    "--flow",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Also draw the main paths in this HTML file.",
)
@run_flags
def patterns(
    matching: tuple[str, ...], flow: Path | None, output: str, as_json: bool, **flags: Any
) -> None:
    """Find the paths that many sessions take, in files, a snapshot or a running service.

    \b
    The ten commonest ways to the checkout:
      foretree patterns access.log --top 10 --regex '.+ /checkout'
    """
    from foretree.mining.expression import Expression
    from foretree.mining.flow import flow_page, main_paths, top_paths
    from foretree.mining.queries import PatternQuery, Query, SessionQuery
    from foretree.records import checked
    from foretree_stream.cli.mining.formats import show
    from foretree_stream.cli.mining.sources import Source

    source = Source.take(flags)
    if flow:
        check_target(flow, "--flow", source.inputs.paths)
    query: Query
    if matching:
        refuse_typed({"flow", *flags} - {"max_gap"}, "--matching")
        query = checked(SessionQuery, pattern=matching, max_gap=flags["max_gap"])
    elif flags["min_support"] is None and flags["top"] is None:
        raise click.UsageError("Give --min-support or --top.")
    else:
        query = checked(PatternQuery, **flags)
        Expression(query.regex or ".")  # A slip should show before the files are read.
    results = source.mine(query)
    if flow and isinstance(query, PatternQuery):
        paths = top_paths(source.mine, query) if query.top else main_paths(results)
        page = flow_page(paths, source.name(), source.session_count(), query.max_gap)
        try:
            flow.write_text(page, encoding="utf-8")
        except OSError as error:
            raise click.FileError(str(flow), error.strerror) from None
    show(query.noun, results, "json" if as_json else output)
