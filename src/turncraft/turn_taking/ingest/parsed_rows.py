"""Parsed rows: the output of every format's parser, in any order and from any number of files."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from turncraft.tabular.raw_batch import Integers, RawBatch, encode_dictionary
from turncraft.tabular.times import ParsedTimes
from turncraft.turn_taking.ingest.formats import get_input_format
from turncraft.turn_taking.ingest.row_kinds import LABEL_COLUMNS, RowKind
from turncraft.turn_taking.ingest.schemas import EVENTS
from turncraft.turn_taking.ingest.settings import ParserConfig

# A row's size in memory without its text.
ROW_OVERHEAD_BYTES = 120

_LABEL = pa.dictionary(pa.int32(), pa.string())
_FIELDS = [
    ("session", _LABEL),
    ("_kind", pa.int8()),
    ("_micros", pa.int64()),
    ("_clock", pa.int8()),
    ("_repeat", pa.int8()),
    ("_order", pa.float64()),
    *((name, EVENTS.field(name).type) for name in EVENTS.names[EVENTS.names.index("text") :]),
    # The source file that an edit's text belongs to, where the student's work has several.
    ("_part", pa.string()),
    ("_file", _LABEL),
    ("_row", pa.uint32()),
    ("_weight", pa.int32()),
]
# `snapshot_reconstruction` applies the first three. `_id` distinguishes a repeat from a duplicate.
INCREMENTAL_FIELDS = [(name, pa.string()) for name in ("_change", "_removed", "_location", "_id")]
# The number of characters that a keystroke deletes, where the log lacks their text.
INCREMENTAL_FIELDS.append(("_removed_length", pa.int32()))


def list_feature_fields(config: ParserConfig) -> list[tuple[str, pa.DataType]]:
    """Return the name and type of the column of each extra feature."""
    names = config.extra_features
    return [(name, pa.string() if name in config.categories else pa.float64()) for name in names]


def get_row_schema(config: ParserConfig) -> pa.Schema:
    """Return the schema of the parsed rows for `config`'s format and extra features."""
    return _build_row_schema(config.format, tuple(list_feature_fields(config)))


@lru_cache
def _build_row_schema(format_name: str, feature_fields: tuple[Any, ...]) -> pa.Schema:
    edit_fields = INCREMENTAL_FIELDS if get_input_format(format_name).has_incremental_edits else []
    return pa.schema([*_FIELDS, *edit_fields, *feature_fields])


def build_rows(
    config: ParserConfig,
    file_name: str,
    row_numbers: Integers,
    times: ParsedTimes | None,
    columns: Mapping[str, Any],
) -> pa.Table:
    """Return parsed rows. `file_name` and `row_numbers` locate them in error messages.

    `columns` needs `session` and `_kind`, a `RowKind`. A scalar is broadcast to all rows, and NaN
    or an omitted column is null. `times` is None for metadata rows.
    """
    count = len(row_numbers)
    times = times or ParsedTimes.from_micros(np.zeros(count, np.int8), np.zeros(count, np.int64))
    file_name = file_name.encode(errors="surrogateescape").decode(errors="replace")
    values = {"_micros": times.micros, "_clock": times.clock, "_repeat": times.fold_minutes}
    values |= {**columns, "_row": row_numbers.astype(np.uint32)}
    values["_file"] = pa.DictionaryArray.from_arrays(np.zeros(count, np.int32), [file_name])
    values["_weight"] = values.get("_weight", 0) + np.full(count, ROW_OVERHEAD_BYTES)
    schema = get_row_schema(config)
    arrays = {field.name: _to_array(values.get(field.name), field.type, count) for field in schema}
    if arrays["text"].null_count < count:
        sizes = pc.binary_length(arrays["text"]).fill_null(0).to_numpy()
        arrays["_weight"] = pa.array((sizes + values["_weight"]).astype(np.int32))
    return pa.table(arrays)


def concat_rows(tables: Iterable[pa.Table]) -> pa.Table:
    """Concatenate tables of parsed rows, whose empty columns may have the null type."""
    return pa.concat_tables(tables, promote_options="default")


def cast_to_schema(config: ParserConfig, rows: pa.Table) -> pa.Table:
    """Return `rows` with every column typed. All but `text` are one chunk, for zero-copy NumPy."""

    # Pages that are only read take no memory, whereas `pa.nulls` would write each column's.
    zeros = pa.py_buffer(np.zeros(len(rows) + 1, np.int64))

    def cast_column(field: pa.Field) -> Any:
        if field.name not in rows.column_names or rows[field.name].null_count == len(rows):
            buffers = [zeros] * field.type.num_buffers
            return pa.Array.from_buffers(field.type, len(rows), buffers, len(rows))
        column = rows[field.name]
        return column if field.name == "text" else column.combine_chunks().cast(field.type)

    return pa.table(list(map(cast_column, get_row_schema(config))), get_row_schema(config))


def build_metadata_rows(
    config: ParserConfig, batch: RawBatch, kind: RowKind, **columns: Any
) -> pa.Table:
    """Return one metadata row of `kind` for each row of `batch`."""
    columns |= {"session": batch.get_identifiers("session").fill_null(""), "_kind": int(kind)}
    return build_rows(config, batch.source.name, batch.row_numbers, None, columns)


def build_label_rows(config: ParserConfig, batch: RawBatch) -> Iterator[pa.Table]:
    """Yield one metadata row for each distinct student, tutor and task of each session."""
    for label in filter(batch.__contains__, LABEL_COLUMNS):
        _, sessions = encode_dictionary(batch.columns["session"])
        names, codes = batch.encode_labels(label)
        is_first = np.zeros(len(batch), bool)
        is_first[np.unique(sessions * np.int64(len(names)) + codes, return_index=True)[1]] = True
        labelled = batch.filter_rows(is_first & np.array(list(map(bool, names)))[codes])
        # A task is a name, such as 2.0, that may have to match the name of a file.
        text = labelled.get_labels(label) if label == "task" else labelled.get_identifiers(label)
        yield build_metadata_rows(config, labelled, RowKind.LABEL, reason=label, text=text)


def _to_array(values: Any, data_type: pa.DataType, count: int) -> Any:
    """An empty column gets Arrow's null type, which takes no memory."""
    if isinstance(values, str | int | float):
        return pa.repeat(pa.scalar(values, data_type), count)
    if values is not None and not isinstance(values, pa.Array | pa.ChunkedArray):
        values = pa.array(values, getattr(data_type, "value_type", data_type), from_pandas=True)
    if values is None or values.null_count == count:
        return pa.nulls(count)
    return values if values.type == data_type else values.cast(data_type)
