"""A file with a query on each line, and a line of output for each."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import click
import msgspec
from msgspec.structs import replace

from foretree.answering.requests import Answer, Request
from foretree.errors import InputError
from foretree.records import Items
from foretree_stream.cli.names import text_lines
from foretree_stream.protocol import wire
from foretree_stream.terminal import printable

CHUNK = 4_096
TABLE_SUFFIXES = {".csv", ".parquet", ".xlsx"}


def answer_file(
    path: str, common: Request, answer: Callable[[list[Request]], list[Answer]], as_json: bool
) -> None:
    """`common` holds the fields that a line does not give itself."""
    requests, count, generic = _requests(path, common), 0, 0
    while chunk := list(islice(requests, CHUNK)):
        answers = answer(chunk)
        for number, each in enumerate(answers, count + 1):
            if each.error:
                raise InputError(f"line {number}: {each.error}")
        if as_json:
            replies = list(map(wire.reply_to, chunk, answers))
            click.echo(msgspec.json.Encoder().encode_lines(replies), nl=False)
        else:
            click.echo("\n".join(map(_as_line, answers)))
        count += len(chunk)
        generic += sum(each.source != "model" for each in answers)
    if not count:
        raise InputError("--queries is empty")
    if generic:
        click.echo(f"Nothing is known to follow {generic:,} of the {count:,} queries.", err=True)


def _requests(path: str, common: Request) -> Iterator[Request]:
    if TABLE_SUFFIXES.intersection(Path(path.lower()).suffixes):
        raise InputError(
            f"{path} is a table. --queries takes a query on each line: items between spaces or "
            "tabs, a JSON list of items, or a JSON request"
        )
    fields = msgspec.json.decode(msgspec.json.encode(common))
    for number, line in enumerate(text_lines(path), 1):
        try:
            if line.lstrip().startswith("{"):
                yield msgspec.convert(fields | msgspec.json.decode(line), Request)
            else:
                yield replace(common, items=_items(line))
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError(f"line {number}: {str(error).replace('$.', ''):.300}") from None


def _items(line: str) -> Items:
    if line.lstrip().startswith("["):
        return msgspec.json.decode(line, type=Items)
    names = filter(None, map(str.strip, line.split("\t"))) if "\t" in line else line.split()
    return msgspec.convert(list(names), Items)


def _as_line(answer: Answer) -> str:
    items = [item for item, _ in answer.predictions]
    return "\t".join(items if "".join(items).isprintable() else map(printable, items))
