"""One catalogue file as entries, and an account of every row."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from foretree.catalogue import tables
from foretree.catalogue.entries import FIXED_KINDS, ITEM, Entry, Loaded, check_entry
from foretree.errors import InputError
from foretree.feeds import merchant
from foretree.feeds.delimited import find_header, read_cells
from foretree.feeds.documents import read_entries
from foretree.feeds.names import attribute_names
from foretree.feeds.options import CatalogueOptions
from foretree.feeds.sheet import Sheet
from foretree.readers.documents import json_format
from foretree.readers.fields import Chunk
from foretree.readers.formats import check_is_data
from foretree.readers.report import Report
from foretree.readers.source import Source, arrow_copy, open_source

OBJECT_ROWS = 1 << 13


class Feed:
    """Each pass reads the file anew, and `report` is complete when it ends."""

    def __init__(self, path: str | os.PathLike[str], options: CatalogueOptions) -> None:
        if options.decimal not in (None, ".", ","):
            raise InputError(f"the decimal mark is . or , and not {options.decimal!r}")
        self.report = Loaded(unit="line")
        self._path, self._options = os.fspath(path), options

    def entries(self) -> Iterator[Entry]:
        """The good entries, as objects."""
        kinds = dict(FIXED_KINDS)
        for rows, lines in self._parts():
            for line, entry in zip(lines.tolist(), _as_objects(rows)):
                try:
                    checked = check_entry(entry, kinds)
                except InputError as error:
                    self.report.skip(line, entry, error)
                else:
                    self.report.items += 1
                    yield checked

    __iter__ = entries

    def load_into(self, update: Callable[[Any], Loaded]) -> Loaded:
        """The quick way into a catalogue, with no object for each entry."""
        for rows, lines in self._parts():
            self.report.add(update(rows), lines)
        return self.report

    def _parts(self) -> Iterator[Chunk]:
        report = self.report = Loaded(unit="line")
        with open_source(self._path, self._options.encoding, _Skips(report)) as source:
            yield from self._read(source)
        report.problems.sort(key=lambda problem: problem.row)
        if not report.items:
            raise InputError(f"no items in {source.name}. {report}")

    def _read(self, source: Source) -> Iterator[Chunk]:
        options, magic = self._options, source.stream.peek(4)[:4]
        if magic == b"PAR1":
            self.report.unit = "row"
            table = pyarrow.parquet.ParquetFile(arrow_copy(source.stream.read())).read()
            table = table.rename_columns(attribute_names(table.column_names, options.item))
            sheet = Sheet(table, np.arange(1, len(table) + 1))
            sheet.type_columns(options, only_known=True)
        elif merchant.is_xml(source):
            sheet = self._merchant_sheet(*merchant.read_xml(source, options.encoding, options.item))
        elif format := json_format(head := [line.strip() for line in source.head if line.strip()]):
            yield from read_entries(source, format, options.item)
            return
        elif head:
            check_is_data(source)
            sheet = self._delimited_sheet(source)
        else:
            return
        for row, reason in sorted(sheet.broken.items()):
            entry = {ITEM: sheet.columns[ITEM][row].as_py()}
            self.report.skip(int(sheet.lines[row]), entry, reason)
        yield Chunk(*sheet.good_rows())

    def _delimited_sheet(self, source: Source) -> Sheet:
        header = find_header(source.head, self._options.item)
        names = header.names
        if is_feed := merchant.is_feed(names):
            fields = merchant.FIELDS | {merchant.field_name(self._options.item or "id")}
            names = [name if merchant.field_name(name) in fields else "" for name in names]
        else:
            names = attribute_names(names, self._options.item)
        wanted = {name: position for position, name in enumerate(names) if name}
        is_utf8_file = self._options.encoding is None and Path(self._path).is_file()
        table, lines = read_cells(source, header, wanted, self._path if is_utf8_file else None)
        if is_feed:
            return self._merchant_sheet(table, lines)
        sheet = Sheet(table, lines, point_is_usual=header.delimiter != ";")
        sheet.type_columns(self._options)
        if ITEM not in header.names:  # Under that name the rows are entries, which apply in order.
            sheet.skip_repeats()
        return sheet

    def _merchant_sheet(self, feed: pa.Table, lines: np.ndarray) -> Sheet:
        sheet = Sheet(merchant.as_attributes(feed, self._options.item), lines)
        text = [*self._options.text, *merchant.TEXT & sheet.columns.keys()]
        sheet.type_columns(replace(self._options, text=text))
        merchant.apply_sales(sheet, datetime.now(UTC))
        sheet.skip_repeats()
        return sheet


class _Skips(Report):
    """Passes on the rows that the table readers find broken."""

    def __init__(self, loaded: Loaded) -> None:
        super().__init__()
        self._loaded = loaded

    def add_broken(self, place: str, problem: str) -> None:
        self._loaded.skip(int(place.rpartition(":")[2]), None, problem)


def _as_objects(rows: pa.Table | list[Any]) -> Iterator[Any]:
    if isinstance(rows, list):
        return iter(rows)
    return (entry for part in tables.slices(rows, OBJECT_ROWS) for entry in part.to_pylist())
