"""Writes CSV files that are safe from formula injection when a spreadsheet opens them."""

import csv
import re
from pathlib import Path

import pyarrow as pa

from turncraft.tabular.atomic import write_atomically

_FORMULA_PREFIXES = ("=", "+", "-", "@")
# A column of mixed values, as in a summary, stores its numbers as text.
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?(e[+-][0-9]+)?")


def write_csv(table: pa.Table, path: str | Path) -> None:
    """Write `table` atomically. Text that would be a formula gets a leading apostrophe."""
    # Excel detects UTF-8 only from the byte-order mark.
    with (
        write_atomically(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8-sig", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(map(_format_cell, table.column_names))
        for batch in table.to_batches(10_000):
            columns = (map(_format_cell, column.to_pylist()) for column in batch.columns)
            writer.writerows(zip(*columns, strict=True))


def _format_cell(value: object) -> object:
    if isinstance(value, list):
        value = ", ".join(map(str, value))
    if isinstance(value, float):
        # Ten significant digits hide the rounding differences between processors.
        return "" if value != value else f"{value:.10g}"
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_PREFIXES):
        return value if _NEGATIVE_NUMBER.fullmatch(value) else f"'{value}"
    return value
