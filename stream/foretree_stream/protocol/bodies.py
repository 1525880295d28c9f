"""The HTTP bodies that both the service and the clients read or write."""

from itertools import starmap
from typing import Annotated, Self

from msgspec import Meta, Struct
from msgspec.structs import astuple

from foretree.answering.requests import Request
from foretree.catalogue import entries
from foretree.catalogue.entries import Loaded
from foretree.records import Record
from foretree_stream.protocol.errors import ServiceUnavailable
from foretree_stream.protocol.wire import Problem, Reply, StoredSession

MAX_ADMIN_BODY = 16 << 20
MAX_REQUESTS = 1_000
MAX_PREDICTIONS = 20_000


class Requests(Struct, forbid_unknown_fields=True):
    """Requests that are answered together, each under its own filters."""

    requests: Annotated[list[Request], Meta(max_length=MAX_REQUESTS)]

    def __post_init__(self) -> None:
        if sum(request.k for request in self.requests) > MAX_PREDICTIONS:
            raise ValueError(f"the `k` of a batch's requests add up to at most {MAX_PREDICTIONS:,}")


class Replies(Struct):
    """A reply for each request, in order."""

    replies: list[Reply]


class Records(Struct, forbid_unknown_fields=True):
    records: list[Record]


class Accepted(Struct):
    accepted: int


class Skipped(Struct):
    row: int
    item: str | None
    reason: str


class ItemsReport(Struct):
    """How many catalogue entries were taken and skipped, and the first of the latter."""

    items: int
    skipped: int
    problems: list[Skipped]

    @classmethod
    def of(cls, loaded: Loaded) -> Self:
        return cls(loaded.items, loaded.skipped, list(starmap(Skipped, loaded.problems)))

    def loaded(self) -> Loaded:
        problems = [entries.Problem(*astuple(each)) for each in self.problems]
        return Loaded(self.items, self.skipped, problems)


class History(Struct):
    sessions: list[StoredSession]

    @classmethod
    def of(cls, replies: list[Reply]) -> Self:
        """One person's sessions, from the replies for each of their ids."""
        if any(reply.partial for reply in replies):
            raise ServiceUnavailable("a shard did not answer, so the history would be incomplete")
        sessions = [session for reply in replies for session in reply.sessions or ()]
        return cls(sorted(sessions, key=lambda session: session.time or 0))


class Error(Struct):
    error: Problem
