"""The bodies of the HTTP routes that take or give many messages at once."""

from typing import Annotated

from msgspec import Meta, Struct

from foretree.answering.requests import Request
from foretree.records import Record
from foretree_stream.protocol.wire import Problem, Reply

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


class Error(Struct):
    error: Problem
