"""CSV and TSV tables. Arrow parses them, and this module keeps a bad row from harming the rest."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from foretree.errors import InputError
from foretree.readers.fields import Chunk
from foretree.readers.layout import named_columns
from foretree.readers.names import USUAL_NAMES, plain
from foretree.readers.options import Options
from foretree.readers.presets import PRESETS
from foretree.readers.report import counted
from foretree.readers.source import Source

DELIMITERS = ",\t;|"
MAX_ROW_LINES = 200
"""Quotes that stay open for longer are a mistake, and would make the search quadratic."""


class Header(NamedTuple):
    line: int
    """0 if the table has none, and its columns go by their numbers."""
    delimiter: str
    names: list[str]
    quote: str = '"'


def read_delimited(source: Source, options: Options) -> Iterator[Chunk]:
    header = find_header(source.head, options) or _unknown_header(source.head, options)
    yield from read_table(source, header)


def read_table(source: Source, header: Header) -> Iterator[Chunk]:
    for text, lines in _rows(source, header):
        table, lines = _parse(source, header, text, lines)
        blank = np.arange(len(table))
        for column in table.columns:
            blank = blank[pc.equal(pc.utf8_trim_whitespace(column.take(blank)), "").to_numpy()]
        names = pa.array([name for name in header.names if name and header.line], pa.string())
        cells = (pc.is_in(pc.ascii_ltrim(c, " "), names).to_numpy() for c in table.columns)
        alike = np.flatnonzero(sum(cells) >= min(2, len(header.names))).tolist()
        headers = [n for n in alike if _is_header(header, [str(c[n]) for c in table], lines[n])]
        keep = np.delete(np.arange(len(table)), [*blank, *headers])
        yield Chunk(table if len(keep) == len(table) else table.take(keep), lines[keep])


def find_header(head: list[str], options: Options) -> Header | None:
    """The line with the most known column names, since a title may stand above it."""
    for preset in PRESETS.values():
        if (
            preset.width in (line.count("\t") + 1 for line in head[:3])
            and "event_id" not in head[0]
        ):
            return Header(0, "\t", preset.column_names(), quote="")
    given = "|".join(name for name in named_columns(options).values() if not name.isdigit())
    vendors = "|".join(paths for preset in PRESETS.values() for paths in preset.roles.values())
    known = {*" ".join(USUAL_NAMES.values()).split(), *map(plain, f"{given}|{vendors}".split("|"))}

    def score(line: int, delimiter: str) -> int:
        return len(known & {*map(plain, head[line][: 1 << 16].split(delimiter))} - {""})

    candidates = [(n, d) for n, line in enumerate(head) for d in DELIMITERS if d in line]
    # Session lines differ in length, and do not begin with a row of column names.
    widths = [len(line.split()) for line in head if line.strip()]
    if len(widths) > 1 and (len(set(widths)) == 1 or score(0, " ") == widths[0] > 2):
        candidates.append((0, " "))
    best = max(candidates, key=lambda candidate: score(*candidate), default=None)
    return _header(head, *best) if best and score(*best) >= 2 else None


def _unknown_header(head: list[str], options: Options) -> Header:
    first, *others = [n for n, line in enumerate(head) if line.strip()]
    header = _header(
        head,
        first,
        next((d for d in sorted(DELIMITERS, key=head[first].count)[::-1] if d in head[first]), " "),
    )
    if not options.item and not any(
        plain(n) in " ".join(USUAL_NAMES.values()).split() for n in header.names
    ):
        raise InputError(
            f"line {first + 1} has no known column names: {head[first][:200]!r}. Give --item and "
            "--session or --visitor (as numbers if there is no header), or --format lines if each "
            "line is a session of items between spaces"
        )
    # Under a header, some column has digits in every row, and none in its name.
    digits = [
        [bool(re.search(r"\d", c)) for c in head[n].split(header.delimiter)]
        for n in (first, *others)
    ]
    is_header = others and any(all(below) and not top for top, *below in zip(*digits))
    if str(options.item).isdecimal() and not is_header:
        return Header(0, header.delimiter, [str(n + 1) for n in range(len(header.names))])
    return header


def split_line(line: str, delimiter: str) -> list[str]:
    text = _tidied(line, delimiter).rstrip(f"{delimiter} ")
    with suppress(pa.ArrowInvalid):
        options = csv.ParseOptions(delimiter=delimiter)
        table = csv.read_csv(pa.py_buffer(f"{text}\n".encode()), parse_options=options)
        return [name.strip() for name in table.column_names]
    return [text]


def _header(head: list[str], line: int, delimiter: str) -> Header:
    return Header(line + 1, delimiter, split_line(head[line], delimiter))


def _is_header(header: Header, cells: list[str], line: int) -> bool:
    """Files that were joined repeat their header."""
    names, cells = header.names, [cell.strip(' "') for cell in cells]
    if cells != names and header.line and 2 * len({*names} & {*cells} - {""}) > len(names):
        raise InputError(f"line {line} begins a table with other columns: give each as a file")
    return cells == names


def _tidied(text: str, delimiter: str) -> str:
    """Without the spaces that align columns, or that would hide a quote from the parser."""
    if delimiter == " ":
        return re.sub(r"(?m)^ | $", "", re.sub(" +", " ", text))
    return re.sub(rf'([{delimiter}]) +"(?!")', r'\1"', text) if '"' in text else text


def _rows(source: Source, header: Header) -> Iterator[tuple[str, np.ndarray]]:
    """Whole rows, and the line of each. A quote that is never closed breaks only its own line."""
    delimiter = f"[{header.delimiter}]"
    field = rf'(?:"[^"]*(?:""[^"]*)*" *|[^"\n{header.delimiter}][^\n{header.delimiter}]*|)'
    row = rf"{field}(?:{delimiter}{field})*"
    held, first = "", header.line + 1
    for block in chain(source.blocks(), [None]):
        text = (
            block.text.split("\n", max(0, header.line + 1 - block.first_line))[-1] if block else ""
        )
        text, held = held + _tidied(text, header.delimiter), ""
        begins = np.ones(text.count("\n"), bool)
        if header.quote and header.quote in text:
            lines, done = text.split("\n")[:-1], 0
            is_whole = pc.match_substring_regex(pa.array(lines), f"^{row}$")
            for n in np.flatnonzero(pc.invert(is_whole)).tolist():
                if n < done:
                    continue
                if found := re.match(f"{row}\n", "\n".join([*lines[n : n + MAX_ROW_LINES], ""])):
                    begins[n + 1 : (done := n + found[0].count("\n"))] = False
                elif block and n + MAX_ROW_LINES > len(lines):  # It may close in the next block.
                    held, lines, begins = "\n".join([*lines[n:], ""]), lines[:n], begins[:n]
                    break
                else:
                    source.broken(first + n, "bad quoting")
                    lines[n] = ""
            text = "\n".join([*lines, ""])
        yield (text, first + np.flatnonzero(begins)) if text else ("\n", np.array([first]))
        first += len(begins)


def _parse(source: Source, header: Header, text: str, lines: np.ndarray) -> Chunk:
    misfits: list[csv.InvalidRow] = []
    data, numbers = text.encode(), [str(n) for n in range(len(header.names))]
    table = csv.read_csv(
        pa.py_buffer(data),
        csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=numbers),
        csv.ParseOptions(
            delimiter=header.delimiter,
            quote_char=header.quote or False,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=lambda row: misfits.append(row) or "skip",  # type: ignore[func-returns-value]
        ),
        csv.ConvertOptions(column_types=dict.fromkeys(numbers, pa.string())),
    ).rename_columns(header.names)
    trimmed = {}
    for expected, actual, number, row in misfits:
        line, content = lines[number - 1], row.rstrip(f"{header.delimiter} ")
        if (
            missing := expected - actual + row.count(header.delimiter, len(content))
        ) >= 0 and actual > expected:
            trimmed[line] = content + header.delimiter * missing + "\n"  # The surplus was empty.
        elif content and not _is_header(header, row.split(header.delimiter), line):
            source.broken(line, f"{counted(actual, 'field')} where the table has {expected}")
    lines = np.delete(lines, [row.number - 1 for row in misfits])
    if not trimmed:
        return Chunk(table, lines)
    more = _parse(source, header, "".join(trimmed.values()), np.fromiter(trimmed, int))
    lines = np.append(lines, more.lines)
    return Chunk(pa.concat_tables([table, more.rows]).take(lines.argsort()), np.sort(lines))
