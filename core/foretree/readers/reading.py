"""One import: any number of inputs become whole sessions, and an account of every row."""

import os
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foretree.errors import InputError
from foretree.readers.fields import Chunk, item_lists, sample_of
from foretree.readers.formats import find_format, read_chunks
from foretree.readers.frames import read_frame
from foretree.readers.hygiene import Interpreter
from foretree.readers.layout import find_layout, listing
from foretree.readers.lines import read_lines
from foretree.readers.options import Options
from foretree.readers.report import Report
from foretree.readers.row_filter import RowFilter
from foretree.readers.sessions import CLICK_ROLES, Cutter, open_cutter
from foretree.readers.source import Source, open_source
from foretree.records import ACTIONS, Batch, Record, fingerprints

FRAME = "the data frame"
MADE_UP = "\n"
"""Begins the session id of a row that is a whole session. No id in a file may hold it."""


class Reading:
    """Iterating gives the sessions as batches for `Model.fit`, oldest first.

    Each pass reads the inputs anew, and `report` is complete when it ends. `advance` is told of
    the bytes read. A `sample` takes only the start of each input.
    """

    def __init__(
        self,
        inputs: Iterable[Any],
        options: Options,
        advance: Callable[[int], object] = int,
        sample: bool = False,
    ) -> None:
        self.report = Report()
        self._inputs = [os.fspath(i) if isinstance(i, os.PathLike) else i for i in inputs]
        self._options, self._advance, self._limit = options, advance, 1 if sample else None

    def __iter__(self) -> Iterator[Batch]:
        return map(_to_batch, self._parts())

    def sessions(self) -> Iterator[list[str]]:
        """Each session as a list of items."""
        return (items for batch in self for items in batch.sessions())

    def records(self) -> Iterator[Record]:
        """Each session as one record, which joins no other on the topic."""
        for row in (row for part in self._parts() for row in part.to_pylist()):
            ids = {role: row.get(role) or None for role in ("session", "visitor", "user")}
            start = np.nan_to_num(row.get("start", 0)).item()
            actions = [ACTIONS[code] for code in row.get("actions", [0])]
            action = actions if len(set(actions)) > 1 else actions[0]
            imported = {"time": start, "imported": True} if start or any(ids.values()) else {}
            yield Record(row["items"], action=action, **ids, **imported)

    def _parts(self) -> Iterator[pa.RecordBatch]:
        report = self.report = Report()
        for part in self._read(Interpreter(self._options)):
            report.sessions += len(part)
            report.events += len(part["items"].flatten())
            yield part
        if not report.sessions and not self._limit:
            names = ", ".join(report.understood)
            raise InputError(f"no sessions in {names}. {report.describe_drops()}")

    def _read(self, interpreter: Interpreter) -> Iterator[pa.RecordBatch]:
        options, report = self._options, self.report
        with open_cutter(report) as cutter:
            for input in self._inputs:
                if not isinstance(input, str):
                    report.understood[FRAME] = {}
                    self._take(
                        Source(FRAME, None, "utf-8", report), read_frame(input), interpreter, cutter
                    )
                    continue
                with open_source(input, options.encoding, report, self._advance) as source:
                    format = find_format(source, options)
                    report.understood[source.name] = {"format": format}
                    # Nobody chose their encoding, and a visitor can put stray bytes in a log.
                    source.encoding_is_known |= format in ("log", "parquet")
                    if format in ("lines", "spmf"):
                        parts = read_lines(
                            source, report, format == "spmf", interpreter.actions.forced
                        )
                        yield from islice(parts, self._limit)
                    else:
                        self._take(
                            source, read_chunks(source, format, options), interpreter, cutter
                        )
            for part in cutter.sessions():
                ids = pc.if_else(pc.starts_with(part["session"], MADE_UP), "", part["session"])
                yield part.drop_columns("session").append_column("session", ids)

    def _take(
        self, source: Source, chunks: Iterator[Chunk], interpreter: Interpreter, cutter: Cutter
    ) -> None:
        columns = None
        for chunk in islice(chunks, self._limit):
            if columns != (columns := getattr(chunk.rows, "column_names", [])):
                layout = find_layout(sample := sample_of(chunk), self._options)
                is_listed = item_lists(chunk.rows[:1], layout)[0]
                is_whole = (
                    is_listed and "session" not in layout and not {"visitor", "time"} <= {*layout}
                )
                if not is_whole and not {"session", "visitor"} & {*layout}:
                    raise InputError(
                        "no column tells whose click a row is: name one with --session or "
                        f"--visitor. {listing(sample)}"
                    )
            rows = RowFilter(chunk, layout)
            links = interpreter.name_owners(rows)
            if is_whole:
                numbers = pa.array(rows.lines).cast(pa.string())
                rows["session"] = pc.binary_join_element_wise(MADE_UP, source.name, numbers, " ")
            interpreter.keep_clicks(rows)
            self.report.understood[source.name] |= interpreter.describe(layout)
            self.report.add_dropped(rows.dropped)
            for line, problem in sorted(rows.broken):
                source.broken(line, problem)
            cutter.add(rows.table(*CLICK_ROLES), links)


def _to_batch(part: pa.RecordBatch) -> Batch:
    def column(name: str) -> Any:
        """A copy, because arrays that borrow Arrow's memory are read-only."""
        if name not in part.column_names:
            return None
        return np.array(part[name].flatten() if name in ("actions", "times") else part[name])

    def hashed(role: str) -> np.ndarray | None:
        if (
            role not in part.column_names
            or not (known := np.array(pc.not_equal(part[role], ""))).any()
        ):
            return None
        return fingerprints(part[role].to_pylist()) * known

    items, actions = part["items"].flatten().dictionary_encode(), column("actions")
    return Batch(
        items.dictionary.to_pylist(),
        np.array(items.indices, np.int32),
        np.array(part["items"].value_lengths(), np.int32),
        hashed("visitor"),
        column("start"),
        actions if np.any(actions) else None,
        hashed("user"),
        hashed("session"),
        column("times"),
    )
