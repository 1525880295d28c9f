"""A table of text cells becomes a table of attributes, each column with a type of its own."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foretree.catalogue.entries import AVAILABLE, FIXED_KINDS, ITEM, REMOVED, Kind
from foretree.catalogue.tables import TEXT_ATTRIBUTES, usual_spelling
from foretree.errors import InputError
from foretree.feeds.names import ODD_ITEM, item_of
from foretree.feeds.numbers import decimal_mark, number_of, read_number
from foretree.feeds.options import CatalogueOptions
from foretree.readers.fields import NULLS
from foretree.readers.names import plain
from foretree.readers.report import Broken
from foretree.readers.row_filter import NO_VALUE

KNOWN_KINDS = {**FIXED_KINDS, REMOVED: Kind.BOOLEAN, "sale_price": Kind.NUMBER}
TOTALS = ("total", "totals", "grandtotal")
SAMPLE_CELLS = 1_000
MOSTLY = 0.9
"""With this share of numbers or booleans, a column's other cells are mistakes and not text."""
BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
YES_OR_NO = {
    **BOOLEANS,
    **dict.fromkeys(["1", "y", "t", "instock", "preorder", "backorder", "available"], True),
    **dict.fromkeys(["limitedavailability", "availablefororder", "buildtoorder"], True),
    **dict.fromkeys(["0", "n", "f", "outofstock", "soldout", "discontinued", "unavailable"], False),
}
CODE = r"^0\d|^\d{16}"
"""Digits that a number would not keep, as in a postcode or a long serial number."""


