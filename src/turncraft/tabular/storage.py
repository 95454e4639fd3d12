"""Reads and writes artifacts: versioned Parquet, and JSON.

Every write is atomic. On a full disk it raises `OSError` with `errno.ENOSPC`, and leaves any
previous file unchanged.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
lazy import pyarrow.parquet as pq

from turncraft.errors import InputError
from turncraft.tabular.atomic import write_atomically

FORMAT_VERSION = 1
VERSION_KEY = b"turncraft.format_version"


def add_format_version(schema: pa.Schema) -> pa.Schema:
    """Return `schema` with `FORMAT_VERSION` in its metadata."""
    return schema.with_metadata({**(schema.metadata or {}), VERSION_KEY: str(FORMAT_VERSION)})


def write_table(table: pa.Table, path: str | Path) -> None:
    """Write `table` as a zstd-compressed Parquet file that records the format version."""
    table = table.replace_schema_metadata(add_format_version(table.schema).metadata)
    # Text and floats are mostly distinct, so dictionary encoding would only cost time.
    labels = [f.name for f in table.schema if f.name != "text" and f.type != pa.float64()]
    with write_atomically(path) as temporary_path:
        pq.write_table(
            table, temporary_path, compression="zstd", use_dictionary=labels, write_statistics=False
        )


def read_table(path: str | Path, columns: Sequence[str] | None = None) -> pa.Table:
    """Read `columns` (by default all) of a Parquet artifact; reject a newer format version."""
    with pq.ParquetFile(path) as file:
        version = int((file.schema_arrow.metadata or {}).get(VERSION_KEY, FORMAT_VERSION))
        if version > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {version}, and this turncraft reads up to "
                f"{FORMAT_VERSION}. Upgrade turncraft."
            )
        return file.read(columns)


def write_json(content: Any, path: str | Path) -> None:
    """Write `content` as strict JSON, in which NaN and infinity raise `ValueError`."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(json.dumps(content, indent=1, allow_nan=False) + "\n")


def read_json(path: str | Path) -> Any:
    """Return the parsed content of a JSON artifact."""
    return json.loads(Path(path).expanduser().read_bytes())


@dataclass(frozen=True)
class StoredShards:
    """A re-iterable sequence of Parquet artifacts, read one at a time to bound memory."""

    paths: Sequence[str | Path]
    columns: Sequence[str] | None = None

    def __iter__(self) -> Iterator[pa.Table]:
        return (read_table(path, self.columns) for path in self.paths)
