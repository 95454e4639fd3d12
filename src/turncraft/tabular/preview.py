"""Lists the tables of a file and reads their first rows, for a caller that knows no column."""

import json
import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from statistics import multimode
from typing import Any

import pyarrow as pa

from turncraft.errors import InputError
from turncraft.tabular import files
from turncraft.tabular.header import ColumnSpec
from turncraft.tabular.options import ReadOptions
from turncraft.tabular.reader import read_batches
from turncraft.tabular.records import list_array_fields
from turncraft.tabular.sqlite import is_sqlite_file, list_sqlite_tables
from turncraft.tabular.workbook import list_sheets

_MAX_TITLE_CELLS = 3


@dataclass(frozen=True)
class _AllColumns(ColumnSpec):
    """Selects every column. A row with fewer than `min_width` cells is a title, not the header."""

    min_width: float = 2
    # The width of each row that a reader has tried as the header.
    widths: list[int] = field(default_factory=list)

    def list_missing(self, header: Sequence[str]) -> list[str]:
        self.widths.append(sum(bool(name.strip()) for name in header))
        return ["session"] if self.widths[-1] < self.min_width else []

    def build_header_error(
        self, source_name: str, candidates: Iterable[Sequence[str]]
    ) -> InputError:
        return InputError(f"{source_name} is empty, or is not a table of two or more columns.")


def list_tables(path: str) -> list[dict[str, str]]:
    """Return the options that select each table of the file at `path`.

    These are `table` for a database, `sheet` for a workbook with several, and `records` for each
    nested array of objects. An empty mapping selects the file's own rows.
    """
    path = str(files.require_path(path))
    if is_sqlite_file(path):
        return [{"table": name} for name in list_sqlite_tables(path)]
    if path.lower().endswith(files.WORKBOOK_EXTENSIONS):
        sheets = list_sheets(path)
        return [{"sheet": name} for name in sheets] if len(sheets) > 1 else [{}]
    fields: dict[str, None] = {}
    if files.get_extension(path) in (*files.JSON_EXTENSIONS, ".parquet"):
        with suppress(InputError):
            for row in read_preview(path, 10).to_pylist():
                cells = {name: _parse_array(cell) for name, cell in row.items()}
                fields |= dict.fromkeys(list_array_fields(cells))
    return [{}, *({"records": name} for name in fields)]


def read_preview(path: str, row_count: int = 100, **options: Any) -> pa.Table:
    """Return the first `row_count` rows of a table, with every column as text under its own name.

    `options` are the fields of `ReadOptions`. A nested field is also a column `a.b`. Raises
    `InputError` if the table cannot be read or has no rows.
    """
    # A title may contain the delimiter, so a first pass rejects every row to measure their widths.
    probe = _AllColumns((), [], {}, include_others=True, flatten=True, min_width=math.inf)
    with suppress(InputError):
        next(read_batches(path, path, ReadOptions(**options), probe), None)
    min_width = max(multimode(width for width in probe.widths if width > 1), default=2)
    columns = replace(probe, min_width=min(min_width, _MAX_TITLE_CELLS + 1))
    for batch in read_batches(path, path, ReadOptions(**options), columns):
        return pa.table({name: batch.get_text(name)[:row_count] for name in batch.columns})
    raise InputError(f"{path} has no rows. Export it again, or remove it.")


def _parse_array(cell: str | None) -> Any:
    with suppress(ValueError):
        return json.loads(cell) if cell and cell.startswith("[") else None
