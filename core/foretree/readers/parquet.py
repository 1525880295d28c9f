"""Parquet event tables, flat or nested."""

import gzip
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from foretree.errors import InputError
from foretree.readers import columns
from foretree.readers.columns import Rows
from foretree.readers.documents import Documents, as_text, read_documents
from foretree.readers.options import Options
from foretree.readers.source import Source

FLAT_ROWS = 1 << 17
NESTED_ROWS = 1 << 13
"""Fewer at a time, since all their fields become Python objects."""


def read_parquet(source: Source, options: Options) -> Iterator[Rows]:
    with open_parquet(source) as file:
        if any(pa.types.is_nested(field.type) for field in file.schema_arrow):
            yield from read_documents(_documents(file), options)
        else:
            yield from _flat_rows(file, options)


@contextmanager
def open_parquet(source: Source) -> Iterator[pyarrow.parquet.ParquetFile]:
    with tempfile.TemporaryFile() as copy:  # Parquet is read from its end, which a pipe has not.
        if not source.stream.seekable() or isinstance(source.stream, gzip.GzipFile):
            shutil.copyfileobj(source.stream, copy)
        try:
            yield pyarrow.parquet.ParquetFile(copy if copy.tell() else source.stream)
        except pa.ArrowException as error:
            raise InputError(f"cannot be read as Parquet: {error}") from error


def _flat_rows(file: pyarrow.parquet.ParquetFile, options: Options) -> Iterator[Rows]:
    layout = columns.find_layout(file.schema_arrow.names, options)
    columns.require_owner(layout, file.schema_arrow.names)
    for rows, batch in _numbered(
        file.iter_batches(FLAT_ROWS, columns=columns.used_columns(layout))
    ):
        yield Rows(layout, {name: _text(batch[name]) for name in batch.column_names}, rows)


def _documents(file: pyarrow.parquet.ParquetFile) -> Iterator[Documents]:
    for rows, batch in _numbered(file.iter_batches(NESTED_ROWS)):
        structs = batch.to_struct_array()
        documents = structs.cast(_with_times_as_text(structs.type))
        yield list(zip(rows.tolist(), documents.to_pylist(maps_as_pydicts="lossy"), strict=True))


def _numbered(batches: Iterator[pa.RecordBatch]) -> Iterator[tuple[np.ndarray, pa.RecordBatch]]:
    row = 1
    for batch in batches:
        yield np.arange(row, row + len(batch)), batch
        row += len(batch)


def _text(column: pa.Array) -> pa.Array:
    """Arrow would round a float's digits into an exponent, and refuse bytes and UUIDs."""
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    is_text = kind in (pa.string(), pa.large_string())
    if is_text or pa.types.is_integer(kind) or pa.types.is_temporal(kind):
        return column.cast(pa.string()).fill_null("")
    return as_text(column.to_pylist())


def _with_times_as_text(kind: pa.DataType) -> pa.DataType:
    """Python's datetime holds neither nanoseconds nor every year that Parquet can."""
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_with_times_as_text(field.type)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(pa.string(), _with_times_as_text(kind.item_type))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.large_list(_with_times_as_text(kind.value_type))
    return pa.string() if pa.types.is_temporal(kind) else kind
