"""From a caller's arguments to messages that are within the limits."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from typing import Annotated, Any

import msgspec
from msgspec import Meta
from msgspec.structs import asdict, replace

from foretree.answering.requests import Request
from foretree.catalogue.entries import check_entry_list
from foretree.errors import InputError
from foretree.limits import MAX_ITEM_LENGTH, MAX_SESSION_LENGTH
from foretree.records import Item, Record, check_item_list, checked, item_name

Name = Annotated[str, Meta(min_length=1, max_length=MAX_ITEM_LENGTH)]
Names = Annotated[list[Name], Meta(max_length=MAX_SESSION_LENGTH)]
TABLE_ROWS = 8_192
MSGPACK_INTEGERS = range(-(2**63), 2**64)


def record(items: Sequence[Item], **fields: Any) -> Record:
    if not (listed := names(items, "a session")):
        raise InputError("a session needs at least one item")
    return checked(Record, items=listed, **_ids_for_msgpack(fields))


def whole_sessions(sessions: list[Any]) -> list[Record]:
    """`record` for each session. The usual lists of strings are checked in one call."""
    if {*map(type, sessions)} <= {list, tuple} and all(sessions):
        with suppress(msgspec.ValidationError):
            valid: list[Any] = msgspec.convert(sessions, list[Names])
            return list(map(Record, valid))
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


def sendable(request: Request) -> Request:
    """A request that was built for the library, with the checks that the engine would add."""
    fields = {**asdict(request), "items": names(request.items or (), "a query")}
    if request.candidates is not None:
        fields["candidates"] = names(request.candidates, "candidates")
    try:
        encoder = msgspec.msgpack.Encoder(enc_hook=_from_numpy, decimal_format="number")
        plain = msgspec.msgpack.decode(encoder.encode(_ids_for_msgpack(fields)))
    except (TypeError, OverflowError, RecursionError, UnicodeError) as error:
        raise InputError(f"a filter cannot be sent: {error}") from None
    return checked(Request, **plain)


def entries(items: Any) -> Iterable[object]:
    """A catalogue's entries, from objects or from a table."""
    if not hasattr(items, "__arrow_c_stream__"):
        check_entry_list(items)
        return items
    from foretree.catalogue import tables  # Spares other users the import of Arrow.

    return (entry for rows in tables.slices(items, TABLE_ROWS) for entry in rows.to_pylist())


def unordered(items: Collection[Item], role: str) -> list[str]:
    return names(list(items) if isinstance(items, Set | Mapping | Iterator) else items, role)


def names(items: Collection[Item], role: str) -> list[str]:
    check_item_list(type(items), role)
    return list(map(item_name, items))


def _from_numpy(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"{value!r:.60} is no string, number, boolean or list")
    return value.tolist()


def _ids_for_msgpack(fields: dict[str, Any]) -> dict[str, Any]:
    """An id that is too large for msgpack, such as a UUID's integer, goes as its digits."""
    return {
        name: str(value) if type(value) is int and value not in MSGPACK_INTEGERS else value
        for name, value in fields.items()
    }
