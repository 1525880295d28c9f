"""`Engine`: the one way from requests to answers."""

from collections.abc import Callable, Sequence
from itertools import compress

from foretree.answering import privacy
from foretree.answering.item_stats import item_stats
from foretree.answering.onward import chances_of_going_on
from foretree.answering.popular import popular
from foretree.answering.requests import Answer, Request
from foretree.answering.shards import Shards
from foretree.answering.trails import with_trails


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
            private = privacy.private_items(shards, requests)
            aliases = [privacy.aliases_for(request, private) for request in requests]
            requests = list(map(privacy.under_aliases, requests, aliases))

        answers = [
            Answer(predictions, "model", request.items or [])
            for request, predictions in zip(requests, shards.predict(requests))
        ]
        if fallback:
            _fall_back(shards, requests, answers)
        if onward:
            chances = chances_of_going_on(shards, [answer.query for answer in answers])
            for answer, chance in zip(answers, chances):
                answer.onward = chance

        for answer, names in zip(answers, aliases):
            privacy.restore_names(answer, names)
        if shards.partial:
            for answer in answers:
                answer.partial = True
        return answers


def _fall_back(shards: Shards, requests: Sequence[Request], answers: list[Answer]) -> None:
    """Add popular items where the scorer only handed back the query's own."""
    echoes = [(request, answer) for request, answer in zip(requests, answers) if _is_echo(answer)]
    if not echoes:
        return
    known: set[str] = set()
    if names := [str(item) for _, answer in echoes if answer.predictions for item in answer.query]:
        stats = item_stats(shards, names)
        known.update(compress(stats.names, stats.events))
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
