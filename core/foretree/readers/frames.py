"""Typed tables: Parquet files, and any data frame that has Arrow's stream interface."""

from collections.abc import Iterator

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
    file, row = pyarrow.parquet.ParquetFile(stream, pre_buffer=False), 1
    for batch in file.iter_batches(CHUNK_ROWS // 4, use_threads=False):  # See `arrow_copy`.
        yield Chunk(pa.table(batch), np.arange(row, row := row + len(batch)))


def read_frame(source: Source) -> Iterator[Chunk]:
    try:
        table = pa.RecordBatchReader.from_stream(source.stream).read_all()
    except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"Arrow cannot read this {type(source.stream).__name__} ({error}). Collect a lazy "
            "frame first, and give each column its own name and one type"
        ) from error
    for row in range(0, len(table), CHUNK_ROWS):
        yield Chunk(rows := table[row : row + CHUNK_ROWS], row + 1 + np.arange(len(rows)))
