"""Results as a table, JSON, CSV or SPMF's text, written as they are read."""

import csv
import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

import click

from foretree_stream.protocol.findings import chunked, to_json
from foretree_stream.terminal import printable

THEN, AND = " -> ", ", "
FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@\uff0d\uff1d\uff0b\uff20]")
SPMF_MARK = re.compile(r'-[12]$|==>$|[#"]|.* ')


def show(noun: str, results: Sequence[Any], output: str) -> None:
    if output == "json":
        sys.stdout.buffer.writelines(to_json(noun, results))
    elif output == "csv":
        writer = csv.writer(sys.stdout, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        writer.writerows(csv_rows(noun, results))
    else:
        lines = (table_lines if output == "table" else spmf_lines)(noun, results)
        sys.stdout.writelines("\n".join(chunk) + "\n" for chunk in chunked(lines))
    sys.stdout.flush()
    click.echo(f"{len(results):,} {noun[:-1] if len(results) == 1 else noun}", err=True)


def table_lines(noun: str, results: Iterable[Any]) -> Iterator[str]:
    """The figures come first, so that no column's width depends on a later row."""
    shown = cache(printable)
    if noun == "sessions":
        yield from (THEN.join(map(shown, items)) for items in results)
    elif noun == "rules":
        yield "   support  confidence       lift  rule"
        for antecedent, consequent, support, confidence, lift in results:
            rule = f"{AND.join(map(shown, antecedent))} => {AND.join(map(shown, consequent))}"
            yield f"{support:10,}  {confidence:10.3f}  {lift:9,.2f}  {rule}"
    else:
        yield f"   support  {noun[:-1]}"
        join = (THEN if noun == "patterns" else AND).join
        yield from (f"{support:10,}  {join(map(shown, items))}" for items, support in results)


def csv_rows(noun: str, results: Iterable[Any]) -> Iterator[Sequence[object]]:
    def cell(items: Sequence[str]) -> str:
        text = (AND if noun in ("itemsets", "rules") else THEN).join(items)
        return f"'{text}" if FORMULA.match(text) else text

    if noun == "sessions":
        yield "items", "length"
        yield from ((cell(items), len(items)) for items in results)
    elif noun == "rules":
        yield "antecedent", "consequent", "support", "confidence", "lift"
        yield from ((cell(left), cell(right), *measures) for left, right, *measures in results)
    else:
        yield "items", "length", "support"
        yield from ((cell(items), len(items), support) for items, support in results)


def spmf_lines(noun: str, results: Iterable[Any]) -> Iterator[str]:
    @cache
    def word(item: str) -> str:
        plain = item.isprintable() and not SPMF_MARK.match(item)
        return item if plain else json.dumps(item).replace(" ", r"\u0020")

    if noun == "sessions":
        return (f"{' -1 '.join(map(word, items))} -1 -2" for items in results)
    if noun == "patterns":
        return (f"{' -1 '.join(map(word, items))} -1 #SUP: {n}" for items, n in results)
    if noun == "itemsets":
        return (f"{' '.join(map(word, items))} #SUP: {n}" for items, n in results)
    return (
        f"{' '.join(map(word, left))} ==> {' '.join(map(word, right))} "
        f"#SUP: {support} #CONF: {confidence} #LIFT: {lift}"
        for left, right, support, confidence, lift in results
    )
