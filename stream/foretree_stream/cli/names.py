"""Items and ids on the command line, where `-` stands for the lines of standard input."""

import re
import sys
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from contextlib import suppress
from pathlib import Path

import click

LIST_SUFFIXES = ".txt", ".csv", ".tsv", ".json", ".jsonl"


def expand(_context: object, _parameter: object, given: tuple[str, ...]) -> tuple[str, ...]:
    """A click callback. It also refuses a file of names, which would pass for one name."""
    names: list[str] = []
    for name in given:
        if _is_file(name):
            raise click.BadParameter(f"{name} is a file. To read its lines, write: - < {name}")
        names += _lines() if name == "-" else [name]
    return tuple(names)


def _is_file(name: str) -> bool:
    with suppress(OSError):  # An item may be too long for a file's name.
        return name.lower().endswith(LIST_SUFFIXES) and Path(name).is_file()
    return False


def _lines() -> list[str]:
    data = sys.stdin.buffer.read()
    try:
        text = data.decode(
            "utf-16" if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf-8-sig"
        )
    except UnicodeError:
        raise click.BadParameter("standard input is not text in UTF-8") from None
    if not (lines := [line for each in re.split("[\r\n]", text) if (line := each.strip())]):
        raise click.BadParameter("`-` reads one on each line of standard input, which has none")
    return lines
