"""Which line of a delimited file is its header, and what separates its columns."""

import csv
import re
from contextlib import suppress
from typing import NamedTuple

from foretree.errors import InputError
from foretree.readers.layout import named_columns
from foretree.readers.names import ANY_USUAL, matches, plain
from foretree.readers.options import Options
from foretree.readers.presets import PRESETS

DELIMITERS = ",\t;|"


class Header(NamedTuple):
    line: int
    """0 if the table has none, and its columns go by their numbers."""
    delimiter: str
    names: list[str]
    quote: str = '"'


def find_header(head: list[str], options: Options) -> Header | None:
    """The line with the most known column names, since a title may stand above it."""
    tabs = [line.count("\t") for line in head[:3]] if "event_id" not in head[0] else []
    if preset := next((each for each in PRESETS.values() if each.width - 1 in tabs), None):
        return Header(0, "\t", preset.column_names(), quote="")
    given = [name for name in named_columns(options).values() if not name.isdigit()]
    vendors = [paths for each in PRESETS.values() for paths in each.roles.values()]
    known = {*ANY_USUAL.split(), *map(plain, "|".join(given + vendors).split("|"))}

    def score(line: int, delimiter: str) -> int:
        return len(known & {*map(plain, head[line][: 1 << 16].split(delimiter))} - {""})

    candidates = [(n, d) for n, line in enumerate(head) for d in DELIMITERS if d in line]
    # Session lines differ in length, and do not begin with a row of column names.
    widths = [len(line.split()) for line in head if line.strip()]
    if len(widths) > 1 and (len(set(widths)) == 1 or score(0, " ") == widths[0] > 2):
        candidates.append((0, " "))
    line, delimiter = max(candidates, key=lambda candidate: score(*candidate), default=(0, ","))
    header = Header(line + 1, delimiter, split_line(head[line], delimiter))
    return header if score(line, delimiter) >= 2 and options.header is not False else None


def unknown_header(head: list[str], options: Options) -> Header:
    """The first line, unless the columns go by their numbers and it is a row like the others."""
    (number, first), *others = [(n, line) for n, line in enumerate(head, 1) if line.strip()]
    delimiter = max(DELIMITERS, key=first.count) if {*DELIMITERS} & {*first} else " "
    names = split_line(first, delimiter)
    if not options.item and not matches(names, ANY_USUAL):
        raise InputError(
            f"line {number} has no known column names: {first[:200]!r}. Give --item and --session "
            "or --visitor (as numbers if there is no header), or --format lines if each line is "
            "a session of items between spaces"
        )
    is_header = options.header
    if is_header is None:
        columns = zip(names, zip(*(line.split(delimiter) for _, line in others)))
        is_header = not str(options.item).isdecimal() or _is_header(dict(columns))
    numbers = [str(n + 1) for n in range(len(names))]
    return Header(number, delimiter, names) if is_header else Header(0, delimiter, numbers)


def _is_header(columns: dict[str, tuple[str, ...]]) -> bool:
    """Signs are a usual name that no cell repeats, and a word above cells that all have digits."""
    unique = [name for name, cells in columns.items() if name not in cells]
    digits = [[re.search(r"\d", c) for c in (name, *cells)] for name, cells in columns.items()]
    if matches(unique, ANY_USUAL) or any(all(below) and not first for first, *below in digits):
        return True
    are_words = all(name[:1].isalpha() and name in unique for name in columns)
    if columns and are_words and not any(first and any(below) for first, *below in digits):
        raise InputError("the first line may be a header or a click: give --header or --no-header")
    return False


def split_line(line: str, delimiter: str) -> list[str]:
    text = tidied(line, delimiter).rstrip(f"{delimiter} ")
    with suppress(csv.Error):
        return [name.strip() for name in next(csv.reader([text], delimiter=delimiter)) or [""]]
    return [text]


def tidied(text: str, delimiter: str) -> str:
    """Without the spaces that align columns, or that would hide a quote from the parser."""
    if delimiter == " ":
        return re.sub(r"(?m)^ | $", "", re.sub(" +", " ", text))
    return re.sub(rf'([{delimiter}]) +"(?!")', r'\1"', text) if '"' in text else text
