"""Events as JSON: one on each line, or all in one array."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from foretree.errors import InputError
from foretree.readers.fields import Chunk, decode_json
from foretree.readers.names import USUAL_NAMES, matches
from foretree.readers.report import Broken
from foretree.readers.source import Block, Source

ARRAY_KEYS = ("items", "results", "data", "events", "batch", "records", "rows", "products")
CHUNK_DOCUMENTS = 1 << 14
_ONE_DOCUMENT = re.compile(r"[\[{]\n|\{.*\[\n|\[ *\{.*\n[^\[]|(\{|\[ *[\[{]).*\Z")
"""JSON whose first line leaves it open, or that has only one line."""


def json_format(head: list[str]) -> str | None:
    """By the first lines that are not blank."""
    if _ONE_DOCUMENT.match("\n".join(head[:2])):
        return "json"
    fits = [bool(re.fullmatch(r"[{\[].*[}\]],?", line)) for line in head]
    return "jsonl" if any(fits[:2]) or 2 * sum(fits) > len(fits) else None


def json_lines(source: Source, block: Block, floats: type = str) -> Chunk:
    return _chunk(source, ((n, line.rstrip(", ")) for n, line in block.numbered_lines()), floats)


def read_json(source: Source, floats: type = str) -> Iterator[Chunk]:
    """An array of objects, or an API's reply that holds one. They are numbered like lines."""
    try:
        whole = as_document(source.text(), floats)
    except Broken as problem:
        raise InputError(f"{problem}: give one JSON array, or an object on each line") from None
    lists = [value for key, value in whole.items() if key in ARRAY_KEYS and type(value) is list]
    is_event = any(matches(whole, USUAL_NAMES[role]) for role in ("session", "visitor", "user"))
    is_array = lists and not is_event and all(type(each) in (dict, list) for each in lists[0][:1])
    events = lists[0] if is_array else [whole]
    if is_array and type(names := whole.get("columns")) is list:  # Its lists are a table's rows.
        events = [dict(zip(map(str, names), e)) if type(e) is list else e for e in events]
    for start in range(0, len(events), CHUNK_DOCUMENTS):
        yield _chunk(source, enumerate(events[start : start + CHUNK_DOCUMENTS], start + 1), floats)


def as_document(value: Any, floats: type = str) -> dict[str, Any]:
    value = decode_json(value, floats) if type(value) is str else value
    if type(value) not in (dict, list):
        raise Broken("not a JSON object")
    return value if type(value) is dict else {"items": value}


def _chunk(source: Source, values: Iterable[tuple[int, Any]], floats: type) -> Chunk:
    documents = {}
    for line, value in values:
        try:
            documents[line] = as_document(value, floats)
        except Broken as problem:
            source.broken(line, str(problem))
    return Chunk(list(documents.values()), np.fromiter(documents, int))
