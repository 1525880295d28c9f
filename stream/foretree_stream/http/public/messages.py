"""What browsers send and receive. The docstrings appear in the OpenAPI description."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from foretree_stream.protocol.wire import Scored, Source

CANDIDATES = 10
"""How many predictions are considered for prefetching."""
MAX_TRAIL = 100

Group = Literal["live", "shadow", "holdout"]
Url = Annotated[str, Meta(min_length=1)]
Count = Annotated[int, Meta(ge=0, le=CANDIDATES)]


class Trail(Struct, forbid_unknown_fields=True):
    """The URLs or paths that a visitor has seen, the current one last."""

    items: Annotated[list[Url], Meta(max_length=MAX_TRAIL)]
    threshold: Annotated[float, Meta(ge=0, le=1)] = 0.1
    budget: Count = 3


class Plan(Struct, omit_defaults=True):
    """`pages` are those of the predictions that are likely enough, and safe to prefetch.

    Their scores are multiplied by `onward`, the chance that the visitor clicks again at all.
    """

    predictions: list[Scored]
    source: Source
    onward: float
    pages: list[Scored]
    partial: bool = False


class Beacon(Struct, forbid_unknown_fields=True):
    """One page view. All but `page`, `visitor` and `session` serve only the metrics."""

    page: Url
    visitor: Annotated[str, Meta(max_length=100)] | None = None
    session: Annotated[str, Meta(pattern="^[A-Za-z0-9_-]{1,64}$")] | None = None
    group: Group = "live"
    predictions: Annotated[list[Scored], Meta(max_length=CANDIDATES)] = []
    source: Source | None = None
    chosen: Count = 0
    used: bool = False
    wait: Annotated[float, Meta(ge=0)] | None = None


class Receipt(Struct, omit_defaults=True):
    """The signed id to send with later beacons, or why this one was no page view."""

    visitor: str | None = None
    dropped: str | None = None
