"""Events as documents, flat or nested: JSON Lines, Parquet, and messages on a topic."""

import math
import secrets
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from foretree.limits import MAX_ITEM_LENGTH
from foretree.readers import columns
from foretree.readers.columns import Layout, Rows
from foretree.readers.options import Options
from foretree.readers.report import Broken
from foretree.readers.source import Source

SAMPLE_DOCUMENTS = 1_000
MAX_DEPTH = 8
EXACT_FLOATS = 2**53
OWN_SESSION = "(the line)"
"""A made-up field: a document that lists items and names no owner is one whole session."""

Documents = list[tuple[int, dict[str, Any]]]
"""Each with its line."""

_JSON = msgspec.json.Decoder(float_hook=str)  # An id such as 1.10 stays as it is written.


def read_json_lines(source: Source, options: Options) -> Iterator[Rows]:
    def decoded(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, dict[str, Any]]]:
        for number, line in lines:
            try:
                yield number, decode_json(line)
            except Broken as problem:
                source.broken(number, str(problem))

    blocks = (list(decoded(block.numbered_lines())) for block in source.blocks())
    return read_documents(blocks, options)


def decode_json(text: str | bytes) -> dict[str, Any]:
    try:
        document = _JSON.decode(text)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise Broken(f"not JSON ({error})") from None
    if not isinstance(document, dict | list):
        raise Broken("not a JSON object")
    return document if isinstance(document, dict) else {"items": document}


def field_names(documents: Iterable[dict[str, Any]]) -> list[str]:
    """The dotted path of every value. A list is passed through: `events.id`."""
    return list(dict.fromkeys(path for document in documents for path in _paths(document)))


def item_of(document: dict[str, Any], layout: Layout) -> Any:
    """The item as it is written, or a list of them."""
    name = layout["item"][0]
    return document[name] if name in document else _follow(document, name.split("."))


def to_rows(documents: Documents, layout: Layout) -> Rows:
    """One row for each document, or for each element of the list that holds its items."""
    paths = {name: name.split(".") for name in columns.used_columns(layout)}
    values = {
        name: [
            document[name] if name in document else _follow(document, path)
            for _, document in documents
        ]
        for name, path in paths.items()
    }
    lines = np.array([line for line, _ in documents], np.int64)
    items = values[layout["item"][0]]
    if any(isinstance(item, list) for item in items):
        counts = [len(item) or 1 if isinstance(item, list) else 1 for item in items]
        values = {name: list(_spread(column, counts)) for name, column in values.items()}
        lines = np.repeat(lines, counts)
    return Rows(layout, {name: as_text(column) for name, column in values.items()}, lines)


def read_documents(blocks: Iterator[Documents], options: Options) -> Iterator[Rows]:
    if not (first := next(filter(None, blocks), None)):
        return
    sample = [document for _, document in first[:: len(first) // SAMPLE_DOCUMENTS + 1]]
    names = field_names(sample)
    layout = columns.find_layout(names, options)
    listed = isinstance(item_of(sample[0], layout), list)
    whole = listed and "session" not in layout and not {"visitor", "time"} <= layout.keys()
    if whole:
        layout["session"] = (OWN_SESSION,)
    columns.require_owner(layout, names)
    file = secrets.token_hex(4)
    for documents in chain([first], blocks):
        if whole:
            documents = [(n, doc | {OWN_SESSION: f"{file}-{n}"}) for n, doc in documents]
        yield to_rows(documents, layout)


def _paths(value: Any, prefix: str = "", depth: int = 0) -> Iterator[str]:
    if depth > MAX_DEPTH:
        return
    if isinstance(value, dict):
        for key, child in value.items():
            yield from _paths(child, f"{prefix}.{key}" if prefix else key, depth + 1)
    elif isinstance(value, list):
        for child in value[:SAMPLE_DOCUMENTS]:
            yield from _paths(child, prefix, depth + 1)
    else:
        yield prefix


def _follow(value: Any, path: list[str]) -> Any:
    for depth, key in enumerate(path):
        if isinstance(value, list):
            return [_follow(v, path[depth:]) if isinstance(v, dict) else None for v in value]
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def _spread(column: list[Any], counts: list[int]) -> Iterator[Any]:
    for value, count in zip(column, counts, strict=True):
        if isinstance(value, list) and len(value) == count:
            yield from value
        else:
            # What is too long for an id stays so, without being copied whole for every item.
            is_copied = count > 1 and isinstance(value, str)
            yield from [value[: MAX_ITEM_LENGTH + 1] if is_copied else value] * count


def as_text(values: list[Any]) -> pa.Array:
    return pa.array([v if type(v) is str else _spelled(v) for v in values], pa.string())


def _spelled(value: Any) -> str:
    match value:
        case [str(only)]:  # Caddy logs each header as a list.
            return only
        case None | bool() | dict() | list():
            return ""
        case bytes():
            return value.decode(errors="replace")
        case float() if math.isnan(value):
            return ""
        case float() if value.is_integer():
            # Only Parquet has floats: pandas makes them of whole ids if one is missing. One that
            # is too large to be exact has to show it.
            return str(int(value)) if abs(value) < EXACT_FLOATS else f"{value:.16e}"
    return str(value)
