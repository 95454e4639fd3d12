"""Streams the log in a database to a Parquet file in the `events` format."""

import json
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from sqlalchemy import Connection, Engine, func, select

from turncraft.errors import InputError
from turncraft.progress import log_progress
from turncraft.tabular.atomic import write_atomically
from turncraft.turn_taking.runtime.policy import Policy
from turncraft.turn_taking.runtime.tutor import LOG_COLUMNS
from turncraft.turn_taking.service.database import format_database_name, read_schema_revision
from turncraft.turn_taking.service.session import JsonObject
from turncraft.turn_taking.service.tables import POLICIES, REQUESTS

_METADATA = {b"created_by": b"turncraft export"}
# The other columns of the log are text.
_COLUMN_TYPES = {"speak": pa.bool_(), "order": pa.int64()} | dict.fromkeys(
    ("time", "distance", "probability", "baseline_probability"), pa.float64()
)
# Characters of JSON in one row group. This bounds the memory.
_BATCH_SIZE = 4 * 2**20


def export_log(engine: Engine, path: Path) -> int:
    """Write the rows that are committed now to `path`, atomically, and return their number."""
    _check_output_path(path)
    name = format_database_name(engine)
    if engine.dialect.name == "sqlite" and not Path(name).is_file():
        raise InputError(f"{name} does not exist. Give the --database of turncraft serve.")
    with engine.connect() as connection:
        if read_schema_revision(connection) is None:
            raise InputError(f"{name} has no tutor's log. Give the --database of turncraft serve.")
        # Read first, so that the schema covers the policy of every exported request.
        last_id = connection.scalar(select(func.max(REQUESTS.c.id))) or 0
        schema, row_count = _build_schema(connection), 0
        with (
            write_atomically(path) as temporary_path,
            pq.ParquetWriter(temporary_path, schema, compression="zstd") as writer,
        ):
            for rows in _read_batches(connection, last_id):
                writer.write_table(_build_table(rows, schema))
                row_count += len(rows)
    return row_count


def _check_output_path(path: Path) -> None:
    if path.suffix.lower() != ".parquet":
        raise InputError(f"--out {path} must end in .parquet.")
    try:
        is_replaceable = not path.exists() or pq.read_schema(path).metadata == _METADATA
    except pa.ArrowException, OSError:
        is_replaceable = False
    if not is_replaceable:
        raise InputError(f"{path} exists and is not an earlier export. Choose another --out.")


def _build_schema(connection: Connection) -> pa.Schema:
    """Return the log's columns, and one for each extra feature of any policy."""
    types = {name: _COLUMN_TYPES.get(name, pa.string()) for name in LOG_COLUMNS}
    for policy_id, content in connection.execute(select(POLICIES).order_by(POLICIES.c.id)):
        policy = Policy.from_json(content, f"policy {policy_id}")
        for feature in policy.features:
            if feature.name in policy.initial and types.get(feature.name) != pa.string():
                types[feature.name] = pa.float64() if feature.numeric else pa.string()
    return pa.schema(types, _METADATA)


def _read_batches(connection: Connection, last_id: int) -> Iterator[list[JsonObject]]:
    query = select(REQUESTS.c.log_rows).where(REQUESTS.c.id <= last_id).order_by(REQUESTS.c.id)
    rows, size = [], 0
    requests = connection.scalars(query.execution_options(yield_per=100))
    for log_rows in log_progress(requests, "requests", last_id):
        rows += json.loads(log_rows)
        if (size := size + len(log_rows)) >= _BATCH_SIZE:
            yield rows
            rows, size = [], 0
    if rows:
        yield rows


def _build_table(rows: list[JsonObject], schema: pa.Schema) -> pa.Table:
    columns = []
    for field in schema:
        values = [row.get(field.name) for row in rows]
        if field.type == pa.string():
            # An extra feature may be numeric in one policy and categorical in another.
            values = [None if value is None else str(value) for value in values]
        columns.append(pa.array(values, field.type))
    return pa.table(columns, schema)
