"""The language of `where`, read into conditions that must all hold."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from foretree.catalogue.columns import COMPARISONS, ONE_OF, Column, Test
from foretree.catalogue.entries import CATEGORY, Kind, brief, plain_value
from foretree.errors import InputError
from foretree.limits import MAX_ATTRIBUTE_BYTES, MAX_CONDITIONS, MAX_FILTER_VALUES
from foretree.records import not_unicode

NO_ITEM = -1
OPERATORS = ", ".join([*COMPARISONS, "not", "same"])


class Condition(NamedTuple):
    """It has only plain values, so it can be a cache's key and be sent to other processes."""

    attribute: str
    kind: Kind
    test: Test
    negated: bool = False


Conditions = tuple[Condition, ...]


def in_category(path: str) -> Condition:
    return Condition(CATEGORY, Kind.TEXT, Test(ONE_OF, (path,)))


def find_column(columns: Mapping[str, Column], name: object, trusted: bool) -> Column:
    """An untrusted caller gets one answer for every private name, whether or not it exists."""
    if not isinstance(name, str):
        raise InputError(f"an attribute's name is a string, not {brief(name)}")
    if not trusted and is_private(name):
        raise InputError(f"{brief(name)} needs the token: names that start with _ are private")
    if name not in columns:
        known = ", ".join(sorted(each for each in columns if trusted or not is_private(each)))
        raise InputError(f"unknown attribute {brief(name)}: the catalogue has {known}")
    return columns[name]


def is_private(name: str) -> bool:
    return name.startswith("_")


def parse_where(
    where: object, columns: Mapping[str, Column], last: int, trusted: bool
) -> Conditions:
    """`last` is the catalogued item that `same` refers to, or `NO_ITEM`."""
    if type(where) is not dict and not isinstance(where, Mapping):
        raise InputError(f"where is an object, such as {{'brand': 'Ridge'}}, not {brief(where)}")
    conditions: list[Condition] = []
    values = 0
    for name, wanted in where.items():
        for condition in _conditions(name, find_column(columns, name, trusted), wanted, last):
            conditions.append(condition)
            values += len(condition.test.values)
        if len(conditions) > MAX_CONDITIONS:
            raise InputError(f"where has at most {MAX_CONDITIONS} conditions")
        if values > MAX_FILTER_VALUES:
            raise _too_many_values()
    return tuple(conditions)


def _conditions(name: str, column: Column, wanted: Any, last: int) -> Iterator[Condition]:
    if not _is_object(wanted):
        yield Condition(name, column.kind, _one_of(name, column, wanted))
    elif not wanted:
        raise InputError(f"{name!r} has no operator: use {OPERATORS}")
    else:
        for operator, operand in wanted.items():
            yield _condition(name, column, operator, operand, last)


def _condition(name: str, column: Column, operator: str, operand: Any, last: int) -> Condition:
    if operator in COMPARISONS:
        if column.kind is not Kind.NUMBER:
            raise InputError(f"`{operator}` compares numbers, and {name!r} is {column.kind.value}")
        return Condition(name, column.kind, Test(operator, (_operand(name, column, operand),)))
    if operator == "same":
        if not isinstance(operand, bool):
            raise InputError(f"`same` is true or false, not {brief(operand)}")
        value = None if last == NO_ITEM else column.value(last)
        values = () if value is None else tuple(value) if isinstance(value, list) else (value,)
        return Condition(name, column.kind, Test(ONE_OF, values), not operand)
    if operator != "not":
        raise InputError(f"unknown operator {brief(operator)} for {name!r}: use {OPERATORS}")
    if not _is_object(operand):
        return Condition(name, column.kind, _one_of(name, column, operand), True)
    if len(operand) != 1 or "not" in operand:
        raise InputError(f"`not` for {name!r} takes a value, a list, or one other operator")
    [(inner_operator, inner_operand)] = operand.items()
    inner = _condition(name, column, inner_operator, inner_operand, last)
    return inner._replace(negated=not inner.negated)


def _one_of(name: str, column: Column, wanted: Any) -> Test:
    if not isinstance(wanted, list | tuple | set | frozenset | np.ndarray):
        return Test(ONE_OF, (_operand(name, column, wanted),))
    if len(wanted) > MAX_FILTER_VALUES:
        raise _too_many_values()
    return Test(ONE_OF, tuple([_operand(name, column, each) for each in wanted]))


def _operand(name: str, column: Column, given: object) -> str | float | bool:
    value = plain_value(name, given, column.kind)
    if value is None or isinstance(value, list):
        raise InputError(f"{name!r} is {column.kind.value}, not {brief(given)}")
    if isinstance(value, str):
        try:
            if len(value.encode()) > MAX_ATTRIBUTE_BYTES:
                raise InputError(f"a value of {name!r} has at most {MAX_ATTRIBUTE_BYTES:,} bytes")
        except UnicodeEncodeError as error:
            raise not_unicode(error) from None
    return value


def _is_object(value: object) -> bool:
    # The test for a Mapping is slow, so the common types are told apart first.
    return type(value) is dict or (type(value) is not str and isinstance(value, Mapping))


def _too_many_values() -> InputError:
    return InputError(f"where has at most {MAX_FILTER_VALUES:,} values")
