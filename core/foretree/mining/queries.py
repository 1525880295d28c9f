"""What can be asked of the miners, and within which limits. Importing this does not load numba."""

from collections.abc import Callable
from fractions import Fraction
from math import ceil
from typing import Annotated, ClassVar

from msgspec import Meta, Struct

from foretree.errors import ForetreeError, InputError
from foretree.limits import MAX_SESSION_LENGTH
from foretree.records import Item, Items

DEFAULT_LIMIT = 2_000_000
"""Results that a search may find before it is stopped."""

MAX_TERMS = 62
"""Terms in an expression, and items in `contains`: each takes one bit of a machine word."""

MAX_EXPRESSION_LENGTH = 100_000

Count = Annotated[int, Meta(ge=1, le=2**31 - 1)]
Length = Annotated[int, Meta(ge=1, le=MAX_SESSION_LENGTH)]
Gap = Annotated[int, Meta(ge=0, le=MAX_SESSION_LENGTH)]
Support = Count | Annotated[float, Meta(gt=0, le=1)]

Progress = Callable[[float, int], None]
"""Told the share of a search that is done and the results so far. It may raise to stop it."""


class TooManyResultsError(ForetreeError):
    """A search was stopped at its limit. Nothing that it found is returned."""


class PatternQuery(Struct, kw_only=True, forbid_unknown_fields=True):
    noun: ClassVar[str] = "patterns"

    min_support: Support | None = None
    top: Count | None = None
    min_length: Length = 1
    max_length: Length | None = None
    contains: Annotated[list[Item], Meta(max_length=MAX_TERMS)] = []
    excludes: Items = []
    max_gap: Gap | None = None
    regex: Annotated[str, Meta(max_length=MAX_EXPRESSION_LENGTH)] | None = None
    closed: bool = False
    limit: Count = DEFAULT_LIMIT

    def __post_init__(self) -> None:
        if self.min_support is None and self.top is None:
            raise InputError("give a minimum support, or how many top patterns you want")
        if self.max_length is not None and self.min_length > self.max_length:
            raise InputError("the minimum length is above the maximum length")
        if both := set(map(str, self.contains)) & set(map(str, self.excludes)):
            raise InputError(f"{min(both)!r} is both required and excluded")


class ItemsetQuery(Struct, kw_only=True, forbid_unknown_fields=True):
    noun: ClassVar[str] = "itemsets"

    min_support: Support
    max_length: Length | None = None
    excludes: Items = []
    limit: Count = DEFAULT_LIMIT


class RuleQuery(ItemsetQuery, kw_only=True):
    noun: ClassVar[str] = "rules"

    min_confidence: Annotated[float, Meta(ge=0, le=1)] = 0.5
    min_lift: Annotated[float, Meta(ge=0)] = 0


class SessionQuery(Struct, kw_only=True, forbid_unknown_fields=True):
    noun: ClassVar[str] = "sessions"

    pattern: Annotated[list[Item], Meta(min_length=1, max_length=MAX_SESSION_LENGTH)]
    max_gap: Gap | None = None


Query = PatternQuery | ItemsetQuery | SessionQuery


def support_count(support: float, sessions: int) -> int:
    """An int is a count already. A share is rounded up as written: 0.07 of 100 is 7, not 8."""
    return support if isinstance(support, int) else max(1, ceil(Fraction(str(support)) * sessions))
