import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from foretree.limits import MAX_K, SCORERS
from foretree_stream.cli.inputs import Inputs, check_target, reads_files
from foretree_stream.cli.options import typed
from foretree_stream.terminal import (
    file_names,
    json_flag,
    print_json,
    print_table,
    printable,
    progress,
)

if TYPE_CHECKING:
    from foretree.evaluation import Estimate, Evaluation
    from foretree.evaluation.results import Result

ACCURACY = "Predictor", "Hit rate", "MRR", "Unseen hits", "Unseen MRR"
REACH = "Predictor", "Coverage", "Answered", "µs/query"
SHELF = "Predictor", "Hit rate", "MRR", "Precision"
STREAM_STEPS = 40


@click.command()
@click.option(
    "--scorer",
    "scorers",
    metavar="NAME[,KEY=VALUE...]",
    multiple=True,
    help="A scorer to try, such as cpt,window=3 or blend,min_visitors=3.  [default: all four]",
)
@click.option(
    "-k", "ks", type=click.IntRange(1, MAX_K), multiple=True, default=[10], help="Judge the top k."
)
@click.option(
    "--train-share",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help="The oldest sessions, to learn first.  [default: 0.8, or none with --stream]",
)
@click.option(
    "--test",
    "tests",
    type=click.Path(exists=True, dir_okay=False),
    multiple=True,
    help="Learn all of FILE..., and predict this file.",
)
@click.option("--stream", is_flag=True, help="Learn the test sessions too, once predicted.")
@click.option(
    "--steps",
    type=click.IntRange(min=2),
    help=f"Stream in this many steps.  [default: {STREAM_STEPS} with --stream]",
)
@click.option("--live", is_flag=True, help="Learn and predict click by click, in order of time.")
@click.option(
    "--shelves/--no-shelves",
    default=None,
    help="Also judge each shelf, and rank.  [default: if there are purchases or a catalogue]",
)
@click.option(
    "--catalogue",
    type=click.Path(exists=True, dir_okay=False),
    help="A file of items with their categories, as `catalogue load` takes it.",
)
@click.option(
    "--clicks", type=click.IntRange(min=0), default=10_000, help="How many to predict: 0 is all."
)
@click.option("--seed", default=1, help="Draws the clicks.")
@click.option(
    "--html",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Also write a report with plots to this file.",
)
@json_flag
@reads_files()
def evaluate(
    inputs: Inputs,
    scorers: tuple[str, ...],
    tests: tuple[str, ...],
    stream: bool,
    steps: int | None,
    catalogue: str | None,
    clicks: int,
    html: Path | None,
    as_json: bool,
    **plan: Any,
) -> None:
    """Measure how well each scorer predicts your clicks, beside simple baselines.

    Each predictor learns the oldest sessions, and is asked for clicks of the newer ones.
    """
    from foretree import evaluation
    from foretree.feeds import read_catalogue

    if html:
        check_target(html, "--html", [*inputs.paths, *tests, *filter(None, [catalogue])])
    models = {text: _keywords(text) for text in scorers or SCORERS}
    test = dataclasses.replace(inputs, paths=tests).batches(progress=False) if tests else None
    baselines = evaluation.BASELINES | (evaluation.LIVE_BASELINES if plan["live"] else {})
    with progress("Evaluating", len(models) + len(baselines)) as advance:
        found = evaluation.evaluate(
            inputs.batches(progress=False),
            test,
            models=models,
            steps=steps or (STREAM_STEPS if stream else None),
            items=catalogue and read_catalogue(catalogue),
            clicks=clicks or None,
            learning_curve=bool(html),
            done=lambda name: advance(1),
            **plan,
        )
    if as_json:
        print_json(found)
    else:
        _print_tables(found)
    if html:
        title = file_names([*inputs.paths, *tests])
        try:
            html.write_text(evaluation.html_report(found, title), encoding="utf-8")
        except OSError as error:
            raise click.FileError(str(html), error.strerror) from error
        click.echo(f"Wrote {printable(html)}", err=True)


def _keywords(text: str) -> dict[str, Any]:
    """The keywords for a `Model` in `NAME,KEY=VALUE,...`."""
    scorer, *assignments = map(str.strip, text.split(","))
    pairs = [assignment.partition("=") for assignment in assignments]
    if scorer not in SCORERS or not all(equals for _, equals, _ in pairs):
        raise click.BadParameter(
            f"{text!r} is not one of {', '.join(SCORERS)}, with options as in cpt,window=3",
            param_hint="--scorer",
        )
    return {key.strip(): typed(value) for key, _, value in pairs} | {"scorer": scorer}


def _print_tables(found: "Evaluation") -> None:
    """Each fits a terminal of 80 columns."""
    click.echo(f"{found.method()}\n")
    for k in found.results[0].mrr:
        rows = [(result.name, *_accuracy(result, k)) for result in found.results]
        _print_table(ACCURACY, rows, f"Top {k}, with 95% margins")
    reach = [
        (
            each.name,
            each.coverage[found.k],
            each.answered.value,
            round(each.seconds_per_query * 1e6),
        )
        for each in found.results
    ]
    _print_table(REACH, reach, "Reach and speed")
    if found.prefetching:
        click.echo(f"{found.prefetching.advice()}\n")
    for shelf in found.shelves:
        figures = [
            (each.name, *map(_with_margin, (each.hit_rate, each.mrr, each.precision)))
            for each in shelf.results
        ]
        print_table(SHELF, figures, f"{shelf.title()}, top {found.k}")
        click.echo(f"{shelf.method}\n{printable(shelf.lead.verdict(found.k, 'cases'))}\n")
    if found.unseen_lead:
        click.echo(printable(f"Unseen next clicks: {found.unseen_lead.verdict(found.k)}"))
    click.echo(printable(f"All next clicks: {found.verdict()}"))


def _print_table(columns: Sequence[str], rows: Iterable[Sequence[object]], title: str) -> None:
    print_table(columns, rows, title)
    click.echo()


def _accuracy(result: "Result", k: int) -> list[str]:
    cells = [_with_margin(result.hit_rate[k]), _with_margin(result.mrr[k])]
    if unseen := result.unseen:
        return [*cells, _with_margin(unseen.hit_rate[k]), _with_margin(unseen.mrr[k])]
    return [*cells, "", ""]


def _with_margin(estimate: "Estimate") -> str:
    margin = max(estimate.high - estimate.value, estimate.value - estimate.low)
    return f"{estimate.value:.3f} ±{f'{margin:.3f}'.removeprefix('0')}"
