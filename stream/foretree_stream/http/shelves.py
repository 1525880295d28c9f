"""The bodies of `/v1/recommend` and `/v1/rank`. Docstrings appear in the OpenAPI description."""

from typing import Annotated, Any

from msgspec import Meta, Struct, field
from msgspec.structs import asdict

from foretree.answering.requests import Boost, Request, Shelf
from foretree.limits import MAX_ATTRIBUTES, MAX_BOOSTS, MAX_K
from foretree.records import Item, Items
from foretree_stream.protocol.wire import Scored


class _ForPage(Struct, kw_only=True, forbid_unknown_fields=True):
    id: Item | None = None
    items: Items = []
    session: Item | None = None
    visitor: Item | None = None
    fields: Annotated[list[str], Meta(max_length=MAX_ATTRIBUTES)] = []

    def request(self) -> Request:
        return Request(**{name: v for name, v in asdict(self).items() if name != "fields"})


class ShelfRequest(_ForPage, kw_only=True):
    """A shelf of `k` items. `fields` names attributes to return with each.

    `session`, `visitor` and attributes whose names start with `_` need the token. Without
    it, `visitor` may be a browser's signed id, which decides only its group in an experiment.
    """

    shelf: Shelf = "next"
    k: Annotated[int, Meta(ge=1, le=MAX_K)] = 10
    exclude: Items = []
    where: dict[str, Any] | None = None
    boost: Annotated[list[Boost], Meta(max_length=MAX_BOOSTS)] = []
    pin: Annotated[list[Item], Meta(max_length=MAX_K)] = []
    distinct: str | None = None


class Ranking(_ForPage, kw_only=True):
    """Asks for every candidate, best first. Their given order is the prior."""

    candidates: Items


class Described(Scored):
    """With `fields`, an item comes with its values for those that it has."""

    attributes: dict[str, Any] = field(default_factory=dict)
