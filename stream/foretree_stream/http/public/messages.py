"""What browsers send and receive. The docstrings appear in the OpenAPI description."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from foretree.records import Action, Item
from foretree.web.prefetching import BUDGET, THRESHOLD, Page
from foretree_stream.protocol.wire import Scored, Source

PREDICTIONS = 10
MAX_BUDGET = 10
MAX_TRAIL = 100
MAX_LINKS = 300
MAX_PRODUCTS = 100

Group = Literal["live", "shadow", "holdout"]
Url = Annotated[str, Meta(min_length=1)]
Urls = Annotated[list[Url], Meta(max_length=MAX_TRAIL)]
Count = Annotated[int, Meta(ge=0, le=MAX_BUDGET)]
Chance = Annotated[float, Meta(ge=0, le=1)]
OrderId = Annotated[str, Meta(min_length=1, max_length=100)] | Annotated[int, Meta(ge=0, le=2**53)]


class Trail(Struct, forbid_unknown_fields=True):
    """`items` are the URLs or paths that a visitor has seen, the current one last.

    `links` are the paths that the current page links to. The likeliest page is marked for
    prerendering if its chance reaches `prerender`.
    """

    items: Urls
    threshold: Chance = THRESHOLD
    budget: Count = BUDGET
    prerender: Chance | None = None
    links: Annotated[list[Url], Meta(max_length=MAX_LINKS)] = []


class Plan(Struct, omit_defaults=True):
    """Fetch `pages` at once, those in `hover` on hover or touch, and never those `left_out`.

    The scores of `predictions` suppose that another click follows, and `onward` is the chance of
    that. The scores in the three tiers allow for the visit's end.
    """

    predictions: list[Scored]
    source: Source
    onward: float
    pages: list[Page]
    hover: list[Page]
    left_out: list[Page]
    partial: bool = False


class Beacon(Struct, forbid_unknown_fields=True):
    """One page view or else `products` that were viewed, put in the cart or bought.

    `trail` has the pages before this one. `branch` says that the session is new, and begins with
    the last of them, as in a new tab. The fields from `group` on serve only the metrics. An
    `update` is no view: it counts more pages that were chosen for the view before.
    """

    page: Url
    visitor: Annotated[str, Meta(max_length=100)] | None = None
    session: Annotated[str, Meta(pattern="^[A-Za-z0-9_-]{1,64}$")] | None = None
    trail: Urls | None = None
    branch: bool = False
    products: Annotated[list[Item], Meta(min_length=1, max_length=MAX_PRODUCTS)] | None = None
    action: Action = "view"
    order: OrderId | None = None
    update: bool = False
    group: Group = "live"
    predictions: Annotated[list[Scored], Meta(max_length=PREDICTIONS)] = []
    source: Source | None = None
    chosen: Count = 0
    chances: Annotated[list[Chance], Meta(max_length=MAX_BUDGET)] = []
    chance: Chance | None = None
    used: bool = False
    hovered: bool = False
    wait: Annotated[float, Meta(ge=0)] | None = None


class Receipt(Struct, omit_defaults=True):
    """The signed id to send with later beacons, or why this one was not learned."""

    visitor: str | None = None
    dropped: str | None = None
