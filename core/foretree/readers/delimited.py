"""CSV and TSV event tables."""

import csv
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from foretree.errors import InputError
from foretree.readers import columns
from foretree.readers.columns import Rows
from foretree.readers.options import Options
from foretree.readers.report import counted
from foretree.readers.source import Block, Source

DELIMITERS = ",\t;|"
MAX_ROW_LINES = 200
"""Quotes that stay open for longer are a mistake, and would make the search quadratic."""


class Header(NamedTuple):
    line: int
    """0 if the table has none, and its columns go by their numbers."""
    delimiter: str
    names: list[str]
    quoted: bool = True


def read_delimited(source: Source, options: Options) -> Iterator[Rows]:
    header = find_header(source.head, options) or _unknown_header(source.head, options)
    layout = columns.find_layout(header.names, options)
    columns.require_owner(layout, header.names)
    wanted = {name: header.names.index(name) for name in columns.used_columns(layout)}
    return (Rows(layout, *found) for found in read_cells(source, header, wanted))


def read_cells(
    source: Source, header: Header, wanted: dict[str, int]
) -> Iterator[tuple[dict[str, pa.Array], np.ndarray]]:
    """Block by block, the text of the columns at the `wanted` positions, and each row's line."""
    for block in _whole_records(source.blocks()):
        if (skip := header.line + 1 - block.first_line) > 0:
            block = Block(header.line + 1, block.text.split("\n", skip)[-1])
        yield _parse_regular(block, header, wanted) or _parse_any(source, block, header, wanted)


def find_header(head: list[str], options: Options) -> Header | None:
    """The line with the most known column names, since a title may stand above it."""
    if any(line.count("\t") + 1 == columns.SNOWPLOW_WIDTH for line in head[:3]):
        names = {position: name for name, position in columns.SNOWPLOW_POSITIONS.items()}
        if "event_id" not in head[0]:
            every_name = [names.get(n, str(n + 1)) for n in range(columns.SNOWPLOW_WIDTH)]
            return Header(0, "\t", every_name, quoted=False)
    for number, line in enumerate(head[:-1], 1):
        if line.startswith("#Fields: "):  # The W3C's log format, as IIS and CloudFront write it.
            return Header(number, "\t" if "\t" in head[number] else " ", line.split()[1:], False)
    candidates = [
        Header(number, delimiter, split_line(line, delimiter))
        for number, line in enumerate(head, 1)
        for delimiter in DELIMITERS
        if delimiter in line
    ]
    if _is_spaced_table([line.split() for line in head if line.strip()], options):
        candidates.append(Header(1, " ", head[0].split()))
    best = max(candidates, key=lambda c: columns.count_known(c.names, options), default=None)
    return best if best and columns.count_known(best.names, options) >= 2 else None


def _is_spaced_table(lines: list[list[str]], options: Options) -> bool:
    """Session lines differ in length, and do not begin with a row of column names."""
    if len(lines) < 2:
        return False
    is_even = len(set(map(len, lines))) == 1
    return is_even or columns.count_known(lines[0], options) == len(lines[0]) > 2


def _unknown_header(head: list[str], options: Options) -> Header:
    number, line = next((number, line) for number, line in enumerate(head, 1) if line.strip())
    delimiter = max(DELIMITERS, key=line.count)
    names = split_line(line, delimiter)
    if (options.item or "").isdecimal():
        return Header(0, delimiter, [str(n + 1) for n in range(len(names))])
    if not options.item and not columns.count_known(names, options):
        raise InputError(
            f"line {number} has no known column names: {line[:200]!r}. Give --item and --session "
            "or --visitor (as numbers if there is no header), or --format lines if each line is "
            "a session of items between spaces"
        )
    return Header(number, delimiter, names)


def split_line(line: str, delimiter: str) -> list[str]:
    line = line[: csv.field_size_limit()]
    fields = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [field.strip() for field in fields]


def _whole_records(blocks: Iterator[Block]) -> Iterator[Block]:
    """Move the start of a quoted field that runs on into the next block there."""
    held = Block(0, "")
    for first_line, text in blocks:
        first_line, text = first_line - held.text.count("\n"), held.text + text
        end = len(text)
        if '"' in text and text.count('"') % 2:
            tail = text[-csv.field_size_limit() :].split("\n")[1:]
            if odd := [n for n, line in enumerate(tail) if line.count('"') % 2]:
                end -= len("\n".join(tail[odd[-1] :]))
        yield Block(first_line, text[:end])
        held = (
            Block(first_line + text.count("\n", 0, end), text[end:]) if text[end:] else Block(0, "")
        )
    if held.text:
        yield held


def _parse_regular(
    block: Block, header: Header, wanted: dict[str, int]
) -> tuple[dict[str, pa.Array], np.ndarray] | None:
    """The fast way, which holds only if every line of the block is exactly one row."""
    if '"' in block.text and (f'{header.delimiter} "' in block.text or block.text.count('"') % 2):
        return None
    positions = [str(position) for position in wanted.values()]
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(block.text.encode()),
            pyarrow.csv.ReadOptions(column_names=[str(n) for n in range(len(header.names))]),
            pyarrow.csv.ParseOptions(delimiter=header.delimiter, quote_char=header.quoted and '"'),
            pyarrow.csv.ConvertOptions(
                include_columns=positions, column_types=dict.fromkeys(positions, pa.string())
            ),
        )
    except pa.ArrowInvalid:
        return None
    found = {name: table[str(position)].combine_chunks() for name, position in wanted.items()}
    blank = np.logical_and.reduce([pc.equal(column, "") for column in found.values()])
    names = pa.array(header.names)
    header_again = all(pc.any(pc.is_in(column, names)).as_py() for column in found.values())
    if len(table) != block.text.count("\n") or blank.any() or header_again:
        return None
    return found, block.first_line + np.arange(len(table))


def _parse_any(
    source: Source, block: Block, header: Header, wanted: dict[str, int]
) -> tuple[dict[str, pa.Array], np.ndarray]:
    width = max(position for position, name in enumerate(header.names) if name) + 1
    rows, lines = [], []
    for line, fields in _records(source, block, header):
        fields = [field.strip() for field in fields]
        if not any(fields) or fields == header.names:
            continue
        if header.line and wanted.keys() <= set(fields) and not fields[0].startswith("#"):
            raise InputError(f"line {line} begins a table with other columns: give each as a file")
        if len(fields) < width or any(fields[len(header.names) :]):
            source.broken(line, f"{counted(len(fields), 'field')} where the table has {width}")
        else:
            rows.append(fields)
            lines.append(line)
    found = {
        name: pa.array([fields[position] for fields in rows], pa.string())
        for name, position in wanted.items()
    }
    return found, np.array(lines, np.int64)


def _records(source: Source, block: Block, header: Header) -> Iterator[tuple[int, list[str]]]:
    """A quote that is never closed breaks its own line, and not those that it would swallow."""
    lines, done = block.lines(), 0

    def from_here() -> Iterator[str]:
        for number in range(done, len(lines)):
            if number - done >= MAX_ROW_LINES:
                return
            yield lines[number] + "\n"

    while done < len(lines):
        start = done
        reader = csv.reader(
            from_here(),
            delimiter=header.delimiter,
            quoting=csv.QUOTE_MINIMAL if header.quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=True,
        )
        try:
            for fields in reader:
                yield block.first_line + done, fields
                done = start + reader.line_num
        except csv.Error as error:
            source.broken(block.first_line + done, f"bad quoting ({error})")
            done += 1
