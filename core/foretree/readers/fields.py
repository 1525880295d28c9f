"""The values of tables and of nested documents, by dotted path, as columns of text."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from foretree.errors import InputError
from foretree.limits import MAX_ITEM_LENGTH
from foretree.readers.layout import Layout, Sample
from foretree.readers.report import Broken
from foretree.web.addresses import client_address, is_address

SAMPLE_ROWS = 1_000
MAX_DEPTH = 8
EXACT_FLOATS = 2**53
TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view())
NULLS = ("", '""', "NULL", "null", "\\N", "#N/A", "(not set)", "undefined")

_JSON = {str: msgspec.json.Decoder(float_hook=str), float: msgspec.json.Decoder()}
"""By what a float is read as. As text, an id such as 1.10 stays as it is written."""
_STRING_OR_NAN = re.compile(r'("(?:[^"\\]|\\.)*+"?)|-?(?:NaN|Infinity)')


class Chunk(NamedTuple):
    """Rows as they are written, as a table or as documents, and the line of each."""

    rows: Any
    lines: np.ndarray


def decode_json(text: str, floats: type = str) -> Any:
    """Python's own encoder writes `NaN`, which JSON lacks. It is read as null."""
    if "NaN" in text or "Infinity" in text:
        text = _STRING_OR_NAN.sub(lambda found: found[1] or "null", text)
    try:
        return _JSON[floats].decode(text)
    except (ValueError, RecursionError) as error:
        raise Broken(f"not JSON ({error})") from None


