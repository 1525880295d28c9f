"""Entries that come as an Arrow table, checked a column at a time.

A row names every column, so an empty cell clears its attribute.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foretree import limits
from foretree.catalogue import entries
from foretree.catalogue.changes import ONE_STRING, STOCK_ONLY, Change, Changes, Texts, Values
from foretree.catalogue.entries import CATEGORY, FIXED_KINDS, ITEM, REMOVED, Kind
from foretree.errors import InputError

PANDAS_INDEX = "__index_level_"
TEXT_LIST = pa.large_list(pa.large_string())
TEXT_ATTRIBUTES = ("category", "brand", "group", "title")
SPELLINGS = {name: name for name in (ITEM, REMOVED, *FIXED_KINDS, *TEXT_ATTRIBUTES)} | {
    # What a shop pays, in Shopify's and Google's words. Only a name with a `_` is private.
    "cost per item": "_cost_per_item",
    "cost_of_goods_sold": "_cost_of_goods_sold",
}


def usual_spelling(name: str) -> str:
    """A spreadsheet's `Price` is `price`."""
    return SPELLINGS.get(name.lower(), name)


def slices(table: Any, rows: int) -> Iterator[pa.RecordBatch]:
    """Anything with Arrow's stream interface, such as a pandas or polars frame, in parts."""
    try:
        whole = pa.table(table)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise InputError(f"the table cannot be read: {error}") from None
    whole = whole.rename_columns(list(map(usual_spelling, whole.column_names)))
    names = [name for name in whole.column_names if not name.startswith(PANDAS_INDEX)]
    if ITEM not in names:
        raise InputError(f"the table needs a column `item`, and has {', '.join(names):.200}")
    if twice := [name for name in set(names) if names.count(name) > 1]:
        raise InputError(f"the table has two columns named {twice[0]!r}")
    for start in range(0, len(whole), rows):
        part = whole.slice(start, rows)
        yield pa.record_batch([_plain(name, part[name].combine_chunks()) for name in names], names)


def from_table(table: pa.RecordBatch, kinds: dict[str, Kind]) -> Changes | None:
    """None if some row may be at fault. Then the rows are taken as objects, which tells how."""
    if REMOVED in table.column_names or not _are_items(items := table[ITEM]):
        return None
    attributes, rows, known = {}, np.arange(len(table)), len(kinds)
    for name, column in zip(table.column_names, table.columns):
        if name == ITEM:
            continue
        kind = kinds.get(name)
        if kind is None:
            has_values = column.null_count < len(column)
            try:
                entries.check_name(name, known if has_values else 0)
            except InputError:
                return None
            if not has_values:
                continue
            kind, known = _kind_of(column.type), known + 1
        if (values := _values(name, column, kind)) is None:
            return None
        attributes[name] = Change(kind, rows, values)
    listing = np.full(len(table), set(table.column_names) != STOCK_ONLY)
    names = items.cast(pa.large_string()).to_numpy(zero_copy_only=False).tolist()
    return Changes(names, listing, attributes)


def _plain(name: str, column: pa.Array) -> pa.Array:
    """One of a few types, with null for every empty value."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return _plain(name, column.dictionary).take(column.indices)
    if _is_text(kind) or pa.types.is_temporal(kind):
        column = column.cast(pa.large_string())
        return _null_where(pc.equal(pc.binary_length(column), 0), column)
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        # By way of its digits, so that a 32-bit 19.99 stays 19.99.
        column = column if kind == pa.float64() else column.cast(pa.string()).cast(pa.float64())
        return _null_where(pc.is_nan(column), column)
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_null(kind):
        return column
    is_list = isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    if is_list and (_is_text(kind.value_type) or pa.types.is_null(kind.value_type)):
        column = column.cast(TEXT_LIST)
        return _null_where(pc.equal(pc.list_value_length(column), 0), column)
    raise InputError(
        f"column {name!r} holds {kind}, and an attribute is a string, a number, a boolean or a "
        "list of strings"
    )


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _null_where(empty: pa.Array, column: pa.Array) -> pa.Array:
    return pc.if_else(empty, None, column) if pc.any(empty).as_py() else column


def _kind_of(kind: pa.DataType) -> Kind:
    if kind in (pa.large_string(), TEXT_LIST):
        return Kind.TEXT
    return Kind.BOOLEAN if pa.types.is_boolean(kind) else Kind.NUMBER


def _are_items(column: pa.Array) -> bool:
    if column.null_count or column.type != pa.large_string():
        return pa.types.is_integer(column.type) and not column.null_count
    return _largest(pc.binary_length(column)) <= limits.MAX_ITEM_LENGTH


def _values(name: str, column: pa.Array, kind: Kind) -> Values | None:
    if column.null_count == len(column):
        column = pa.nulls(len(column), pa.large_string() if kind is Kind.TEXT else pa.float64())
    elif kind is Kind.TEXT and pa.types.is_integer(column.type):
        column = column.cast(pa.large_string())
    elif _kind_of(column.type) is not kind:
        return None
    if kind is not Kind.TEXT:
        numbers = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        return None if (np.abs(numbers) >= entries.MAX_EXACT_NUMBER).any() else numbers
    if name == CATEGORY and (column.type == TEXT_LIST or _is_too_deep(column)):
        return None
    return _texts(column)


def _texts(column: pa.Array) -> Texts | None:
    if column.type == TEXT_LIST:
        counts, strings = pc.list_value_length(column).fill_null(0).to_numpy(), column.flatten()
    else:
        counts = column.is_valid().to_numpy(zero_copy_only=False) * ONE_STRING
        strings = column.drop_null()
    if strings.null_count or counts.max() > limits.MAX_LIST_LENGTH:
        return None
    if not len(strings):
        return Texts.of([None] * len(column))
    _, offsets, data = strings.buffers()
    offsets = np.frombuffer(offsets, np.int64)[strings.offset :][: len(strings) + 1].copy()
    ends = offsets[np.abs(counts).cumsum()]
    if np.diff(ends, prepend=offsets[0]).max() > limits.MAX_ATTRIBUTE_BYTES:
        return None
    return Texts(
        counts.astype(np.int16), offsets, np.frombuffer(memoryview(data).toreadonly(), np.uint8)
    )


def _is_too_deep(paths: pa.Array) -> bool:
    distinct = paths.unique()
    marks = pc.add(pc.count_substring(distinct, "/"), pc.count_substring(distinct, " > "))
    return _largest(marks) >= limits.MAX_CATEGORY_DEPTH


def _largest(numbers: pa.Array) -> int:
    return pc.max(numbers).as_py() or 0
