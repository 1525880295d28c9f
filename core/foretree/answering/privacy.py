"""To a stranger, an item that too few visitors have seen is like one that nobody has.

`min_visitors` keeps such an item out of answers. Asking about it would still tell: the likeliest
page after `/users/alice` is the one that Alice opened. So it is asked about under an alias, which
the model does not know.
"""

from collections.abc import Sequence
from itertools import compress

from msgspec.structs import replace

from foretree.answering.item_stats import item_stats
from foretree.answering.requests import Answer, Request
from foretree.answering.shards import Shards
from foretree.errors import InputError
from foretree.records import Item, Prediction

Aliases = dict[str, str]


def private_items(shards: Shards, requests: Sequence[Request]) -> set[str]:
    """The requests' items that too few visitors have seen, and the catalogue does not know."""
    if shards.min_visitors == 1:
        return set()
    names = {str(item) for request in requests for item in request.items or ()}
    if not names:
        return set()
    stats = item_stats(shards, names)
    return set(compress(stats.names, ~stats.is_public))


def check_stranger(request: Request) -> None:
    if request.session is not None or request.visitor is not None:
        raise InputError("send the trail as `items`: a session or a visitor needs the token")


def aliases_for(request: Request, private: set[str]) -> Aliases:
    names = map(str, request.items or ())
    return {name: f"\0{place}" for place, name in enumerate(names) if name in private}


def under_aliases(request: Request, aliases: Aliases) -> Request:
    if not aliases:
        return request
    items, exclude, only, pin, candidates = (
        names and _renamed(names, aliases)
        for names in (request.items, request.exclude, request.only, request.pin, request.candidates)
    )
    return replace(request, items=items, exclude=exclude, only=only, pin=pin, candidates=candidates)


def restore_names(answer: Answer, aliases: Aliases) -> None:
    """An answer may hand back its own request's items."""
    if aliases:
        names = {alias: name for name, alias in aliases.items()}
        answer.query = _renamed(answer.query, names)
        answer.predictions = [
            Prediction(names.get(item, item), score) for item, score in answer.predictions
        ]


def _renamed(items: list[Item], names: Aliases) -> list[Item]:
    return [names.get(str(item), item) for item in items]
