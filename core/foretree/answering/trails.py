"""A request may name an open session, whose items then come before its own."""

from collections.abc import Sequence
from math import inf, nan
from typing import NamedTuple

from msgspec.structs import replace

from foretree.answering.questions import OwnShards, Question
from foretree.answering.requests import Request
from foretree.answering.shards import Shards
from foretree.limits import MAX_SESSION_LENGTH
from foretree.records import Item, item_name
from foretree.scorers.queries import Codec
from foretree.store.appends import session_key
from foretree.store.store import Store

MAX_OVERLAP = 100
"""How many of a request's items are looked for at the end of the session that it names."""


class Trail(NamedTuple):
    """An open session. Of two, the greater is the newer."""

    last_click: float
    items: list[str]


class AskTrails(Question[list[Trail]]):
    keys: list[tuple[str | None, str | None]]
    """Sessions and visitors."""

    def answer(self, own: OwnShards) -> list[Trail]:
        return [_newest_trail(own.store, *key) for key in self.keys]

    def accepts(self, reply: list[Trail]) -> bool:
        return len(reply) == len(self.keys)


def trails(shards: Shards, requests: Sequence[Request]) -> list[list[str]]:
    keys = [(_name(request.session), _name(request.visitor)) for request in requests]
    return [max(found).items for found in zip(*shards.gather(AskTrails(keys)))]


def with_trails(shards: Shards, requests: Sequence[Request]) -> Sequence[Request]:
    """The requests, with the whole query in the `items` of each."""
    named = [
        number
        for number, each in enumerate(requests)
        # A cart is no trail, and a home page comes from the whole history.
        if (each.session is not None or each.visitor is not None) and each.shelf in (None, "next")
    ]
    if not named:
        return requests
    joined = list(requests)
    for number, trail in zip(named, trails(shards, [requests[n] for n in named])):
        items = list(map(item_name, requests[number].items or ()))
        joined[number] = replace(requests[number], items=_joined(trail, items))
    return joined


def _joined(trail: list[str], items: list[str]) -> list[str]:
    """The log lags the page, so it may or may not have the request's items yet."""
    longest = min(len(trail), len(items), MAX_OVERLAP)
    overlap = next((n for n in range(longest, 0, -1) if trail[-n:] == items[:n]), 0)
    return [*trail, *items[overlap:]][-MAX_SESSION_LENGTH:]


def _newest_trail(store: Store, session: str | None, visitor: str | None) -> Trail:
    """Adding partitions moves keys, which leaves a session open in two shards."""
    key = session_key(session, visitor)
    found = [
        Trail(shard.last_click(key), Codec(store.vocabulary).names(ids.tolist()))
        for shard in store.active_shards()
        if len(ids := shard.trail(key, session is not None, nan))
    ]
    return max(found, default=Trail(-inf, []))


def _name(id: Item | None) -> str | None:
    """Questions carry only strings, since a request in JSON may hold integers of any size."""
    return None if id is None else str(id)