def sample_of(chunk: Chunk) -> Sample:
    if not len(rows := chunk.rows):
        return {name: ["?"] for name in rows.column_names}
    parts = [rows[n : n + 10] for n in range(0, len(rows), max(10, 10 * len(rows) // SAMPLE_ROWS))]
    if isinstance(rows, pa.Table):
        rows = _documents(pa.concat_tables(parts))
    else:  # One document of each shape too, since a rare kind of event has fields of its own.
        rows = [*chain(*parts), *{tuple(row): row for row in rows}.values()]
    sample: Sample = {}
    for document in rows:
        for path, value in _leaves(document):
            text = _spelled(value).strip()
            sample.setdefault(path, []).append("" if text in (*NULLS, "-") else text)
    return sample


def item_lists(rows: Any, layout: Layout) -> list[int]:
    """How many items each row lists, or 0 where it has a single one or none."""
    rows = _documents(rows) if isinstance(rows, pa.Table) else rows
    columns = [[_opened(_follow(row, name)) for row in rows] for name in layout["item"]]
    return [max(len(v) if type(v) is list else 0 for v in row) for row in zip(*columns)]


def to_columns(chunk: Chunk, layout: Layout) -> tuple[dict[str, pa.Array], np.ndarray]:
    """One row for each item, and its line."""
    (rows, lines), names, times = chunk, layout.columns(), layout.get("time", ())
    if isinstance(rows, pa.Table):
        roots = [c for c in rows.column_names if any(f"{n}.".startswith(f"{c}.") for n in names)]
        if twice := [name for name in roots if roots.count(name) > 1]:
            raise InputError(f"two columns are called {twice[0]!r}: rename one, or see --item")
        rows = rows.select(roots)
        if {*roots} <= {*names} and not any(item_lists(rows[:100], layout)):
            found = {n: _text(rows[n].combine_chunks(), (n,) == times) for n in roots}
            return dict.fromkeys(names, pa.repeat("", len(rows))) | found, lines
        rows = _documents(rows)
    values: dict[str, Any] = {
        name: [row[name] if name in row else _follow(row, name) for row in rows] for name in names
    }
    if any(type(v) is list or str(v)[:1] == "[" for name in layout["item"] for v in values[name]):
        values |= {name: list(map(_opened, values[name])) for name in layout["item"]}
        counts = [count or 1 for count in item_lists(rows, layout)]
        values = {name: _spread(column, counts) for name, column in values.items()}
        lines = np.repeat(lines, counts)
    return {name: _as_text(column) for name, column in values.items()}, lines


def _opened(value: Any) -> Any:
    """JSON in a cell as what it encodes, and a list of keys and values as a document."""
    if type(value) is str and value.startswith(("{", "[")):
        with suppress(Broken):
            value = decode_json(value)
    match value:
        case [{"key": _, "value": _} | {"name": _, "value": _} as first, *_] if len(first) == 2:
            pairs = (pair for pair in value if type(pair) is dict)
            return {str(p.get("key", p.get("name"))): _untyped(p.get("value")) for p in pairs}
        case {"data": {"schema": _} as data} | {"data": [{"schema": _}, *_] as data}:
            named: dict[str, Any] = {}  # Snowplow's entities, by the names of their schemas.
            for each in data if type(data) is list else [data]:
                if type(each) is dict and (name := str(each.get("schema")).split("/")[1:2]):
                    named.setdefault(name[0], []).append(each.get("data"))
            return {"data": named}
    return value


def _untyped(value: Any) -> Any:
    """BigQuery has a field for each type, such as `int_value`, of which one is set."""
    if type(value) is dict and all(key.lower().endswith("value") for key in value):
        return next((each for each in value.values() if each is not None), None)
    return value


def _leaves(value: Any, path: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """A list is passed through: `events.id`."""
    value = _opened(value)
    if depth > MAX_DEPTH or not value or type(value) not in (dict, list):
        yield path, value
    elif type(value) is dict:
        for key, child in value.items():
            yield from _leaves(child, f"{path}.{key}" if depth else key, depth + 1)
    else:
        for child in value[:SAMPLE_ROWS]:
            yield from _leaves(child, path, depth + 1)


def _follow(value: Any, path: str) -> Any:
    if type(value) is not dict:
        is_list = type(value) is list
        return [_follow(v, path) if type(v) is dict else None for v in value] if is_list else None
    key, _, rest = path.partition(".")
    if path in value or key not in value:
        return value.get(path)
    if type(child := value[key]) is not dict or "data" in child:
        child = value[key] = _opened(child)  # It stays open, for the next path.
    return _follow(child, rest)


def _spread(column: list[Any], counts: list[int]) -> Iterator[Any]:
    for value, count in zip(column, counts, strict=True):
        if type(value) is list and len(value) == count:
            yield from value
        else:
            # What is too long for an id stays so, without being copied whole for every item.
            yield from [_spelled(value)[: MAX_ITEM_LENGTH + 1] if count > 1 else value] * count


def _documents(table: pa.Table) -> list[dict[str, Any]]:
    columns = [c.cast(_with_times_as_text(c.type)) for c in table.columns]
    values = [column.to_pylist(maps_as_pydicts="lossy") for column in columns]
    return [dict(zip(table.column_names, row)) for row in zip(*values)]


def _with_times_as_text(kind: pa.DataType) -> pa.DataType:
    """Python's datetime holds neither nanoseconds nor every year that Arrow can."""
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_with_times_as_text(field.type)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(pa.string(), _with_times_as_text(kind.item_type))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.large_list(_with_times_as_text(kind.value_type))
    return pa.string() if pa.types.is_temporal(kind) else kind


def _text(column: pa.Array, is_time: bool = False) -> pa.Array:
    """Arrow would round a float's digits into an exponent, and refuse bytes and UUIDs."""
    kind = column.type
    if is_time and isinstance(kind, pa.BaseExtensionType):  # Such as pandas' numbered periods.
        raise InputError(f"the times are of type {kind.extension_name}: make them timestamps")
    if is_time and pa.types.is_duration(kind):  # As a bare number it would lose its unit.
        return _text(column.view(pa.timestamp(kind.unit)), is_time)
    if is_time and pa.types.is_timestamp(kind) and not column.null_count:
        return column  # Writing and parsing it would take as long as all the rest.
    if pa.types.is_dictionary(kind):
        return _text(column.dictionary).take(column.indices).fill_null("")
    if kind in TEXT_TYPES or pa.types.is_integer(kind) or pa.types.is_temporal(kind):
        column = column.cast(pa.string())
        return column.fill_null("") if column.null_count else column
    return _as_text(column.to_pylist())


def _as_text(values: Any) -> pa.Array:
    texts = [v if type(v) is str else "" if v is None else _spelled(v) for v in values]
    return pa.array(texts, pa.string())


def _spelled(value: Any) -> str:
    match value:
        case [str(only)]:  # Caddy logs each header as the list of its lines.
            return only
        case [str(hop), *_] if is_address(client_address(hop)):
            return ", ".join(map(str, value))
        case None | bool() | dict() | list():
            return ""
        case bytes():
            return value.decode(errors="replace")
        case float() if math.isnan(value):
            return ""
        case float() if value.is_integer():
            # pandas makes floats of whole ids if one is missing. One that is too large to be exact
            # has to show it.
            return str(int(value)) if abs(value) < EXACT_FLOATS else f"{value:.16e}"
    return str(value)
