"""Reads any table, from a file or from memory, as batches of the requested columns."""

import gzip
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pyarrow as pa

from turncraft.errors import InputError
from turncraft.tabular import files, limits
from turncraft.tabular.columnar import read_frame, read_parquet
from turncraft.tabular.delimited import read_delimited
from turncraft.tabular.header import ColumnSpec
from turncraft.tabular.options import TableOptions
from turncraft.tabular.raw_batch import BATCH_BYTES, RawBatch, SourceInfo
from turncraft.tabular.records import read_records
from turncraft.tabular.sqlite import is_sqlite_file, read_sqlite
lazy from turncraft.tabular.json_files import read_json
lazy from turncraft.tabular.workbook import read_workbook


def read_batches(
    data: Any, name: str, options: TableOptions, columns: ColumnSpec
) -> Iterator[RawBatch]:
    """Return the rows of a table in non-empty batches, without the rows that are entirely blank.

    Args:
        data: A path as a string, a pandas data frame, an Arrow table or a list of dicts. A path's
            extension selects the format. With any other, it is SQLite or delimited text.
        name: How error messages refer to the table.
        options: How to decode a file.
        columns: The columns to read.

    Raises:
        InputError: During iteration, if the table is malformed or lacks a required column.
        OSError: If the disk fills up while a gzipped Parquet file or workbook is decompressed.
    """
    source = SourceInfo(name, options, lambda: read_batches(data, name, options, columns))
    if isinstance(data, str):
        batches = _read_file(files.expand_path(data), source, columns)
    elif isinstance(data, list):
        batches = read_records(data, source, columns)
    elif options.records and hasattr(data, "columns"):
        batches = read_records(pa.table(data).to_pylist(), source, columns)
    else:
        batches = read_frame(data, source, columns)
    return filter(len, batches)


def _read_file(path: str, source: SourceInfo, columns: ColumnSpec) -> Iterator[RawBatch]:
    extension = files.get_extension(path)
    columns = replace(columns, constants=files.parse_path_columns(path))
    try:
        is_sqlite = extension in files.SQLITE_EXTENSIONS or is_sqlite_file(path)
        is_json = extension in files.JSON_EXTENSIONS
        if source.options.records and not (is_sqlite or is_json or extension == ".parquet"):
            raise InputError(f"{source.name}: records: needs JSON, Parquet or SQLite. Remove it.")
        if source.options.table and not is_sqlite:
            raise InputError(f"{source.name} is not an SQLite database. Remove table:.")
        if is_sqlite or extension in (*files.WORKBOOK_EXTENSIONS, ".parquet"):
            read_binary = read_parquet if extension == ".parquet" else read_workbook
            with _make_seekable(path) as seekable_path:
                yield from (read_sqlite if is_sqlite else read_binary)(
                    seekable_path, source, columns
                )
        else:
            read_text = read_json if is_json else read_delimited
            yield from read_text(path, source, columns)
    except UnicodeError:
        raise InputError(
            f"{source.name} is not {source.options.encoding} text. Save it as CSV UTF-8, or set "
            "its encoding in the config, as in encoding: cp1252 or encoding: utf-16."
        ) from None
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, pa.ArrowException) as error:
        files.raise_if_disk_full(error)
        raise InputError(f"{source.name} cannot be read: {error}") from None


@contextmanager
def _make_seekable(path: str) -> Iterator[str]:
    """Yield `path`, or the path of a temporary decompressed copy if it is gzipped."""
    if not files.is_gzipped(path):
        yield path
        return
    with tempfile.NamedTemporaryFile() as decompressed, gzip.open(path) as compressed:
        while block := compressed.read(BATCH_BYTES):
            decompressed.write(block)
            limits.check_decompressed_size(path, decompressed.tell())
        decompressed.flush()
        yield decompressed.name
