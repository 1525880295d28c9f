"""What can be asked and what comes back, the same for the library, the CLI, Kafka and HTTP."""

from collections.abc import Collection
from numbers import Integral
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta, Struct

from foretree.errors import InputError
from foretree.limits import MAX_K, MAX_SESSION_LENGTH
from foretree.records import Item, Items, Prediction, check_item_list, item_name

Source = Literal["model", "popular", "none"]


class Request(Struct, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """msgspec enforces the annotated limits when it decodes or converts, not when you construct."""

    id: Item | None = None
    items: Items | None = None
    k: Annotated[int, Meta(ge=1, le=MAX_K)] = 10
    exclude: Items = []
    only: Items | None = None
    exclude_seen: bool = False
    session: Item | None = None
    visitor: Item | None = None


def request_for(
    items: Collection[Item], k: Any, exclude: Any, only: Any, exclude_seen: Any
) -> Request:
    """A request from a library call. The query's items are checked as they are looked up."""
    if type(k) is not int or not 1 <= k <= MAX_K:
        if isinstance(k, bool) or not (isinstance(k, Integral) and 1 <= int(k) <= MAX_K):
            raise InputError(f"k must be a whole number from 1 to {MAX_K:,}, not {k!r}")
        k = int(k)
    if type(items) is not list:
        check_item_list(type(items), "a query")
        items = list(items)
    if type(exclude) is not tuple or exclude:
        exclude = _filter_list(exclude, "exclude")
    only = None if only is None else _filter_list(only, "only")
    return Request(None, items, k, exclude, only, bool(exclude_seen))


def _filter_list(items: Any, role: str) -> list[Item]:
    if isinstance(items, str | bytes) or not isinstance(items, Collection):
        raise InputError(f"{role} must be a list of items, not {type(items).__name__}")
    if len(items) > MAX_SESSION_LENGTH:
        raise InputError(f"{role} has at most {MAX_SESSION_LENGTH:,} items")
    return list(map(item_name, items))


class Answer(Struct, gc=False):
    predictions: list[Prediction]
    source: Source
    query: list[Item]
    """What was asked about: the session that the request named, if any, and then its items."""
    partial: bool = False
    """Some shard had no say in it."""
    onward: float = 1.0
    """The chance that another click follows at all. It is worked out only when asked for."""


class Explanation(NamedTuple):
    item: str
    score: float
    evidence: dict[str, float]
    """How much each kind of evidence added."""
    sessions: list[list[str]]
    """A few of the stored sessions behind it, the weightiest first."""
