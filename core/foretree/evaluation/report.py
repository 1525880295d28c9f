"""An evaluation as one HTML page that loads nothing and runs nothing."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from foretree.evaluation import charts
from foretree.evaluation.metrics import Threshold
from foretree.evaluation.results import Evaluation

SHARES_COVERED = (0.1, 0.25, 0.5, 0.75, 1)


def html_report(evaluation: Evaluation, title: str) -> str:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    results = {result.name: result for result in evaluation.results}
    best = results[evaluation.lead.scorer]
    return environment.get_template("report.html").render(
        title=title,
        evaluation=evaluation,
        results=results,
        best=best,
        choices=_choices(best.thresholds),
        charts=charts,
    )


def _choices(thresholds: list[Threshold]) -> list[Threshold]:
    """A few thresholds to choose from, the strictest first."""
    nearest = (
        min(thresholds, key=lambda threshold: abs(threshold.covered - share))
        for share in (SHARES_COVERED if thresholds else ())
    )
    return list(dict.fromkeys(nearest))
