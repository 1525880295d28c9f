"""Predicting from the shards of all processes."""

from collections.abc import Sequence
from contextlib import closing
from itertools import chain

import numpy as np

from foretree.answering.item_stats import item_stats
from foretree.answering.questions import OwnShards, Question
from foretree.answering.requests import Request
from foretree.answering.selection import best_of
from foretree.answering.shards import Shards
from foretree.kernels.jit import Singles
from foretree.options import MinVisitors
from foretree.records import Prediction
from foretree.scorers.blend.split.report import Report, Wanted, is_sound, make_report
from foretree.scorers.blend.split.scoring import Scoring


class AskReport(Question[Report]):
    wanted: Wanted
    min_visitors: MinVisitors

    def answer(self, own: OwnShards) -> Report:
        return make_report(own.store, self.wanted, self.min_visitors)

    def accepts(self, reply: Report) -> bool:
        return is_sound(reply, self.wanted, self.min_visitors)


def predict(
    shards: Shards, weights: Singles, requests: Sequence[Request]
) -> list[list[Prediction]]:
    answers: list[list[Prediction]] = [[] for _ in requests]
    if numbers := [number for number, request in enumerate(requests) if request.items]:
        asked = [requests[number] for number in numbers]
        queries = [list(map(str, request.items or ())) for request in asked]
        with closing(Scoring(shards.store, shards.catalogue, queries)) as scoring:
            for number, answer in zip(numbers, _predict(shards, weights, asked, scoring)):
                answers[number] = answer
    return answers


def _predict(
    shards: Shards, weights: Singles, requests: Sequence[Request], scoring: Scoring
) -> list[list[Prediction]]:
    scoring.gather(lambda wanted: shards.gather(AskReport(wanted, shards.min_visitors)))
    answers = [
        best_of(shards, request, *scoring.shortlist(number, weights))
        for number, request in enumerate(requests)
    ]
    short = [number for number, request in enumerate(requests) if len(answers[number]) < request.k]
    candidates = [scoring.everything(number, weights) for number in short]
    private = _private(shards, list(chain.from_iterable(names for names, _ in candidates)))
    for number, (names, scores) in zip(short, candidates):
        is_public = np.array([name not in private for name in names], np.bool_)
        answers[number] = best_of(shards, requests[number], names, scores, is_public)
    return answers


def _private(shards: Shards, names: list[str]) -> set[str]:
    if not names or shards.min_visitors == 1:
        return set()
    stats = item_stats(shards, names)
    return {name for name, is_public in zip(stats.names, stats.is_public) if not is_public}
