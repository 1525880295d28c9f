"""`Engine`: the one way from requests to answers."""

from collections.abc import Callable, Sequence
from itertools import compress

from foretree.answering import privacy
from foretree.answering.history import history
from foretree.answering.item_stats import item_stats
from foretree.answering.onward import add_onward
from foretree.answering.popular import popular
from foretree.answering.requests import Answer, Request, check_purpose
from foretree.answering.shards import Shards
from foretree.answering.shelves.filling import answer_of, fill
from foretree.answering.shelves.ranking import rank
from foretree.answering.trails import with_trails
from foretree.errors import InputError


class Engine:
    """Any thread may ask. `shards` is called for each batch, which gets a view of its own."""

    def __init__(self, shards: Callable[[], Shards]) -> None:
        self.shards = shards

    def answer(
        self,
        requests: Sequence[Request],
        trusted: bool = True,
        onward: bool = False,
        fallback: bool = True,
    ) -> list[Answer]:
        """An answer for each request, under that request's own filters.

        A caller who is not `trusted` can name no session, and learns nothing of rare items.
        `onward` adds the chance of another click. With the `fallback`, popular items fill an
        answer for which the scorer has no evidence.
        """
        shards, aliases = self.shards(), []
        if trusted:
            requests = with_trails(shards, requests)
        else:
            for request in requests:
                privacy.check_stranger(request)
            if private := privacy.private_items(shards, requests):
                aliases = [privacy.aliases_for(request, private) for request in requests]
                requests = list(map(privacy.under_aliases, requests, aliases))

        plain = list(map(Request.is_prediction, requests))
        if all(plain):
            answers = _predict(shards, requests, fallback)
        else:
            predicted = iter(_predict(shards, list(compress(requests, plain)), fallback))
            answers = [
                next(predicted) if is_plain else _answer_alone(shards, request, trusted)
                for request, is_plain in zip(requests, plain)
            ]
        if onward:
            add_onward(shards, answers)

        for answer, names in zip(answers, aliases):
            privacy.restore_names(answer, names)
        if shards.partial:
            for answer in answers:
                answer.partial = True
        return answers


def _predict(shards: Shards, requests: Sequence[Request], fallback: bool) -> list[Answer]:
    answers = [
        Answer(predictions, "model", request.items or [])
        for request, predictions in zip(requests, shards.predict(requests))
    ]
    if fallback:
        _fall_back(shards, requests, answers)
    return answers


def _answer_alone(shards: Shards, request: Request, trusted: bool) -> Answer:
    """A history, a ranking or a shelf. Only the catalogue can tell that some of these are wrong."""
    try:
        check_purpose(request)
        if request.history:
            assert request.visitor is not None
            return Answer([], "none", [], sessions=history(shards, request.visitor))
        if request.candidates is not None:
            return rank(shards, request)
        return answer_of(fill(shards, request, trusted), request)
    except InputError as error:
        return Answer([], "none", request.items or [], error=str(error))


def _fall_back(shards: Shards, requests: Sequence[Request], answers: list[Answer]) -> None:
    """Add popular items where the scorer only handed back the query's own."""
    echoes = [(request, answer) for request, answer in zip(requests, answers) if _is_echo(answer)]
    if not echoes:
        return
    known: set[str] = set()
    if names := [str(item) for _, answer in echoes if answer.predictions for item in answer.query]:
        stats = item_stats(shards, names)
        known.update(compress(stats.names, stats.counts))
    thin = [
        (request, answer)
        for request, answer in echoes
        if len(answer.predictions) < request.k or known.isdisjoint(map(str, answer.query))
    ]
    if not thin:
        return
    for (request, answer), spares in zip(thin, popular(shards, [request for request, _ in thin])):
        offered = {item for item, _ in answer.predictions}
        if spares := [each for each in spares if each.item not in offered]:
            filled = [*answer.predictions, *spares][: request.k]
            answer.predictions = sorted(filled, key=lambda each: -each.score)
            answer.source = "popular"
        elif not offered or known.isdisjoint(map(str, answer.query)):
            answer.predictions, answer.source = [], "none"


def _is_echo(answer: Answer) -> bool:
    if len(answer.predictions) > len(answer.query):
        return False
    return set(map(str, answer.query)).issuperset(item for item, _ in answer.predictions)