class Sheet:
    def __init__(self, table: pa.Table, lines: np.ndarray, point_is_usual: bool = True) -> None:
        self.columns = dict(zip(table.column_names, table.columns))
        self.lines = lines
        self.broken: dict[int, str] = {}
        """By row."""
        self._point_is_usual = point_is_usual

    def type_columns(self, options: CatalogueOptions, only_known: bool = False) -> None:
        """`only_known` is for a file with types, whose other text columns are meant as text."""
        text, lists = ({*map(usual_spelling, each)} for each in (options.text, options.lists))
        if unknown := (text | lists) - self.columns.keys():
            raise InputError(f"no column {min(unknown)!r} among {', '.join(self.columns):.300}")
        for name, column in self.columns.items():
            if column.type not in (pa.string(), pa.large_string()):
                continue
            self.columns[name] = pc.utf8_trim_whitespace(column)
            kind = KNOWN_KINDS.get(name)
            if name == ITEM:
                self._type_items()
                continue
            if not only_known:
                self._blank(name, NULLS)
            if name in lists:
                self.convert(name, _split_list, pa.list_(pa.string()))
            elif kind or not (only_known or name in text or name in TEXT_ATTRIBUTES):
                self._type(name, kind or self._guess_kind(name), options)

    def convert(self, name: str, function: Callable[[str], Any], to: pa.DataType) -> None:
        """Map each distinct cell. The function raises `Broken` to refuse its rows."""
        column = self.columns[name]
        distinct, results, reasons = column.unique(), [], {}
        for code, text in enumerate(distinct.to_pylist()):
            try:
                results.append(function(text) if text else None)
            except Broken as reason:
                results.append(None)
                reasons[code] = str(reason)
        codes = pc.index_in(column, distinct)
        numbers = codes.to_numpy()
        for row in np.flatnonzero(np.isin(numbers, list(reasons))).tolist():
            self.broken.setdefault(row, reasons[numbers[row]])
        self.columns[name] = pa.array(results, to).take(codes)

    def skip_repeats(self) -> None:
        """Keep an item's first row, or its first available one.

        Shops export a row for each variant. A later one would clear what only the first row has,
        or mark the whole product as sold out.
        """
        items = self.columns[ITEM]
        if len(items.unique()) == len(items):
            return
        names, available = items.to_pylist(), self.columns.get(AVAILABLE)
        rows = [row for row, name in enumerate(names) if name and row not in self.broken]
        if available is not None:
            rows.sort(key=pc.equal(available, False).fill_null(False).to_pylist().__getitem__)
        kept: dict[str, int] = {}
        for row in rows:
            if (first := kept.setdefault(names[row], row)) != row:
                self.broken[row] = f"line {self.lines[first]} has the same item, and was taken"

    def good_rows(self) -> tuple[pa.Table, np.ndarray]:
        table, good = pa.table(self.columns), np.ones(len(self.lines), np.bool_)
        good[list(self.broken)] = False
        return table.filter(good) if self.broken else table, self.lines[good]

    def _type_items(self) -> None:
        items = self._blank(ITEM, NULLS)
        if pc.any(pc.match_substring_regex(items, ODD_ITEM)).as_py():
            self.convert(ITEM, item_of, pa.string())
        if len(items) and plain(items[-1].as_py() or "") in TOTALS:
            self.broken[len(items) - 1] = "a row of totals is no item"

    def _guess_kind(self, name: str) -> Kind:
        column = self.columns[name]
        if len(sample := _spread(column)) < SAMPLE_CELLS // 10:
            sample = _spread(self._without(column, NO_VALUE).drop_null())
        if not sample or any(re.match(CODE, text) for text in sample):
            return Kind.TEXT
        if sum(text.lower() in BOOLEANS for text in sample) >= MOSTLY * len(sample):
            return Kind.BOOLEAN
        is_money = _is_money(name)
        numbers = [
            any(read_number(text, mark, is_money) is not None for mark in ".,") for text in sample
        ]
        if sum(numbers) < MOSTLY * len(sample):
            return Kind.TEXT
        return Kind.TEXT if pc.any(pc.match_substring_regex(column, CODE)).as_py() else Kind.NUMBER

    def _type(self, name: str, kind: Kind, options: CatalogueOptions) -> None:
        if kind is Kind.TEXT:
            return
        if kind is Kind.BOOLEAN:
            self.convert(name, partial(_boolean, name), pa.bool_())
            return
        column = self._blank(name, NO_VALUE)
        if options.decimal == "." or (self._point_is_usual and not options.decimal):
            with suppress(pa.ArrowInvalid):
                self.columns[name] = column.cast(pa.float64())
                return
        texts, is_money = column.unique().drop_null().to_pylist(), _is_money(name)
        mark = options.decimal or decimal_mark(name, texts, is_money, self._point_is_usual)
        self.convert(name, partial(number_of, name, mark=mark, is_money=is_money), pa.float64())

    def _blank(self, name: str, spellings: tuple[str, ...]) -> pa.ChunkedArray:
        self.columns[name] = self._without(self.columns[name], spellings)
        return self.columns[name]

    @staticmethod
    def _without(column: pa.ChunkedArray, spellings: tuple[str, ...]) -> pa.ChunkedArray:
        missing = pc.is_in(column, pa.array(spellings, column.type))
        return pc.if_else(missing, None, column) if pc.any(missing).as_py() else column


def _spread(column: pa.ChunkedArray) -> list[str]:
    """Cells from all over the column, but for those with no value."""
    rows = np.arange(0, len(column), max(1, len(column) // SAMPLE_CELLS))
    return [text for text in column.take(rows).to_pylist() if text and text not in NO_VALUE]


def _is_money(name: str) -> bool:
    return "price" in name.lower() or "cost" in name.lower()


def _boolean(name: str, text: str) -> bool | None:
    if text in NO_VALUE:
        return None
    if (value := YES_OR_NO.get(plain(text.removesuffix(".0")))) is None or text[0] == "-":
        raise Broken(f"{name!r} is true or false, not {text!r:.60}")
    return value


def _split_list(text: str) -> list[str]:
    """Also `['a', 'b']`, which is how a data frame writes a list."""
    is_bracketed = text.startswith("[") and text.endswith("]")
    strings = re.split(r"\|" if "|" in text else ",", text[1:-1] if is_bracketed else text)
    return [each for string in strings if (each := string.strip(" '\"" if is_bracketed else None))]
