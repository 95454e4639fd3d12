"""Reads a table or view of an SQLite database, which is opened read-only."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from turncraft.errors import InputError
from turncraft.tabular.header import ColumnSpec
from turncraft.tabular.raw_batch import RawBatch, SourceInfo, group_by_size
from turncraft.tabular.records import RecordBatcher


def is_sqlite_file(path: str) -> bool:
    """Return whether `path` begins with the header of an SQLite database."""
    with Path(path).open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def list_sqlite_tables(path: str) -> list[str]:
    """Return the names of the tables and views of the database at `path`."""
    with _open_database(path, path) as database:
        return _list_tables(database)


def read_sqlite(path: str, source: SourceInfo, columns: ColumnSpec) -> Iterator[RawBatch]:
    """Yield the requested `columns` of the configured table, or of the only one that has them."""
    batcher = RecordBatcher(source, columns)
    with _open_database(path, source.name) as database:
        cursor = _select_rows(database, _select_table(database, source, columns))
        header = _get_header(cursor)
        for rows in group_by_size(cursor, _estimate_row_bytes):
            yield from batcher.build_batches([dict(zip(header, row, strict=True)) for row in rows])
    batcher.check_header()


@contextmanager
def _open_database(path: str, source_name: str) -> Iterator[sqlite3.Connection]:
    uri = f"{Path(path).resolve().as_uri()}?mode=ro"
    try:
        with closing(sqlite3.connect(uri, uri=True)) as database:
            yield database
    except sqlite3.Error as error:
        raise InputError(f"{source_name} cannot be read as an SQLite database: {error}.") from None


def _list_tables(database: sqlite3.Connection) -> list[str]:
    query = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')"
    return [name for (name,) in database.execute(f"{query} AND name NOT GLOB 'sqlite_*'")]


def _select_table(database: sqlite3.Connection, source: SourceInfo, columns: ColumnSpec) -> str:
    candidates = tables = _list_tables(database)
    if (configured := source.options.table) is not None:
        candidates = [name for name in tables if name.casefold() == configured.casefold()]
    elif len(tables) > 1:
        headers = {name: _get_header(_select_rows(database, name, "LIMIT 0")) for name in tables}
        candidates = [name for name in tables if not columns.list_missing(headers[name])]
    if len(candidates) != 1:
        listing = ", ".join(candidates or tables) or "it has none"
        raise InputError(f"{source.name}: set table: to one of its tables: {listing}.")
    return candidates[0]


def _select_rows(database: sqlite3.Connection, table: str, clause: str = "") -> sqlite3.Cursor:
    quoted_name = '"' + table.replace('"', '""') + '"'
    return database.execute(f"SELECT * FROM {quoted_name} {clause}")


def _get_header(cursor: sqlite3.Cursor) -> list[str]:
    return [column[0] for column in cursor.description]


def _estimate_row_bytes(row: tuple[Any, ...]) -> int:
    return sum(50 + (len(cell) if isinstance(cell, str | bytes) else 0) for cell in row)
