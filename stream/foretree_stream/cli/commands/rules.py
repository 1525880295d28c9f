from typing import Any

import click

from foretree_stream.cli.mining.flags import refuse_typed, run_flags, search_flags


@click.command()
@search_flags
@click.option(
    "--min-confidence",
    type=click.FloatRange(0, 1),
    default=0.5,
    help="The share of the left side's sessions that must hold the right side.",
)
@click.option("--min-lift", type=click.FloatRange(min=0), default=0, help="1 is mere chance.")
@click.option("--itemsets", is_flag=True, help="Print the frequent itemsets, in place of rules.")
@run_flags
def rules(
    min_confidence: float, min_lift: float, itemsets: bool, output: str, as_json: bool, **flags: Any
) -> None:
    """Find what is viewed together, in files, a snapshot or a running service.

    \b
    The rules that at least 1% of the sessions bear out:
      foretree rules clicks.csv --min-support 1% --min-confidence 0.6
    """
    from foretree.mining.queries import ItemsetQuery, RuleQuery
    from foretree.records import checked
    from foretree_stream.cli.mining.formats import show
    from foretree_stream.cli.mining.sources import Source

    source = Source.take(flags)
    if flags["min_support"] is None:
        raise click.UsageError("Give --min-support.")
    if itemsets:
        refuse_typed({"min_confidence", "min_lift"}, "--itemsets")
        query = checked(ItemsetQuery, **flags)
    else:
        query = checked(RuleQuery, min_confidence=min_confidence, min_lift=min_lift, **flags)
    show(query.noun, source.mine(query), "json" if as_json else output)
