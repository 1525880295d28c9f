"""Entries as JSON: an object on each line, or one array of them."""

from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from foretree.catalogue import tables
from foretree.catalogue.entries import ITEM
from foretree.errors import InputError
from foretree.feeds.names import ODD_ITEM, attribute_names, item_of
from foretree.feeds.numbers import number_of
from foretree.readers.report import Broken
from foretree.readers.source import UNDECODABLE, WRONG_ENCODING, Block, Source, arrow_copy
from foretree.web.urls import is_url

NOT_JSON = ValueError, msgspec.DecodeError, RecursionError
Numbered = Iterator[tuple[int, Any]]


def is_json(source: Source) -> bool:
    first, *others = [line for line in map(str.strip, source.head) if line][:3] or [""]
    return first.startswith(("{", "[")) or any(line[0] + line[-1] == "{}" for line in others)


def read_json(source: Source, item: str | None) -> Iterator[tuple[Any, np.ndarray]]:
    """Tables or lists of objects, with their lines. In an array, those are positions from 1."""
    first = next(line for line in map(str.strip, source.head) if line)
    if first == "{" or first.startswith("[") or first.replace(" ", "").startswith('{"items":['):
        yield _entries(source, enumerate(_whole_document(source), 1), item)
        return
    for block in source.blocks():
        if (table := None if item else _as_table(block)) is not None:
            yield table, block.first_line + np.arange(len(table))
        else:
            yield _entries(source, _decoded_lines(source, block), item)


def _whole_document(source: Source) -> list[Any]:
    text = "".join(block.text for block in source.blocks())
    if UNDECODABLE in text and not source.encoding_is_known:
        source.broken(text.count("\n", 0, text.index(UNDECODABLE)) + 1, WRONG_ENCODING)
    try:
        document = msgspec.json.decode(text)
    except NOT_JSON as error:
        raise InputError(f"neither JSON Lines nor one JSON array: {error}") from None
    entries = document.get("items", [document]) if isinstance(document, dict) else document
    return entries if isinstance(entries, list) else [document]


def _as_table(block: Block) -> pa.Table | None:
    """The quick way, where it means the same: every line has a plain value for every name."""
    try:
        table = pyarrow.json.read_json(arrow_copy(block.text.encode()))
        next(tables.slices(table[:1], 1), None)
    except (pa.ArrowException, InputError):
        return None
    types = dict(zip(table.column_names, table.schema.types))
    is_plain = (
        len(table) == block.text.count("\n")
        and UNDECODABLE not in block.text
        and not any(column.null_count for column in table.columns)
        and not any(map(pa.types.is_temporal, types.values()))
        and types.get("price") != pa.string()
        and types[ITEM] in (pa.string(), pa.int64())
        and not pc.any(pc.match_substring_regex(table[ITEM].cast(pa.string()), ODD_ITEM)).as_py()
    )
    return table if is_plain else None


def _decoded_lines(source: Source, block: Block) -> Numbered:
    for number, line in block.numbered_lines():
        if UNDECODABLE in line:
            source.broken(number, WRONG_ENCODING)
            continue
        try:
            yield number, msgspec.json.decode(line)
        except NOT_JSON as error:
            source.broken(number, f"not JSON ({error})")


def _entries(source: Source, documents: Numbered, item: str | None) -> tuple[list[Any], np.ndarray]:
    entries, lines = [], []
    for line, document in documents:
        try:
            entries.append(_as_entry(document, item) if isinstance(document, dict) else document)
            lines.append(line)
        except (Broken, InputError) as problem:
            source.broken(line, str(problem))
    return entries, np.array(lines, np.int64)


def _as_entry(document: dict[str, Any], item: str | None) -> dict[str, Any]:
    if item or ITEM not in document:
        document = dict(zip(attribute_names(list(document), item), document.values()))
    if isinstance(document[ITEM], str) and is_url(document[ITEM]):
        document[ITEM] = item_of(document[ITEM])
    if isinstance(price := document.get("price"), str) and price:  # As many shops' APIs give it.
        document["price"] = number_of("price", price, ".", is_money=True)
    return document
