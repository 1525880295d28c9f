"""The query box: the answer of `/v1/predict`, with what a person needs to make sense of it."""

from collections.abc import Sequence
from itertools import compress, pairwise
from typing import Annotated, Literal

from msgspec import Meta, Struct

from foretree.answering.item_stats import item_stats
from foretree.answering.requests import Request, Source
from foretree.records import Item
from foretree_stream.http.backend import Backend

PREDICTIONS = 10
MOST_ITEMS = 1_000
CONTEXT = 2
"""Steps that an excerpt shows on each side of the matched step and of the predicted one."""


class Query(Struct, forbid_unknown_fields=True):
    items: Annotated[list[Item], Meta(min_length=1, max_length=MOST_ITEMS)]


class Step(Struct):
    item: str
    role: Literal["matched", "predicted", "other", "gap"]


class Row(Struct):
    item: str
    score: float
    evidence: dict[str, float]
    excerpts: list[list[Step]]


class Result(Struct):
    source: Source
    partial: bool
    unknown: list[str]
    """The query's items that neither a stored session nor the catalogue has."""
    private: list[str]
    """Those that too few visitors have seen for a caller without the token to learn of them."""
    is_explained: bool
    rows: list[Row]


def try_query(backend: Backend, items: list[Item]) -> Result:
    query = list(map(str, items))
    (answer,) = backend.engine.answer([Request(items=items, k=PREDICTIONS)])
    stats = item_stats(backend.engine.shards(), query)
    is_known = (stats.counts > 0) | stats.is_listed
    unknown = list(compress(stats.names, ~is_known))
    private = list(compress(stats.names, is_known & ~stats.is_public))
    rows = {item: Row(item, score, {}, []) for item, score in answer.predictions}
    if is_explained := not backend.settings.split:
        for item, _, evidence, sessions in backend.model.explain(items, PREDICTIONS):
            if item in rows:
                rows[item].evidence = evidence
                rows[item].excerpts = [excerpt(session, query, item) for session in sessions]
    return Result(answer.source, answer.partial, unknown, private, is_explained, [*rows.values()])


def excerpt(session: Sequence[str], query: Sequence[str], predicted: str) -> list[Step]:
    """The steps around the predicted item and around the query item that led to it."""
    newest = next((item for item in reversed(query) if item in session), None)
    matches = [place for place, item in enumerate(session) if item == newest]
    roles: dict[int, Literal["matched", "predicted"]] = dict.fromkeys(matches[-1:], "matched")
    if pairs := _neighbouring_pairs(session, newest, predicted):
        # The nearest pair in which the prediction comes after the match, else the nearest.
        matched, after = min(pairs, key=lambda pair: (pair[1] < pair[0], abs(pair[1] - pair[0])))
        roles = {matched: "matched", after: "predicted"}
    elif predicted in session:
        roles[session.index(predicted)] = "predicted"
    steps: list[Step] = []
    for place, item in enumerate(session):
        if any(abs(place - centre) <= CONTEXT for centre in roles):
            steps.append(Step(item, roles.get(place, "other")))
        elif not steps or steps[-1].role != "gap":
            steps.append(Step("…", "gap"))
    return steps


def _neighbouring_pairs(
    session: Sequence[str], matched: str | None, predicted: str
) -> list[tuple[int, int]]:
    """Places of the two items with neither between them. The nearest pair is among these."""
    places = [place for place, item in enumerate(session) if item in (matched, predicted)]
    pairs = [*pairwise(places), *pairwise(reversed(places))]
    return [
        (one, other)
        for one, other in pairs
        if (session[one], session[other]) == (matched, predicted)
    ]
