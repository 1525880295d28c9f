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
from foretree.readers.documents import json_lines, read_json
from foretree.readers.fields import Chunk
from foretree.readers.report import Broken
from foretree.readers.source import UNDECODABLE, WRONG_ENCODING, Block, Source, arrow_copy
from foretree.web.urls import is_url


def read_entries(source: Source, format: str, item: str | None) -> Iterator[Chunk]:
    """Tables or lists of objects, with their lines. In an array, those are positions from 1."""
    if format == "json":
        yield from (_entries(source, chunk, item) for chunk in read_json(source, float))
        return
    for block in source.blocks():
        if (table := None if item else _as_table(block)) is not None:
            yield Chunk(table, block.first_line + np.arange(len(table)))
        else:
            yield _entries(source, json_lines(source, block, float), item)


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


def _entries(source: Source, documents: Chunk, item: str | None) -> Chunk:
    entries = {}
    for line, document in zip(documents.lines.tolist(), documents.rows):
        try:
            entries[line] = _as_entry(document, item)
        except (Broken, InputError) as problem:
            source.broken(line, str(problem))
    return Chunk(list(entries.values()), np.fromiter(entries, int))


def _as_entry(document: dict[str, Any], item: str | None) -> dict[str, Any]:
    if UNDECODABLE.encode() in msgspec.json.encode(document):
        raise Broken(WRONG_ENCODING)
    if item or ITEM not in document:
        document = dict(zip(attribute_names(list(document), item), document.values()))
    if isinstance(document[ITEM], str) and is_url(document[ITEM]):
        document[ITEM] = item_of(document[ITEM])
    if isinstance(price := document.get("price"), str) and price:  # As many shops' APIs give it.
        document["price"] = number_of("price", price, ".", is_money=True)
    return document
