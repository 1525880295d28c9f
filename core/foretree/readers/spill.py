"""Sorting what is larger than memory. With DuckDB in its place an import took twice the CPU."""

import mmap
import tempfile
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from foretree.errors import InputError

SAMPLES_PER_PART = 256


class Spill:
    """Tables wait in a nameless temporary file, and come back regrouped by a numeric column."""

    def __init__(self, key: str) -> None:
        self._key = key
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (see `close`)
        self._writer: Any = None

    def add(self, table: pa.Table) -> None:
        order = np.argsort(table[self._key].to_numpy(), kind="stable")
        try:
            self._writer = self._writer or pa.ipc.new_stream(self._file, table.schema)
            self._writer.write_table(table.take(order).combine_chunks())
        except OSError as error:
            advice = f"set TMPDIR to a folder with more room than {tempfile.gettempdir()}"
            raise InputError(f"cannot sort the clicks ({error.strerror}): {advice}") from error

    def parts(self, rows: int) -> Iterator[pa.Table]:
        """Parts of about that many rows, with rising ranges of the key. Equal keys share one."""
        if self._writer is None:
            return
        spilled = pa.py_buffer(mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ))
        runs = list(pa.ipc.open_stream(spilled))
        keys = [run[self._key].to_numpy() for run in runs]
        step = max(1, rows // SAMPLES_PER_PART)
        samples = np.sort(np.concatenate([run_keys[::step] for run_keys in keys]))
        bounds = np.unique(samples[:: rows // step])[1:]
        edges = np.array([[0, *np.searchsorted(each, bounds), len(each)] for each in keys]).T
        for starts, ends in pairwise(edges):
            slices = [run[start:end] for run, start, end in zip(runs, starts, ends, strict=True)]
            yield pa.Table.from_batches(slices).combine_chunks()

    def close(self) -> None:
        self._file.close()
