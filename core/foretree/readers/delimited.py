"""CSV and TSV tables. Arrow parses them, and this module keeps a bad row from harming the rest."""

import re
from collections.abc import Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from foretree.errors import InputError
from foretree.readers.fields import Chunk
from foretree.readers.headers import Header, find_header, tidied, unknown_header
from foretree.readers.options import Options
from foretree.readers.report import counted
from foretree.readers.source import Source, arrow_copy

MAX_ROW_LINES = 200
"""Quotes that stay open for longer are a mistake, and would make the search quadratic."""
BLANK = " \t\n\xa0\u3000-:"
"""A row of only these is empty, or the rule under the header of a printed table."""


def read_delimited(source: Source, options: Options) -> Iterator[Chunk]:
    header = find_header(source.head, options) or unknown_header(source.head, options)
    yield from read_table(source, header)


def read_table(source: Source, header: Header) -> Iterator[Chunk]:
    for text, lines in _rows(source, header):
        table, lines = _parse(source, header, text, lines)
        blank = np.arange(len(table))
        for column in table.columns:
            blank = blank[pc.equal(pc.utf8_trim(column.take(blank), BLANK), "").to_numpy()]
        names = pa.array([name for name in header.names if name and header.line], pa.string())
        cells = (pc.is_in(pc.ascii_ltrim(c, " "), names).to_numpy() for c in table.columns)
        alike = np.flatnonzero(sum(cells) >= min(2, len(header.names))).tolist()
        headers = [n for n in alike if _is_header(header, [str(c[n]) for c in table], lines[n])]
        keep = np.delete(np.arange(len(table)), [*blank, *headers])
        yield Chunk(table if len(keep) == len(table) else table.take(keep), lines[keep])


def _is_header(header: Header, cells: list[str], line: int) -> bool:
    """Files that were joined repeat their header."""
    names, cells = header.names, [cell.strip(' "') for cell in cells]
    if cells != names and header.line and 2 * len({*names} & {*cells} - {""}) > len(names):
        raise InputError(f"line {line} begins a table with other columns: give each as a file")
    return cells == names


def _rows(source: Source, header: Header) -> Iterator[tuple[str, np.ndarray]]:
    """Whole rows, and the line of each. A quote that is never closed breaks only its own line."""
    d = header.delimiter
    quoted, bare = '"[^"]*(?:""[^"]*)*"', rf'[^"\n{d}][^\n{d}]*'
    # Text after a closing quote is harmless within a line. Across lines it shows a stray quote.
    lenient, strict = f"(?:{quoted})?(?:{bare})?", f"(?:{quoted} *|{bare}|)"
    line_row, long_row = f"^{lenient}(?:[{d}]{lenient})*$", rf"{strict}(?:[{d}]{strict})*\n"
    held, first = "", header.line + 1
    for start, text in chain(source.blocks(), [(first, "")]):
        is_last, text = not text, text.split("\n", max(0, header.line + 1 - start))[-1]
        text, held = held + tidied(text, d), ""
        begins = np.ones(text.count("\n"), bool)
        if header.quote and header.quote in text:
            lines, done = text.split("\n")[:-1], 0
            is_whole = pc.match_substring_regex(pa.array(lines), line_row)
            for n in np.flatnonzero(pc.invert(is_whole)).tolist():
                if n < done:
                    continue
                if found := re.match(long_row, "\n".join([*lines[n : n + MAX_ROW_LINES], ""])):
                    begins[n + 1 : (done := n + found[0].count("\n"))] = False
                elif not is_last and n + MAX_ROW_LINES > len(lines):  # It may yet close.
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
        arrow_copy(data),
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
        missing = expected - actual + row.count(header.delimiter, len(content))
        if actual > expected and missing >= 0:
            trimmed[line] = content + header.delimiter * missing + "\n"  # The surplus was empty.
        elif content and not _is_header(header, row.split(header.delimiter), line):
            source.broken(line, f"{counted(actual, 'field')} where the table has {expected}")
    lines = np.delete(lines, [row.number - 1 for row in misfits])
    if not trimmed:
        return Chunk(table, lines)
    more = _parse(source, header, "".join(trimmed.values()), np.fromiter(trimmed, int))
    lines = np.append(lines, more.lines)
    return Chunk(pa.concat_tables([table, more.rows]).take(lines.argsort()), np.sort(lines))
