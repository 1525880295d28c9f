"""What one process may ask of every process's shards, and how each of them answers."""

from typing import Any

from msgspec import Struct

from foretree.answering import newest_trail
from foretree.records import Item
from foretree.scorers.blend.split.ballots import (
    Hops,
    cast_ballot,
    nominate,
    sample_exits,
    take_census,
)
from foretree.scorers.popular import Popular
from foretree.store.store import Store


class AskTrails(Struct, tag=True):
    keys: list[tuple[str | None, str | None]]
    """Sessions and visitors."""


class AskVotes(Struct, tag=True):
    queries: list[list[Item]]


class AskCensus(Struct, tag=True):
    names: list[str]
    min_visitors: int
    hops: Hops


class AskPopular(Struct, tag=True):
    count: int


class AskExits(Struct, tag=True):
    names: list[str]
    min_visitors: int
    shards: int
    """In the whole model."""


Question = AskTrails | AskVotes | AskCensus | AskPopular | AskExits


class Respondent:
    def __init__(self, store: Store) -> None:
        self._store, self._popular = store, Popular()

    def answer(self, question: Question, sessions: int) -> Any:
        """`sessions` is how many all processes hold together."""
        match question:
            case AskVotes(queries):
                return cast_ballot(self._store, queries, sessions)
            case AskCensus(names, min_visitors, hops):
                return take_census(self._store, names, min_visitors, hops, sessions)
            case AskExits(names, min_visitors, shards):
                return sample_exits(self._store, names, min_visitors, shards)
            case AskTrails(keys):
                return [newest_trail(self._store, *key) for key in keys]
            case AskPopular(count):
                return nominate(self._store, self._popular, count)
