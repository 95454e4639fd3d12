"""Builds batches from records: the objects of a JSON file, database rows or a list of dicts."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from turncraft.errors import InputError
from turncraft.tabular.header import KEY_COLUMN, ColumnSpec, normalize_name
from turncraft.tabular.raw_batch import RawBatch, SourceInfo, build_column
from turncraft.tabular.wrappers import unwrap_value

type Record = Mapping[str, Any]

BATCH_RECORDS = 30_000
_MAX_DEPTH = 20


class RecordBatcher:
    """Converts the records of one table to batches. `a.b` names a nested field.

    With the option `records`, each record is replaced by the rows nested in it.
    """

    def __init__(self, source: SourceInfo, columns: ColumnSpec) -> None:
        self._source, self._columns = source, columns
        self._path = source.options.records.split(".") if source.options.records else []
        # Any record may omit a field, so the header grows with each batch.
        self._header: dict[str, None] = {}
        self._array_fields: list[str] = []
        self._row_count = 0
        self._has_records_field = False
        self._identifiers = {
            normalize_name(part)
            for name in columns.group_keys
            for part in columns.mapping.get(name, [name])
        }

    def list_records(self, document: Any) -> list[Record]:
        """Return the records of a JSON array, an object keyed by identifier, or one object."""
        names = [*chain(*self._columns.required_groups, *self._columns.mapping.values())]
        fields = {normalize_name(name.partition(".")[0]) for name in (*self._path[:1], *names)}
        return list(self._iter_records(document, fields))

    def build_batches(
        self, records: Sequence[Record], row_numbers: Sequence[int] | None = None
    ) -> Iterator[RawBatch]:
        """Yield the next `records` of the table. Without `row_numbers`, rows are counted from 1."""
        if self._path:
            records = [row for record in records for row in self._unnest_rows(record, self._path)]
        if self._path or row_numbers is None:
            row_numbers = range(self._row_count + 1, self._row_count + len(records) + 1)
        self._row_count += len(records)
        if not records:
            return
        names = chain.from_iterable(self._columns.mapping.values())
        if (is_dotted := any("." in name for name in names)) or self._columns.flatten:
            records = [dict(_flatten_record(record, is_dotted)) for record in records]
        if not self._header.keys() >= set().union(*records):
            self._header.update(dict.fromkeys(chain.from_iterable(records)))
        self._array_fields = list_array_fields(records[0])
        # An optional column may first appear in a later batch.
        required = set(chain.from_iterable(self._columns.required_groups))
        mapping = {name: parts for name, parts in self._columns.mapping.items() if name in required}
        self._check_columns(replace(self._columns, mapping=mapping))
        header, self._source.column_count = list(self._header), len(self._header)
        located = self._columns.locate_columns(self._source.name, header)
        for start in range(0, len(records), BATCH_RECORDS):
            numbers = np.array(row_numbers[start : start + BATCH_RECORDS], np.int64)
            get_column = partial(_extract_column, records[start : start + BATCH_RECORDS], header)
            yield RawBatch.from_columns(self._source, numbers, located, get_column)

    def check_header(self) -> None:
        """Raise `InputError` if the table lacks a column. Call it after the last batch."""
        if self._path and not self._has_records_field:
            raise InputError(
                f'{self._source.name} has no field "{".".join(self._path)}". Set records: to the '
                f"field that holds the rows: {', '.join(self._array_fields) or 'it has no array'}."
            )
        # A conversation without messages is a valid file.
        if self._row_count or not self._path:
            self._check_columns(self._columns)

    def _check_columns(self, columns: ColumnSpec) -> None:
        if columns.list_missing(list(self._header)) and self._array_fields:
            path = ".".join([*self._path, self._array_fields[0]])
            columns = replace(columns, hint=f"If the rows are nested, set records: {path}.")
        columns.check_header(self._source.name, list(self._header))

    def _iter_records(self, value: Any, fields: set[str], depth: int = 0) -> Iterator[Record]:
        """`fields` are names that a record has, and that an object keyed by identifier lacks."""
        if depth > _MAX_DEPTH or not isinstance(value, list | dict | None):
            raise InputError(
                f"{self._source.name} has the value {str(value)[:40]!r} where an object is "
                "expected. Each row must be a JSON object; records: selects a nested array of them."
            )
        if isinstance(value, list):
            for item in value:
                if isinstance(item, dict):
                    yield item
                else:
                    yield from self._iter_records(item, fields, depth + 1)
        elif value and _is_keyed(value) and fields.isdisjoint(map(normalize_name, value)):
            for key, item in value.items():
                for record in self._iter_records(item, fields, depth + 1):
                    yield {**record, KEY_COLUMN: key}
        elif value:
            yield value

    def _unnest_rows(self, parent: Record, path: Sequence[str]) -> Iterator[Record]:
        """Yield the rows at `path` in `parent`, each with the fields of its ancestors."""
        name, *remaining = path
        if name not in parent:
            self._array_fields = self._array_fields or list_array_fields(parent)
            return
        self._has_records_field |= not remaining
        value = parent[name]
        if isinstance(value, str):
            # A database stores nested rows as JSON text.
            with suppress(ValueError, RecursionError):
                value = json.loads(value)
        children = list(self._iter_records(value, set(map(normalize_name, remaining[:1]))))
        # A row that lacks its time must not inherit the time of its conversation.
        child_fields = set(chain.from_iterable(children))
        defaults, overrides = {}, {}
        for field, cell in parent.items():
            is_identifier = field == KEY_COLUMN or normalize_name(field) in self._identifiers
            if is_identifier:
                overrides[field] = cell
            elif field != name and field not in child_fields:
                defaults[field] = cell
        for child in children:
            row = {**defaults, **child, **overrides}
            row |= {f"{name}.{field}": child[field] for field in overrides if field in child}
            yield from self._unnest_rows(row, remaining) if remaining else [row]


def read_records(
    records: Sequence[Record], source: SourceInfo, columns: ColumnSpec
) -> Iterator[RawBatch]:
    """Yield the requested `columns` of a list of dicts."""
    batcher = RecordBatcher(source, columns)
    yield from batcher.build_batches(records)
    batcher.check_header()


def list_array_fields(record: Record) -> list[str]:
    """Return the dotted names of the fields of `record` that hold an array of objects."""
    fields = _flatten_record(record)
    return [name for name, v in fields if isinstance(v, list) and v and isinstance(v[0], dict)]


def _extract_column(records: Sequence[Record], header: list[str], index: int) -> pa.ChunkedArray:
    name = header[index]
    return build_column([record.get(name) for record in records])


def _is_keyed(value: Record) -> bool:
    return all(isinstance(unwrap_value(item), list | dict | None) for item in value.values())


def _flatten_record(
    record: Record, include_wrappers: bool = False, prefix: str = ""
) -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        yield prefix + name, value
        is_nested = isinstance(value, dict) and (include_wrappers or unwrap_value(value) is value)
        if is_nested and prefix.count(".") < _MAX_DEPTH:
            yield from _flatten_record(value, include_wrappers, f"{prefix}{name}.")
