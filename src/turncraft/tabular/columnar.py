"""Reads tables with typed columns: Parquet files, Arrow tables and pandas data frames."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
lazy import pyarrow.parquet as pq

from turncraft.errors import InputError
from turncraft.tabular.header import ColumnSpec
from turncraft.tabular.raw_batch import (
    BATCH_BYTES,
    RawBatch,
    SourceInfo,
    build_column,
    concat_record_batches,
    encode_dictionary,
)
from turncraft.tabular.records import RecordBatcher


def read_parquet(path: str, source: SourceInfo, columns: ColumnSpec) -> Iterator[RawBatch]:
    """Yield the requested `columns` of a Parquet file."""
    if not Path(path).stat().st_size:
        raise columns.build_header_error(source.name, [])
    stream = pa.OSFile(os.fsencode(path))
    with stream, pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False) as file:
        header = file.schema_arrow.names
        is_nested = any(pa.types.is_nested(field.type) for field in file.schema_arrow)
        is_dotted = any("." in name for names in columns.mapping.values() for name in names)
        if source.options.records or (is_nested and (is_dotted or columns.flatten)):
            yield from _read_nested_rows(file, source, columns)
            return
        columns.check_header(source.name, header)
        source.column_count = len(header)
        located = columns.locate_columns(source.name, header)
        indices = {part for parts in located.values() for part in parts if isinstance(part, int)}
        next_row = 1
        batches = _read_record_batches(file, [header[index] for index in sorted(indices)])
        for table in concat_record_batches(batches):
            decoded = {index: _decode_column(table[header[index]]) for index in indices}
            row_numbers = next_row + np.arange(len(table))
            yield RawBatch.from_columns(source, row_numbers, located, decoded.__getitem__)
            next_row += len(table)


def read_frame(frame: Any, source: SourceInfo, columns: ColumnSpec) -> Iterator[RawBatch]:
    """Yield the requested `columns` of an Arrow table or a pandas object as one batch."""
    if isinstance(frame, pa.Table):
        header, values = frame.column_names, frame.columns
    elif hasattr(frame, "iloc"):
        frame = frame.to_frame() if frame.ndim == 1 else frame
        index_names = [name for name in frame.index.names if name and name not in frame.columns]
        frame = frame.reset_index(index_names) if index_names else frame
        header, values = list(map(str, frame.columns)), [series for _, series in frame.items()]
    else:
        raise InputError(
            f"{source.name} is a {type(frame).__name__}. Pass a pandas DataFrame, an Arrow table, "
            "a list of dicts or a path."
        )
    columns.check_header(source.name, header)
    source.column_count = len(header)
    row_numbers, located = np.arange(len(frame)) + 1, columns.locate_columns(source.name, header)
    yield RawBatch.from_columns(
        source, row_numbers, located, lambda index: _decode_column(_convert_series(values[index]))
    )


def _read_nested_rows(
    file: pq.ParquetFile, source: SourceInfo, columns: ColumnSpec
) -> Iterator[RawBatch]:
    batcher = RecordBatcher(source, columns)
    for table in concat_record_batches(_read_record_batches(file, file.schema_arrow.names)):
        yield from batcher.build_batches(table.to_pylist())
    batcher.check_header()


def _read_record_batches(file: pq.ParquetFile, names: list[str]) -> Iterator[pa.RecordBatch]:
    # Dictionary encoding hides repeated text from the metadata, so the first rows are measured too.
    sample = next(file.iter_batches(16, columns=names, use_threads=False), None)
    if sample is None:
        return
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    row_bytes = max(group.total_byte_size / max(group.num_rows, 1) for group in groups)
    row_count = int(np.clip(BATCH_BYTES / 4 / max(row_bytes, sample.nbytes / len(sample)), 1, 4096))
    yield from file.iter_batches(row_count, columns=names, use_threads=False)


def _convert_series(series: Any) -> pa.ChunkedArray:
    if isinstance(series, pa.ChunkedArray):
        return series
    series = series.sparse.to_dense() if hasattr(series, "sparse") else series
    if series.dtype != object:
        column = pa.table([pa.array(series, from_pandas=True)], ["values"])["values"]
        # Only pandas can format an extension type, such as the intervals of `pandas.cut`.
        if not isinstance(getattr(column.type, "value_type", column.type), pa.BaseExtensionType):
            return column
    return build_column(series.astype(object).where(series.notna(), None).tolist())


def _decode_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Replace dictionary encoding by its values, and null, binary and UUID types by text."""
    if pa.types.is_dictionary(column.type):
        return _decode_column(column.cast(column.type.value_type))
    if isinstance(column.type, pa.BaseExtensionType):
        return _decode_column(column.cast(column.type.storage_type))
    if column.type == pa.binary(16):
        values, codes = encode_dictionary(column)
        labels = [value and str(UUID(bytes=value)) for value in values.to_pylist()]
        return pa.chunked_array([pa.array(labels, pa.string()).take(codes)])
    if column.type in (pa.null(), pa.binary(), pa.large_binary(), pa.string_view()):
        return column.cast(pa.large_string())
    return column
