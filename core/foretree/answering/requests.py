"""What can be asked and what comes back, the same for the library, the CLI, Kafka and HTTP."""

from collections.abc import Collection, Mapping, Set
from numbers import Integral
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta, Struct
from msgspec.structs import replace

from foretree.errors import InputError
from foretree.limits import MAX_BOOST, MAX_BOOSTS, MAX_ITEM_LENGTH, MAX_K, MAX_SESSION_LENGTH
from foretree.records import Action, Item, Items, Prediction, check_item_list, checked, item_name

Source = Literal["model", "popular", "none"]
Group = Literal["model", "control"]
Shelf = Literal["next", "together", "personal", "trending"]


class Boost(Struct, forbid_unknown_fields=True):
    where: dict[str, Any]
    by: Annotated[float, Meta(ge=1 / MAX_BOOST, le=MAX_BOOST)]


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
    shelf: Shelf | None = None
    where: dict[str, Any] | None = None
    boost: Annotated[list[Boost], Meta(max_length=MAX_BOOSTS)] = []
    pin: Annotated[list[Item], Meta(max_length=MAX_K)] = []
    distinct: str | None = None
    candidates: Items | None = None
    """Asks for all of these, ranked."""
    history: bool = False
    """Asks for the visitor's stored sessions."""

    def is_shelf(self) -> bool:
        return bool(
            self.shelf
            or self.where is not None
            or self.boost
            or self.pin
            or self.distinct is not None
        )

    def lists(self) -> tuple[list[Item], list[Item] | None, bool]:
        """Its own filters, as `make_filters` takes them."""
        return self.exclude, self.only, self.exclude_seen

    def is_prediction(self) -> bool:
        return self.candidates is None and not self.history and not self.is_shelf()


class Visit(NamedTuple):
    """A stored session."""

    time: float | None
    """When it began, in epoch seconds."""
    items: list[str]
    actions: list[Action]


def check_purpose(request: Request) -> None:
    """Refuse a request that asks for two things, since one of them would be ignored."""
    has_lists = bool(request.exclude or request.only is not None or request.exclude_seen)
    if request.history and (request.visitor is None or request.candidates is not None):
        raise InputError("`history` needs a `visitor`, and no `candidates`")
    if (request.history or request.candidates is not None) and (request.is_shelf() or has_lists):
        asked = "history" if request.history else "candidates"
        raise InputError(f"`{asked}` goes with no shelf and no filter")


def shelf_request(items: Collection[Item], k: Any, exclude: Any, **fields: Any) -> Request:
    """A request from a call of `recommend`."""
    if isinstance(items, set | frozenset) and fields.get("shelf") == "together":
        items = sorted(map(item_name, items))  # Unlike a trail, a cart has no order.
    plain = request_for(items, k, exclude, None, False)
    if isinstance(fields.get("boost"), Mapping):
        raise InputError("boost is a list of rules, such as [{'where': {...}, 'by': 1.5}]")
    given = {name: value for name, value in fields.items() if not _is_default(value)}
    given["shelf"] = fields.get("shelf") or "next"
    if "pin" in given:
        given["pin"] = item_list(given["pin"], "pin")
    return replace(checked(Request, **given), items=plain.items, k=plain.k, exclude=plain.exclude)


def _is_default(value: object) -> bool:
    return value is None or (type(value) is tuple and not value)


def rank_request(candidates: Collection[Item], items: Collection[Item], visitor: Any) -> Request:
    """A request from a call of `rank`. Its items are checked as they are looked up."""
    request = Request() if visitor is None else checked(Request, visitor=visitor)
    request.candidates = _as_list(candidates, "candidates")
    check_item_list(type(items), "a query")
    request.items = _as_list(items, "a query")
    return request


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
        exclude = item_list(exclude, "exclude")
    only = None if only is None else item_list(only, "only")
    return Request(None, items, k, exclude, only, bool(exclude_seen))


def item_list(items: Any, role: str) -> list[Item]:
    return item_names(_as_list(items, role))


def _as_list(items: Collection[Item], role: str) -> list[Any]:
    if not isinstance(items, (list, Set, Mapping)):
        check_item_list(type(items), role)
    if len(items) > MAX_SESSION_LENGTH:
        raise InputError(f"{role} has at most {MAX_SESSION_LENGTH:,} items")
    return list(items)


def item_names(items: Collection[Item]) -> list[Any]:
    """`item_name` for each, with no Python call for each where all are good strings."""
    if set(map(type, items)) == {str} and all(items) and max(map(len, items)) <= MAX_ITEM_LENGTH:  # type: ignore[arg-type]
        return list(items)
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
    sessions: list[Visit] | None = None
    """The history, if that was asked for."""
    error: str | None = None
    """Why the request was refused. One such request does not fail the others of its batch."""
    steps: list[list[int]] | None = None
    """Comes with `onward`: where sessions went from the last item, as `scorers.exits` counts it."""
    group: Group | None = None
    """For a shelf, where a service runs an experiment."""


class Explanation(NamedTuple):
    item: str
    score: float
    evidence: dict[str, float]
    """How much each kind of evidence added."""
    sessions: list[list[str]]
    """A few of the stored sessions behind it, the weightiest first."""
