"""The values that go into a model and come out of it. Importing them does not load numba."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from datetime import UTC, datetime
from functools import lru_cache
from itertools import pairwise, repeat
from numbers import Integral
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeVar, get_args

import msgspec
import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from foretree.errors import InputError
from foretree.limits import MAX_ITEM_LENGTH, MAX_SESSION_LENGTH, MAX_TIME

Item = Annotated[str, Meta(min_length=1, max_length=MAX_ITEM_LENGTH)] | int
Items = Annotated[list[Item], Meta(max_length=MAX_SESSION_LENGTH)]
Time = Annotated[float, Meta(ge=0, le=MAX_TIME)]
Moment = float | datetime | np.datetime64
"""Epoch seconds, or a timestamp. One with no time zone is in UTC."""
Action = Literal["view", "cart", "purchase"]
Checked = TypeVar("Checked", bound=Struct)

EPOCH = datetime.fromtimestamp(0, UTC)

ACTIONS: tuple[Action, ...] = get_args(Action)
"""An action's code is its position here."""
VIEW, CART, PURCHASE = range(len(ACTIONS))


class Record(Struct, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """Items to append to a session or, with `forget`, a visitor to erase.

    msgspec enforces the annotated limits when it decodes or converts, not when you construct.
    """

    items: Items = []
    session: Item | None = None
    visitor: Item | None = None
    time: Time | None = None
    id: Item | None = None
    forget: Item | None = None
    action: Action | list[Action] = "view"
    """One for all the items, or one for each."""
    user: Item | None = None
    """The visitor's account. Beside `forget`, the visitors seen with it are erased too."""
    imported: bool = False
    """A whole session from a file. It extends no other, and adds nothing if it is stored already.

    Its `time` is 0 if the file has none, since a record without one is dated when it is sent.
    """
    by_hash: bool = False
    """`forget` is a `fingerprint`, which is all that a shard knows of an account's visitors."""

    def __post_init__(self) -> None:
        if type(self.action) is list and len(self.action) != len(self.items):
            raise InputError("action must be one action, or a list with one for each item")
        if self.by_hash and not (type(self.forget) is int and 0 < self.forget < 1 << 64):
            raise InputError("with by_hash, forget must be a positive integer of 64 bits")

    def forgotten(self) -> int:
        """The `fingerprint` of the visitor to erase."""
        assert self.forget is not None
        return int(self.forget) if self.by_hash else fingerprint(self.forget)


class Prediction(NamedTuple):
    item: str
    score: float


class Batch(NamedTuple):
    """Whole sessions in columns, oldest first, with no Python object for each event."""

    names: Sequence[str]
    codes: NDArray[np.int32]
    """Every session's items, end to end, as positions in `names`."""
    lengths: NDArray[np.int32]
    visitors: NDArray[np.uint64] | None = None
    """The `fingerprint` of each session's visitor, or 0."""
    times: NDArray[np.float64] | None = None
    """When each session began in epoch seconds, or NaN."""
    actions: NDArray[np.uint8] | None = None
    """Each event's position in `ACTIONS`. None means that all are views."""
    users: NDArray[np.uint64] | None = None
    """The `fingerprint` of each session's account, or 0."""
    session_ids: NDArray[np.uint64] | None = None
    """The `fingerprint` of the id that the file gives each session, or 0."""
    event_times: NDArray[np.float64] | None = None
    """When each event happened. A model keeps only `times`."""

    def sessions(self) -> Iterator[list[str]]:
        items = list(map(self.names.__getitem__, self.codes.tolist()))
        bounds = [0, *self.lengths.cumsum().tolist()]
        return (items[start:end] for start, end in pairwise(bounds) if start < end)

    def pruned(self) -> Self:
        """The same sessions, without the names that none of them holds."""
        held = np.zeros(len(self.names), np.bool_)
        held[self.codes] = True
        names = list(map(self.names.__getitem__, np.flatnonzero(held).tolist()))
        return self._replace(names=names, codes=held.cumsum(dtype=np.int32)[self.codes] - 1)


def fingerprint(name: Item, seed: int = 0) -> int:
    """A 64-bit hash that is the same in every process. Visitors are stored only in this form."""
    try:
        return xxh3_64_intdigest(str(name).encode(), seed)
    except UnicodeEncodeError as error:
        raise not_unicode(error) from None


def fingerprints(names: Sequence[object], seed: int = 0) -> NDArray[np.uint64]:
    """`fingerprint` for many names, with no Python frame for each."""
    spellings = map(str.encode, map(str, names))
    try:
        return np.fromiter(map(xxh3_64_intdigest, spellings, repeat(seed)), np.uint64, len(names))
    except UnicodeEncodeError as error:
        raise not_unicode(error) from None


def item_name(item: object) -> str:
    """The string that stands for `item`: itself, or an integer's digits."""
    if type(item) is not str and (isinstance(item, bool) or not isinstance(item, str | Integral)):
        raise InputError(f"an item is a string or an integer, not {item!r:.60}")
    name = str(item)
    if not 0 < len(name) <= MAX_ITEM_LENGTH:
        raise InputError(f"an item has 1 to {MAX_ITEM_LENGTH:,} characters, not {len(name):,}")
    return name


def is_account(user: object) -> bool:
    """The `user` of `forget`. An id there, as `add` takes one, would leave that account stored."""
    if not isinstance(user, bool | np.bool_):
        raise InputError("user is True or False: to erase an account, forget(id, user=True)")
    return bool(user)


def is_table(kind: type) -> bool:
    """Whether this is a data frame. Iterating over one gives its columns, and not its rows."""
    has_stream = hasattr(kind, "__arrow_c_stream__") and not issubclass(kind, Iterable)
    return has_stream or hasattr(kind, "columns") or hasattr(kind, "schema")


@lru_cache
def check_item_list(kind: type, role: str) -> None:
    """Refuse a type that is no list of items, above all a string, which would pass for one."""
    if is_table(kind):
        raise InputError(
            f"{role} must be a list of items, not a {kind.__name__}: give one of its columns, or "
            "read its rows as clicks with foretree.readers.read(frame, ...)"
        )
    if issubclass(kind, str | bytes | Mapping | Set) or not issubclass(kind, Collection):
        raise InputError(
            f"{role} must be a list of items, not {kind.__name__}: write ['a', 'b'] for one, "
            "and [['a', 'b'], ['c']] where several are expected"
        )


def checked(kind: type[Checked], **fields: Any) -> Checked:
    """Build a struct from a caller's arguments, within the limits that its annotations state."""
    try:
        return msgspec.convert(fields, kind)
    except msgspec.ValidationError:
        plain = {name: _plain(value) for name, value in fields.items()}
    try:
        return msgspec.convert(plain, kind)
    except msgspec.ValidationError as error:
        raise InputError(str(error).replace("$.", "")) from None


def _plain(value: Any) -> Any:
    """numpy's scalars as Python's, and moments and durations as seconds."""
    if isinstance(value, np.datetime64):
        value = value - np.datetime64(0, "s")
    if isinstance(value, np.timedelta64):
        return float(value / np.timedelta64(1, "s"))
    if isinstance(value, datetime):
        value = (value if value.tzinfo else value.replace(tzinfo=UTC)) - EPOCH
    if hasattr(value, "total_seconds"):
        return value.total_seconds()
    return value.item() if isinstance(value, np.generic) else value


def not_unicode(error: UnicodeEncodeError) -> InputError:
    return InputError(f"{error.object!r:.60} is not valid Unicode")
