"""Rows under examination. Each test runs once for a distinct value, however many rows have it."""

import secrets
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from foretree.errors import InputError
from foretree.readers.fields import NULLS, Chunk, item_lists, sample_of, to_columns
from foretree.readers.layout import Layout, find_layout, listing
from foretree.readers.options import Options
from foretree.readers.report import Broken
from foretree.web.urls import Dropped, is_url

NO_VALUE = (*NULLS, "-", "NA", "N/A", "n/a", "NaN", "nan", "None", "<NA>")
NIL_UUID = "00000000-0000-0000-0000-000000000000"
STRANGERS = ("anonymous", "guest", "unknown", "none", "(none)", "$posthog_cookieless")
NOBODY: tuple[str, ...] = (*NO_VALUE, NIL_UUID, "0" * 16, "0" * 32, "-1", "-1.0", "[object Object]")
NOBODY += tuple(case(word) for word in STRANGERS for case in (str.lower, str.title, str.upper))
"""What trackers write in place of an id, which would make one visitor of all strangers."""
MISSING = {"item": NULLS} | dict.fromkeys(("session", "visitor", "user", "alias", "id"), NOBODY)
URL_SAMPLE = 200


class RowFilter(dict[str, pa.Array]):
    """A column for each role, from which rows fall out. A role that is absent reads as empty."""

    def __init__(self, chunk: Chunk, layout: Layout) -> None:
        self.layout = layout
        self.dropped: Counter[tuple[str, ...]] = Counter()
        self.broken: list[tuple[int, str]] = []
        self.links: list[tuple[str, str]] = []
        """Pairs of a visitor and an account, also from rows that have fallen out."""
        columns, self.lines = to_columns(chunk, layout)
        self.count = len(self.lines)
        for role, names in layout.items():
            self[role] = _first_value([columns[n] for n in names], MISSING.get(role, NO_VALUE))

    def __missing__(self, role: str) -> pa.Array:
        return pa.repeat("", self.count)

    def has_urls(self) -> bool:
        """Whether the items are pages, as opposed to ids."""
        items = self["item"].filter(pc.not_equal(self["item"], ""))
        return any(map(is_url, items[:URL_SAMPLE].to_pylist()))

    def accounts_by(self, role: str) -> list[tuple[str, str]]:
        """The distinct pairs of an id in that role and an account with another id."""
        both = pa.table([self[role], self["user"]], ["id", "user"])
        groups = both.filter(pc.not_equal(both[1], "")).group_by(["id", "user"], use_threads=False)
        pairs = zip(*groups.aggregate([]).to_pydict().values())
        return [(id, user) for id, user in pairs if id not in ("", user)]

    def drop(self, rows: ArrayLike, reasons: Any) -> None:
        """For a `Dropped` or a `Broken`, or for an array that has one for each row."""
        if not (rows := np.asarray(rows)).any():
            return
        for line, why in zip(self.lines[rows].tolist(), np.broadcast_to(reasons, len(rows))[rows]):
            if isinstance(why, Broken):
                self.broken.append((line, str(why)))
            else:
                self.dropped[why.args] += 1
        self.lines, self.count = self.lines[~rows], int(np.sum(~rows))
        self.update({role: column.filter(~rows) for role, column in self.items()})

    def drop_if(self, role: str, reason: str, test: Callable[[str], bool]) -> None:
        if role in self and (failed := list(filter(test, self[role].unique().to_pylist()))):
            self.drop(pc.is_in(self[role], pa.array(failed)), Dropped(reason))

    def convert(
        self, role: str, function: Callable[[str], Any], unless: str | None = None, to: Any = None
    ) -> None:
        """Map a column, but for values that match `unless`. The function raises to drop a row."""
        if role not in self:
            return
        encoded = self[role].dictionary_encode()
        values, codes = encoded.dictionary, encoded.indices.to_numpy()
        chosen = ~np.array(pc.match_substring_regex(values, unless or r"$.^"))
        if unless and not chosen.any():
            return
        results, reasons = [], np.full(len(values), None)
        for code, value in zip(np.flatnonzero(chosen), values.filter(chosen).to_pylist()):
            try:
                results.append(function(value))
            except (Dropped, Broken) as reason:
                results.append(None)
                reasons[code] = reason.with_traceback(None)
        new = pa.array(results, to or pa.string())
        self[role] = (pc.replace_with_mask(values, chosen, new) if unless else new).take(codes)
        self.drop(self[role].is_null(), reasons[codes])


def with_roles(chunks: Iterable[Chunk], options: Options) -> Iterator[RowFilter]:
    """The first rows settle the layout, until a log changes its columns."""
    columns, file = None, secrets.token_hex(8)
    for chunk in chunks:
        if columns != (columns := getattr(chunk.rows, "column_names", [])):
            layout = find_layout(sample := sample_of(chunk), options)
            is_whole = any(item_lists(chunk.rows[:1], layout)) and "session" not in layout
            is_whole &= not {"visitor", "time"} <= {*layout}
            if not is_whole and not {"session", "visitor"} & {*layout}:
                advice = f"name one with --session or --visitor. {listing(sample)}"
                raise InputError(f"no column tells whose click a row is: {advice}")
        rows = RowFilter(chunk, layout)
        if is_whole:  # A row that lists items is a session. What follows a line feed is not kept.
            rows["session"] = pa.array([f"\n{file}{line}" for line in rows.lines], pa.string())
        yield rows


def _first_value(columns: list[pa.Array], nulls: tuple[str, ...]) -> pa.Array:
    """Spaces around a value are no part of it, and the usual spellings of null are no value."""
    if pa.types.is_timestamp(columns[0].type):
        return columns[0]
    value: Any = ""
    for column in map(pc.utf8_trim_whitespace, reversed(columns)):
        missing = pc.is_in(column, pa.array(nulls))
        value = pc.if_else(missing, value, column) if missing.true_count else column
    return value
