"""One import: any number of inputs become whole sessions, and an account of every row."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foretree.errors import InputError
from foretree.kernels.threads import in_background
from foretree.readers.formats import find_format, read_chunks
from foretree.readers.hygiene import Interpreter
from foretree.readers.lines import read_lines
from foretree.readers.options import Options
from foretree.readers.report import Report
from foretree.readers.row_filter import RowFilter, with_roles
from foretree.readers.sessions import Cutter
from foretree.readers.source import open_source
from foretree.records import ACTIONS, VIEW, Batch, Record, fingerprints

ID_FIELDS = {"visitor": "visitors", "user": "users", "session": "session_ids"}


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
        self._inputs = list(inputs)
        self._options, self._advance, self._limit = options, advance, 1 if sample else None

    def __iter__(self) -> Iterator[Batch]:
        return in_background(_to_batch, self._parts())

    def sessions(self) -> Iterator[list[str]]:
        """Each session as a list of items."""
        return (items for batch in self for items in batch.sessions())

    def records(self) -> Iterator[Record]:
        """Each session as one record, which joins no other on the topic."""
        slices = (each for part in self._parts() for each in pa.table(part).to_batches(1 << 10))
        for row in (row for each in slices for row in each.to_pylist()):
            ids: Any = {role: row.get(role) or None for role in ID_FIELDS}
            start = np.nan_to_num(row.get("start", 0)).item()
            actions = [ACTIONS[code] for code in row["actions"]]
            action = actions if len(set(actions)) > 1 else actions[0]
            imported = {"time": start, "imported": True} if start or any(ids.values()) else {}
            yield Record(row["items"], action=action, **ids, **imported)

    def _parts(self) -> Iterator[pa.RecordBatch]:
        report = self.report = Report()
        interpreter = Interpreter(self._options)
        with TemporaryFile(buffering=0) as file:
            cutter = Cutter(report, file)
            ready = (
                part for each in self._inputs for part in self._read(each, interpreter, cutter)
            )
            for part in chain(ready, cutter.sessions()):
                report.sessions += len(part)
                report.events += len(part["items"].flatten())
                yield part
        if not report.sessions and not self._limit:
            names = ", ".join(report.understood)
            raise InputError(f"no sessions in {names}. {report.describe_drops()}")

    def _read(self, input: Any, interpreter: Interpreter, cutter: Cutter) -> Iterator[Any]:
        """Yield the sessions that the input has ready, and hand single clicks to the cutter."""
        options, report = self._options, self.report
        with open_source(input, options.encoding, report, self._advance) as source:
            format = find_format(source, options)
            understood = report.understood[source.name] = {"format": format}
            # Nobody chose their encoding, and a visitor can put stray bytes in a log.
            source.encoding_is_known |= format in ("log", "parquet", "frame")
            if format in ("lines", "spmf"):
                action = interpreter.actions.forced or VIEW
                yield from islice(read_lines(source, report, format == "spmf", action), self._limit)
                return
            chunks = islice(read_chunks(source, format, options), self._limit)

            def reported(rows: RowFilter) -> RowFilter:
                understood.update(interpreter.describe(rows.layout))
                report.add_dropped(rows.dropped)
                for line, problem in sorted(rows.broken):
                    source.broken(line, problem)
                return rows

            clicks = in_background(interpreter.keep_clicks, with_roles(chunks, options))
            list(in_background(cutter.add, map(reported, clicks)))


def _to_batch(part: pa.RecordBatch) -> Batch:
    """The arrays are copies, because those that borrow Arrow's memory are read-only."""
    items = part["items"].flatten().dictionary_encode()
    actions = np.array(part["actions"].flatten())
    lengths = np.array(part["items"].value_lengths(), np.int32)
    batch = Batch(items.dictionary.to_pylist(), np.array(items.indices, np.int32), lengths)
    if "start" in part.column_names:
        times = {"times": np.array(part["start"]), "event_times": np.array(part["times"].flatten())}
        ids = {field: _hashed(part[role]) for role, field in ID_FIELDS.items()}
        batch = batch._replace(**times, **ids)  # type: ignore[arg-type]
    return batch._replace(actions=actions if actions.any() else None)


def _hashed(ids: pa.Array) -> np.ndarray | None:
    known = np.array(pc.not_equal(ids, ""))
    return fingerprints(ids.to_pylist()) * known if known.any() else None
