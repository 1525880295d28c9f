"""`evaluate`: the scorers and the baselines on the same clicks."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Annotated, Any

from msgspec import Meta, Struct

from foretree.errors import InputError
from foretree.evaluation.baselines import BASELINES
from foretree.evaluation.metrics import Outcomes, lead
from foretree.evaluation.results import Evaluation, Lead, Point, Result, Size
from foretree.evaluation.splits import collect, sample_clicks, split
from foretree.evaluation.trials import Maker, Trial
from foretree.learning.training import Sessions
from foretree.limits import MAX_K, SCORERS
from foretree.model import Model
from foretree.records import Batch, checked
from foretree.scorers.classic.base import Classic


class Sizes(Struct):
    ks: Annotated[list[Annotated[int, Meta(ge=1, le=MAX_K)]], Meta(min_length=1)]
    clicks: Annotated[int, Meta(ge=1)] | None
    steps: Annotated[int, Meta(ge=2)] | None


def evaluate(
    sessions: Sessions,
    test: Sessions | None = None,
    *,
    models: Mapping[str, Mapping[str, Any]] | None = None,
    train_share: float | None = None,
    steps: int | None = None,
    ks: Collection[int] = (10,),
    clicks: int | None = 10_000,
    seed: int = 1,
    learning_curve: bool = False,
    done: Callable[[str], object] = lambda name: None,
) -> Evaluation:
    """Learn the oldest `train_share` of the sessions, and predict a sample of the others' clicks.

    With `test`, all of `sessions` are learned. With `steps`, the test sessions are learned too,
    in that many steps, each after it was predicted. `models` names the keywords of each `Model`
    to try, by default one for each scorer. `done` is told of each predictor that has finished.
    """
    ks = sorted(set(checked(Sizes, ks=list(ks), clicks=clicks, steps=steps).ks))
    makers = _makers(models or {name: {"scorer": name} for name in SCORERS})
    has_probabilities = {name: _warm_up(make) for name, make in makers.items()}
    train, test = _divide(sessions, test, train_share, streamed=bool(steps))
    trial = Trial(train, sample_clicks(test, clicks, seed), k := ks[-1])
    steps = steps and min(steps, len(test.lengths))
    catalogue = list({*train.names, *(test.names if steps else ())})

    outcomes, results = {}, []
    for name, make in makers.items():
        found = trial.streamed(make, steps) if steps else trial.held_out(make, learning_curve)
        outcomes[name] = found[0]
        results.append(_result(name, *found, ks, catalogue, has_probabilities[name]))
        done(name)
    results.sort(key=lambda result: -result.mrr[k].value)
    scorer = next(result.name for result in results if not result.is_baseline)
    baseline = next(result.name for result in results if result.is_baseline)
    ahead = Lead(scorer, baseline, lead(outcomes[scorer], outcomes[baseline], k))
    sizes = [Size(len(batch.lengths), len(batch.codes)) for batch in (train, test)]
    return Evaluation(sizes[0], sizes[1], len(trial.clicks.events), steps, k, results, ahead)


def _makers(models: Mapping[str, Mapping[str, Any]]) -> dict[str, Maker]:
    if taken := models.keys() & BASELINES.keys():
        raise InputError(f"{min(taken)} is the name of a baseline, and those are always tried")
    return {**{name: partial(Model, **keywords) for name, keywords in models.items()}, **BASELINES}


def _warm_up(make: Maker) -> bool:
    """Compile before anything is timed. Returns whether the scores are probabilities."""
    predictor = make().fit([["a", "b", "c"]])
    predictor.predict_many([["a"]])
    return not (isinstance(predictor, Model) and isinstance(predictor.scorer, Classic))


def _divide(
    sessions: Sessions, test: Sessions | None, train_share: float | None, streamed: bool
) -> tuple[Batch, Batch]:
    if train_share is not None:
        if test is not None:
            raise InputError("give either test sessions or a training share, not both")
        return split(sessions, train_share)
    if test is None:
        return (collect([]), collect(sessions)) if streamed else split(sessions)
    train = collect(sessions)
    if not (len(train.codes) or streamed):
        raise InputError("there are no sessions to learn from")
    return train, collect(test)


def _result(
    name: str,
    outcomes: Outcomes,
    curve: list[Point],
    ks: list[int],
    catalogue: list[str],
    has_probabilities: bool,
) -> Result:
    calibration = outcomes.calibration() if has_probabilities else []
    return Result(
        name=name,
        is_baseline=name in BASELINES,
        hit_rate={k: outcomes.hit_rate(k) for k in ks},
        mrr={k: outcomes.mrr(k) for k in ks},
        coverage={k: outcomes.coverage(k, catalogue) for k in ks},
        answered=outcomes.answered(),
        seconds_per_query=outcomes.seconds / len(outcomes.places),
        calibration_error=outcomes.calibration_error() if calibration else None,
        calibration=calibration,
        thresholds=outcomes.thresholds(),
        learning_curve=curve,
    )
