"""One import: any number of inputs become whole sessions, and an account of every row."""

import os
import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import islice

import numpy as np

from foretree.errors import InputError
from foretree.readers.formats import find_format, read_rows
from foretree.readers.hygiene import Interpreter
from foretree.readers.lines import read_lines
from foretree.readers.options import Options
from foretree.readers.report import Report
from foretree.readers.row_filter import RowFilter
from foretree.readers.sessions import Cutter, Sessions
from foretree.readers.source import Source, open_source
from foretree.records import Batch, Record, fingerprint

LINE_FORMATS = ("lines", "spmf")


class Reading:
    """Iterating gives the sessions as batches for `Model.fit`, oldest first.

    Each pass reads the inputs anew, and `report` is complete when it ends. `advance` is told of
    the bytes read. A `sample` takes only the start of each input.
    """

    def __init__(
        self,
        paths: Iterable[str | os.PathLike[str]],
        options: Options,
        advance: Callable[[int], object] = lambda size: None,
        sample: bool = False,
    ) -> None:
        self.report = Report()
        self._paths = [os.fspath(path) for path in paths]
        self._options = options
        self._advance = advance
        self._sample = sample

    def __iter__(self) -> Iterator[Batch]:
        return map(_to_batch, self._parts())

    def sessions(self) -> Iterator[list[str]]:
        """Each session as a list of items."""
        for part in self._parts():
            yield from _item_lists(part)

    def records(self) -> Iterator[Record]:
        """Each session as one record, which names its visitor and joins no other on the topic."""
        run, count = secrets.token_hex(6), 0
        for part in self._parts():
            if part.visitors is None or part.times is None:
                yield from (Record([*items]) for items in _item_lists(part))
                continue
            known = zip(part.visitors.to_pylist(), part.times.tolist(), strict=True)
            for items, (visitor, time) in zip(_item_lists(part), known, strict=True):
                count += 1
                yield Record(
                    [*items],
                    session=f"{run}-{count}" if visitor else None,
                    visitor=visitor or None,
                    time=None if np.isnan(time) else time,
                )

    def _parts(self) -> Iterator[Sessions]:
        report = self.report = Report()
        interpreter = Interpreter(self._options)
        with closing(Cutter(report)) as cutter:
            for path in self._paths:
                with open_source(path, self._options.encoding, report, self._advance) as source:
                    yield from self._counted(self._read(source, interpreter, cutter))
            yield from self._counted(cutter.sessions())
        if not report.sessions and not self._sample:
            raise InputError(f"no sessions in {', '.join(self._paths)}. {report.describe_drops()}")

    def _read(self, source: Source, interpreter: Interpreter, cutter: Cutter) -> Iterator[Sessions]:
        """Yield the sessions that the input has ready, and hand single clicks to the cutter."""
        format = find_format(source, self._options)
        understood = self.report.understood[source.name] = {"format": format}
        # Nobody chose an encoding for these, and any visitor can put stray bytes into a log.
        source.encoding_is_known |= format in ("log", "parquet")
        limit = 1 if self._sample else None
        if format in LINE_FORMATS:
            yield from islice(read_lines(source, self.report, spmf=format == "spmf"), limit)
            return
        for rows in islice(read_rows(source, format, self._options), limit):
            sieve = RowFilter(rows)
            interpreter.name_owners(sieve)
            interpreter.keep_clicks(sieve)
            understood |= interpreter.describe(rows.layout)
            self.report.dropped += sieve.dropped
            for line, problem in sorted(sieve.broken):
                source.broken(line, problem)
            cutter.add(sieve.table("item", "session", "visitor", "id", "time", "order"))

    def _counted(self, parts: Iterator[Sessions]) -> Iterator[Sessions]:
        for part in parts:
            self.report.sessions += len(part.lengths)
            self.report.events += len(part.items)
            yield part


def _to_batch(part: Sessions) -> Batch:
    items = part.items.dictionary_encode()
    visitors = None
    if part.visitors is not None:
        names = part.visitors.to_pylist()
        visitors = np.array([fingerprint(name) if name else 0 for name in names], np.uint64)
    # Copies, because arrays that borrow Arrow's memory are read-only.
    codes, lengths = np.array(items.indices, np.int32), np.array(part.lengths, np.int32)
    times = None if part.times is None else part.times.copy()
    return Batch(items.dictionary.to_pylist(), codes, lengths, visitors, times)


def _item_lists(part: Sessions) -> Iterator[list[str]]:
    return _to_batch(part._replace(visitors=None)).sessions()
