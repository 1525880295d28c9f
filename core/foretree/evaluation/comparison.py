"""`evaluate`: the scorers and the baselines on the same clicks."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct

from foretree.errors import InputError
from foretree.evaluation.baselines import BASELINES, LIVE_BASELINES, Baseline
from foretree.evaluation.batches import actions, collect, under_visitor_ids
from foretree.evaluation.metrics import Outcomes
from foretree.evaluation.prefetching import evaluate_prefetching
from foretree.evaluation.results import Accuracy, Evaluation, Lead, Result
from foretree.evaluation.shelves import SHELF_BASELINES, ShelfTasks
from foretree.evaluation.splits import TRAIN_SHARE, sample_clicks, split
from foretree.evaluation.trials import HeldOut, Live, Maker, Run, Streamed, Trial
from foretree.learning.training import Sessions
from foretree.limits import MAX_K, SCORERS
from foretree.model import Model
from foretree.records import PURCHASE, Batch, checked
from foretree.scorers.classic.base import Classic

ALL_BASELINES = BASELINES | LIVE_BASELINES


class Plan(Struct):
    ks: Annotated[list[Annotated[int, Meta(ge=1, le=MAX_K)]], Meta(min_length=1)]
    clicks: Annotated[int, Meta(ge=1)] | None
    steps: Annotated[int, Meta(ge=2)] | None
    seed: int
    models: dict[str, dict[str, Any]] | None


def evaluate(
    sessions: Sessions,
    test: Sessions | None = None,
    *,
    models: Mapping[str, Mapping[str, Any]] | None = None,
    train_share: float | None = None,
    steps: int | None = None,
    live: bool = False,
    shelves: bool | None = None,
    items: Any = None,
    ks: Collection[int] = (10,),
    clicks: int | None = 10_000,
    seed: int = 1,
    learning_curve: bool = False,
    done: Callable[[str], object] = lambda name: None,
) -> Evaluation:
    """Learn the oldest `train_share` of the sessions, and predict a sample of the others' clicks.

    With `test`, all of `sessions` are learned. With `steps`, the test sessions are learned too,
    in that many steps, each after it was predicted. With `live` they are learned click by click.
    `models` names the keywords of each `Model` to try, by default one for each scorer. `items` is
    their catalogue, as `Model.set_items` takes it. `shelves` adds the first model's `recommend`
    and `rank`, by default if there are purchases or a catalogue. `done` is told of each predictor
    that has finished.
    """
    listed = np.asarray([*ks]).tolist() if isinstance(ks, Collection) else ks
    plan = checked(Plan, ks=listed, clicks=clicks, steps=steps, seed=seed, models=models)
    ks = sorted(set(plan.ks))
    categories = {} if items is None else _categories(items)
    scorers = _scorers(models or {name: {"scorer": name} for name in SCORERS}, categories)
    makers: dict[str, Maker] = {**scorers, **(ALL_BASELINES if live else BASELINES)}
    has_probabilities = {name: _warm_up(make) for name, make in makers.items()}

    trial: Trial
    if live:
        if test is not None or steps:
            raise InputError("the live protocol takes neither test sessions nor steps")
        share = TRAIN_SHARE if train_share is None else train_share
        trial = Live.of(sessions, share, plan.clicks, plan.seed)
    else:
        train, test = _divide(sessions, test, train_share, streamed=bool(steps))
        sample = sample_clicks(test, plan.clicks, plan.seed)
        steps = plan.steps and min(plan.steps, len(test.lengths))
        trial = Streamed(train, sample, steps) if steps else HeldOut(train, sample, learning_curve)
    learned_items = list({*trial.train.names, *(trial.clicks.batch.names if steps or live else ())})

    k, runs = ks[-1], {}
    for name, make in makers.items():
        runs[name] = trial.run(make, k)
        done(name)
    results = [
        _result(name, run, ks, learned_items, has_probabilities[name]) for name, run in runs.items()
    ]
    results.sort(key=lambda result: -result.mrr[k].value)
    lead = _lead({name: run.all for name, run in runs.items()}, k)
    unseen = {name: run.unseen for name, run in runs.items()}
    unseen_lead = _lead(unseen, k) if results[0].unseen else None
    found = Evaluation(*trial.sizes(), lead.cases, steps, live, k, results, lead, unseen_lead)
    if not live:
        found.prefetching = evaluate_prefetching(trial.train, trial.clicks.batch, plan.clicks)

    train, test = trial.train, trial.clicks.batch
    if shelves or (shelves is None and (items is not None or PURCHASE in actions(test))):
        if live or not len(train.codes):  # Then the clicks' batch has all the sessions.
            train, test = split(test, train_share or TRAIN_SHARE)
        name, make_first = next(iter(scorers.items()))
        first = {name: make_first().fit(under_visitor_ids(train))}
        tasks = ShelfTasks(train, test, k, plan.clicks, plan.seed).all(categories)
        found.shelves = [task.run(first) for task in tasks]
    return found


def _categories(items: Any) -> dict[str, str]:
    """Nothing else of a catalogue applies: what is sold out today was on sale in the clicks."""
    model = Model()
    model.set_items(items)
    paths = {
        str(name): model.catalogue.category_of(id) for name, id in model.store.vocabulary.items()
    }
    if not any(paths.values()):
        raise InputError(
            "no item of the catalogue has a `category`, and nothing else of it is used"
        )
    return {name: path for name, path in paths.items() if path}


def _scorers(
    models: Mapping[str, Mapping[str, Any]], categories: Mapping[str, str]
) -> dict[str, Callable[[], Model]]:
    def make(keywords: Mapping[str, Any]) -> Model:
        model = Model(**keywords)
        model.set_items(entries)
        return model

    if taken := models.keys() & {*ALL_BASELINES, *SHELF_BASELINES}:
        raise InputError(f"{min(taken)} is the name of a baseline, and those are always tried")
    entries = [{"item": item, "category": category} for item, category in categories.items()]
    return {name: partial(make, keywords) for name, keywords in models.items()}


def _warm_up(make: Maker) -> bool:
    """Compile before anything is timed. Returns whether the scores are probabilities."""
    predictor = make().fit([["a", "b", "c"]])
    predictor.predict_many([["a"]])
    if isinstance(predictor, Baseline):
        return predictor.has_probabilities
    return not isinstance(predictor.scorer, Classic)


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


def _lead(outcomes: dict[str, Outcomes], k: int) -> Lead:
    ranks = {name: each.reciprocal_ranks(k) for name, each in outcomes.items()}
    return Lead.of(ranks, ALL_BASELINES, next(iter(outcomes.values())).sessions)


def _accuracy(outcomes: Outcomes, ks: list[int]) -> Accuracy:
    return Accuracy({k: outcomes.hit_rate(k) for k in ks}, {k: outcomes.mrr(k) for k in ks})


def _result(
    name: str, run: Run, ks: list[int], learned_items: list[str], has_probabilities: bool
) -> Result:
    outcomes, accuracy = run.all, _accuracy(run.all, ks)
    calibration = outcomes.calibration() if has_probabilities else []
    return Result(
        name=name,
        is_baseline=name in ALL_BASELINES,
        hit_rate=accuracy.hit_rate,
        mrr=accuracy.mrr,
        unseen=_accuracy(run.unseen, ks) if len(run.unseen.places) else None,
        coverage={k: outcomes.coverage(k, learned_items) for k in ks},
        answered=outcomes.answered(),
        seconds_per_query=outcomes.seconds / len(outcomes.places),
        calibration_error=outcomes.calibration_error() if calibration else None,
        calibration=calibration,
        thresholds=outcomes.thresholds(),
        learning_curve=run.curve,
    )
