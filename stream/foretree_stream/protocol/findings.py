"""Mined results as JSON, and their routes: what the admin listener and the commands agree on."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

import msgspec

from foretree.mining.queries import ItemsetQuery, PatternQuery, Query, RuleQuery, SessionQuery
from foretree.mining.results import CHUNK, Itemset, Pattern, Rule

ROUTES: dict[type[Query], str] = {
    PatternQuery: "/v1/patterns",
    ItemsetQuery: "/v1/itemsets",
    RuleQuery: "/v1/rules",
    SessionQuery: "/v1/matching",
}
KINDS = {"patterns": Pattern, "itemsets": Itemset, "rules": Rule}

Value = TypeVar("Value")


def chunked(values: Iterable[Value]) -> Iterator[list[Value]]:
    remaining = iter(values)
    while chunk := list(islice(remaining, CHUNK)):
        yield chunk


def to_json(noun: str, results: Iterable[Any]) -> Iterator[bytes]:
    """One object, in small pieces. If it is cut short, it does not parse."""
    yield b'{"%s":[' % noun.encode()
    for number, chunk in enumerate(chunked(results)):
        plain = [result._asdict() for result in chunk] if noun in KINDS else chunk
        yield b"," * (number > 0) + msgspec.json.encode(plain)[1:-1]
    yield b"]}\n"


def from_json(noun: str, body: bytes) -> list[Any]:
    results = msgspec.json.decode(body)[noun]
    return [KINDS[noun](**result) for result in results] if noun in KINDS else results
