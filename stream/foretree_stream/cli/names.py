"""Items and ids on the command line, where `-` stands for the lines of standard input."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import click

from foretree.errors import InputError

LIST_SUFFIXES = ".txt", ".csv", ".tsv", ".json", ".jsonl"


def expand(_context: object, _parameter: object, given: tuple[str, ...]) -> tuple[str, ...]:
    """A click callback. It also refuses a file of names, which would pass for one name."""
    names: list[str] = []
    for name in given:
        if _is_file(name):
            raise click.BadParameter(f"{name} is a file. If it has a name on each line: - < {name}")
        names += _piped() if name == "-" else [name]
    return tuple(names)


def text_lines(path: str) -> Iterator[str]:
    """Every line of a file, blank ones too, decoded as the readers do it."""
    from foretree.readers.report import Report
    from foretree.readers.source import UNDECODABLE, open_source

    with open_source(path, None, Report(), lambda size: None) as source:
        for block in source.blocks():
            for number, line in enumerate(block.lines(), block.first_line):
                if UNDECODABLE in line or "\0" in line:
                    raise InputError(f"line {number} is not text in UTF-8")
                yield line


def _is_file(name: str) -> bool:
    with suppress(OSError):  # An item may be too long for a file's name.
        return name.lower().endswith(LIST_SUFFIXES) and Path(name).is_file()
    return False


def _piped() -> list[str]:
    if not (names := list(filter(None, map(str.strip, text_lines("-"))))):
        raise click.BadParameter("`-` reads one from each line of standard input, which is empty")
    return names
