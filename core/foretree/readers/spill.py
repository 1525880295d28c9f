"""Sorting what is larger than memory. With DuckDB in its place an import took twice the CPU."""

import mmap
import tempfile
from collections.abc import Iterator
from itertools import pairwise
from typing import IO

import numpy as np
import pyarrow as pa

from foretree.errors import InputError

ROWS_PER_SAMPLE = 64


class Spill:
    """Tables wait at the end of a file, and come back regrouped by a numeric column."""

    def __init__(self, key: str, file: IO[bytes]) -> None:
        self._key, self._file, self._starts = key, file, list[int]()

    def add(self, table: pa.Table) -> None:
        self._starts.append(self._file.tell())
        try:
            with pa.ipc.new_stream(self._file, table.schema) as writer:
                writer.write(table.take(np.argsort(table[self._key].to_numpy(), kind="stable")))
        except OSError as error:
            advice = f"set TMPDIR to a folder with more room than {tempfile.gettempdir()}"
            raise InputError(f"cannot sort the clicks ({error.strerror}): {advice}") from error

    def parts(self, count: float) -> Iterator[pa.Table]:
        """About that many parts, with rising ranges of the key. Equal keys share one."""
        if not self._starts:
            return
        spilled = pa.py_buffer(mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ))
        runs = [pa.ipc.open_stream(spilled[start:]).read_all() for start in self._starts]
        keys = [run[self._key].to_numpy() for run in runs]
        samples = np.sort(np.concatenate([each[::ROWS_PER_SAMPLE] for each in keys]))
        bounds = np.unique(samples[:: int(len(samples) / count) + 1])[1:]
        edges = np.array([[0, *np.searchsorted(each, bounds), len(each)] for each in keys]).T
        for starts, ends in pairwise(edges):
            slices = [run[start:end] for run, start, end in zip(runs, starts, ends, strict=True)]
            yield pa.concat_tables(slices, promote_options="default")
