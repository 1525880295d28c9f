"""From a caller's arguments to messages that are within the limits."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Annotated, Any

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from foretree.answering.requests import Request
from foretree.errors import InputError
from foretree.limits import MAX_ITEM_LENGTH, MAX_SESSION_LENGTH
from foretree.records import Item, Record, check_item_list, checked, item_name

Name = Annotated[str, Meta(min_length=1, max_length=MAX_ITEM_LENGTH)]
Names = Annotated[list[Name], Meta(max_length=MAX_SESSION_LENGTH)]
MSGPACK_INTEGERS = range(-(2**63), 2**64)


def record(items: Sequence[Item], **fields: Any) -> Record:
    if not (listed := names(items, "a session")):
        raise InputError("a session needs at least one item")
    return checked(Record, items=listed, **_ids_for_msgpack(fields))


def whole_sessions(sessions: list[Any]) -> list[Record]:
    """`record` for each session. The usual lists of strings are checked in one call."""
    if {*map(type, sessions)} <= {list, tuple} and all(sessions):
        with suppress(msgspec.ValidationError):
            return list(map(Record, msgspec.convert(sessions, list[Names])))
    return list(map(record, sessions))


def request(
    items: Sequence[Item],
    exclude: Collection[Item] = (),
    only: Collection[Item] | None = None,
    **fields: Any,
) -> Request:
    return checked(
        Request,
        items=names(items, "a query"),
        exclude=unordered(exclude, "exclude"),
        only=None if only is None else unordered(only, "only"),
        **_ids_for_msgpack(fields),
    )


def with_items(request: Request, items: Sequence[Item]) -> Request:
    """The same request for another query."""
    return replace(request, items=checked(Request, items=names(items, "a query")).items)


def unordered(items: Collection[Item], role: str) -> list[str]:
    return names(list(items) if isinstance(items, set | frozenset) else items, role)


def names(items: Collection[Item], role: str) -> list[str]:
    check_item_list(type(items), role)
    return list(map(item_name, items))


def _ids_for_msgpack(fields: dict[str, Any]) -> dict[str, Any]:
    """An id that is too large for msgpack, such as a UUID's integer, goes as its digits."""
    return {
        name: str(value) if type(value) is int and value not in MSGPACK_INTEGERS else value
        for name, value in fields.items()
    }
