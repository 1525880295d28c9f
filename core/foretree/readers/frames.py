"""Typed tables: Parquet files, and any data frame that has Arrow's stream interface."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from foretree.errors import InputError
from foretree.readers.fields import Chunk
from foretree.readers.source import Source

CHUNK_ROWS = 1 << 17


def read_parquet(source: Source) -> Iterator[Chunk]:
    # Parquet is read from its end, which a pipe has not.
    stream = source.stream if source.stream.seekable() else pa.py_buffer(source.stream.read())
    file = pyarrow.parquet.ParquetFile(stream, pre_buffer=False)  # No threads: see `arrow_copy`.
    yield Chunk(file.schema_arrow.empty_table(), np.zeros(0, int))
    yield from _chunks(file.iter_batches(CHUNK_ROWS // 4, use_threads=False))


def read_frame(frame: Any) -> Iterator[Chunk]:
    try:
        yield from _chunks(pa.RecordBatchReader.from_stream(frame))
    except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"Arrow cannot read this {type(frame).__name__} ({error}). Collect a lazy frame first, "
            "and give each column its own name and one type"
        ) from error


def _chunks(batches: Iterable[pa.RecordBatch]) -> Iterator[Chunk]:
    row = 1
    for batch in batches:
        for start in range(0, len(batch), CHUNK_ROWS):
            table = pa.Table.from_batches([batch[start : start + CHUNK_ROWS]])
            yield Chunk(table, np.arange(row, row := row + len(table)))
