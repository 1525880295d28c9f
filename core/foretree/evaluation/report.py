"""An evaluation as one HTML page that loads nothing and runs nothing."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from foretree.evaluation import charts
from foretree.evaluation.metrics import Threshold
from foretree.evaluation.results import FEWEST_CASES, Evaluation
from foretree.options import Options

SHARES_COVERED = (0.1, 0.25, 0.5, 0.75, 1)
SCORER_COLOURS = 5


def html_report(evaluation: Evaluation, title: str) -> str:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    best = next(each for each in evaluation.results if each.name == evaluation.lead.scorer)
    return environment.get_template("report.html").render(
        title=title,
        evaluation=evaluation,
        best=best,
        default_scorer=Options().scorer,
        styles=_styles(evaluation),
        choices=_choices(best.sure_thresholds()),
        calibrated=[
            result
            for result in evaluation.results
            if any(each.clicks >= FEWEST_CASES for each in result.calibration)
        ],
        fewest=FEWEST_CASES,
        charts=charts,
    )


def _styles(evaluation: Evaluation) -> dict[str, str]:
    """The CSS classes that give each predictor its colour."""
    shelves = [each for shelf in evaluation.shelves for each in shelf.results]
    styles = {each.name: "baseline" for each in shelves}
    scorers = [each.name for each in evaluation.results if not each.is_baseline]
    baselines = [each.name for each in evaluation.results if each.is_baseline]
    styles |= {name: f"scorer n{place % SCORER_COLOURS}" for place, name in enumerate(scorers)}
    return styles | {name: f"baseline n{place}" for place, name in enumerate(baselines)}


def _choices(thresholds: list[Threshold]) -> list[Threshold]:
    """A few thresholds to choose from, the strictest first."""
    nearest = (
        min(thresholds, key=lambda threshold: abs(threshold.covered - share))
        for share in (SHARES_COVERED if thresholds else ())
    )
    return list(dict.fromkeys(nearest))
