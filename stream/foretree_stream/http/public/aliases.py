"""To a stranger, an item that too few visitors have seen is like one that nobody has.

`min_visitors` keeps such an item out of answers. Asking about it would still tell: the likeliest
page after `/users/alice` is the one that Alice opened. So it is asked about under an alias.
"""

from collections.abc import Callable

from msgspec.structs import replace

from foretree import Model
from foretree.answering import Wish
from foretree.limits import MAX_K
from foretree_stream.protocol.wire import Reply, Request
from foretree_stream.replies import Shards


def answer_strangers(
    model: Model, answer: Callable[..., list[Reply]], requests: list[Request], shards: Shards
) -> list[Reply]:
    names = {str(item) for request in requests for item in request.items or ()}
    if not (rare := _rare(model, shards, names)):
        return answer(requests, shards=shards)
    aliases = [_aliases(request, rare) for request in requests]
    replies = answer(list(map(_renamed, requests, aliases)), shards=shards)
    for reply, alias_of in zip(replies, aliases):
        name_of = {alias: name for name, alias in alias_of.items()}
        for each in reply.predictions:  # A reply may hand back its own request's items.
            each.item = name_of.get(each.item, each.item)
    return replies


def _rare(model: Model, shards: Shards, names: set[str]) -> set[str]:
    """Those that the popular fallback would not offer, and that the catalogue does not name."""
    min_visitors = model.options.min_visitors
    listed = tuple(names - model.store.vocabulary.unavailable_names)
    if min_visitors == 1 or not listed:
        return set()
    parts = [listed[at : at + MAX_K] for at in range(0, len(listed), MAX_K)]
    wishes = [Wish(len(part), min_visitors, (), part, False) for part in parts]
    offered = shards.popular([[] for _ in parts], wishes)
    return set(listed).difference(item for part in offered for item, _ in part)


def _aliases(request: Request, rare: set[str]) -> dict[str, str]:
    names = map(str, request.items or ())
    return {name: f"\0{place}" for place, name in enumerate(names) if name in rare}


def _renamed(request: Request, alias_of: dict[str, str]) -> Request:
    if not alias_of:
        return request
    items, exclude, only = (
        names and [alias_of.get(str(name), name) for name in names]
        for names in (request.items, request.exclude, request.only)
    )
    return replace(request, items=items, exclude=exclude, only=only)
