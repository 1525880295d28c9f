"""Events as JSON: one on each line, or all in one array."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from foretree.errors import InputError
from foretree.readers.fields import Chunk, decode_json
from foretree.readers.names import USUAL_NAMES, matches
from foretree.readers.report import Broken
from foretree.readers.source import Source

ARRAY_KEYS = ("items", "results", "data", "events", "batch", "records", "rows")
CHUNK_DOCUMENTS = 1 << 14


def read_json_lines(source: Source) -> Iterator[Chunk]:
    for block in source.blocks():
        yield _chunk(source, ((n, line.rstrip(", ")) for n, line in block.numbered_lines()))


def read_json(source: Source) -> Iterator[Chunk]:
    """An array of events, or an API's reply that holds one. They are numbered like lines."""
    try:
        whole = as_document(source.text())
    except Broken as problem:
        raise InputError(f"{problem}: give one array of events, or an event on each line") from None
    lists = [value for key, value in whole.items() if key in ARRAY_KEYS and type(value) is list]
    is_event = any(matches(whole, USUAL_NAMES[role]) for role in ("session", "visitor", "user"))
    is_array = lists and not is_event and all(type(each) in (dict, list) for each in lists[0][:1])
    events = lists[0] if is_array else [whole]
    for start in range(0, len(events), CHUNK_DOCUMENTS):
        yield _chunk(source, enumerate(events[start : start + CHUNK_DOCUMENTS], start + 1))


def as_document(value: Any) -> dict[str, Any]:
    value = decode_json(value) if type(value) is str else value
    if type(value) not in (dict, list):
        raise Broken("not a JSON object")
    return value if type(value) is dict else {"items": value}


def _chunk(source: Source, values: Iterator[tuple[int, Any]]) -> Chunk:
    documents = {}
    for line, value in values:
        try:
            documents[line] = as_document(value)
        except Broken as problem:
            source.broken(line, str(problem))
    return Chunk(list(documents.values()), np.fromiter(documents, int))
