"""The text cells of a CSV or TSV file."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from foretree.feeds.names import item_columns
from foretree.readers.delimited import BLANK, read_table
from foretree.readers.headers import DELIMITERS, Header, split_line
from foretree.readers.source import HAS_NUL, UNDECODABLE, WRONG_ENCODING, Source

COUNTED_BYTES = 1 << 18
"""Lines are counted in parts that fit the processor's cache."""
Cells = tuple[pa.Table, np.ndarray]
"""With the line of each row."""


def find_header(head: list[str], item: str | None) -> Header:
    """The widest line that names the item's column, since a title may stand above it."""
    candidates = [
        Header(number, delimiter, split_line(line, delimiter))
        for number, line in enumerate(head, 1)
        if line.strip()
        for delimiter in DELIMITERS
    ]
    named = [header for header in candidates if item_columns(header.names, item)]
    return max(named or candidates, key=lambda header: sum(map(bool, header.names)))


def read_cells(source: Source, header: Header, wanted: dict[str, int], path: str | None) -> Cells:
    """The columns at the `wanted` positions. `path` is given if the source may be opened again."""
    if not (cells := path and _read_clean_file(path, header)):
        chunks = list(read_table(source, header))
        table = pa.concat_tables(chunk.rows for chunk in chunks)
        cells = _without_stray_bytes(source, table, np.concatenate([c.lines for c in chunks]))
    return cells[0].select(list(wanted.values())).rename_columns([*wanted]), cells[1]


def _read_clean_file(path: str, header: Header) -> Cells | None:
    """Arrow alone is several times quicker, if the file is UTF-8 with one full row on each line."""
    numbers = [str(number) for number in range(len(header.names))]
    with pa.OSFile(path) as file:
        data = file.read_buffer()
    try:
        table = csv.read_csv(
            data,
            csv.ReadOptions(skip_rows=header.line, column_names=numbers),
            csv.ParseOptions(delimiter=header.delimiter),
            csv.ConvertOptions(column_types=dict.fromkeys(numbers, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    codes = np.frombuffer(data, np.uint8)
    parts = np.array_split(codes[:-1], len(codes) // COUNTED_BYTES + 1)
    lines = 1 + sum(np.count_nonzero(part == ord("\n")) for part in parts)
    if len(table) != lines - header.line or not codes.min() or not len(table):
        return None
    first = pc.utf8_trim(table[0], f"{BLANK}\ufeff")
    # These are signs of a blank row, of files that were joined, and of a space before a quote.
    if pc.any(pc.is_in(first, pa.array(["", *header.names]))).as_py() or any(
        pc.any(pc.starts_with(column, " ")).as_py() for column in table.columns
    ):
        return None
    return table, header.line + 1 + np.arange(len(table))


def _without_stray_bytes(source: Source, table: pa.Table, lines: np.ndarray) -> Cells:
    for mark, problem in (("\0", HAS_NUL), (UNDECODABLE, WRONG_ENCODING)):
        # Searching a column's bytes is many times quicker than searching each cell.
        chunks = (chunk for column in table.columns for chunk in column.chunks if len(chunk))
        if any(mark.encode() in chunk.buffers()[2].to_pybytes() for chunk in chunks):
            bad = np.logical_or.reduce([pc.match_substring(each, mark) for each in table.columns])
            for line in lines[bad].tolist():
                source.broken(line, problem)
            table, lines = table.filter(~bad), lines[~bad]
    return table, lines
