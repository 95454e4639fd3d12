"""Reads Excel workbooks with calamine."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from turncraft.errors import InputError
from turncraft.tabular import limits
from turncraft.tabular.header import HEADER_SEARCH_ROWS, ColumnSpec
from turncraft.tabular.raw_batch import RawBatch, SourceInfo, build_column

_NON_EMPTY_CELL = re.compile(rb'<c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>')


def read_workbook(path: str, source: SourceInfo, columns: ColumnSpec) -> Iterator[RawBatch]:
    """Yield the requested `columns` of the configured sheet, or of the only one that has them."""
    sheets = _read_sheets(path, source.name, source.options.sheet)
    candidates = {
        (title, index): list(map(str, row))
        for title, rows in sheets.items()
        for index, row in enumerate(rows[:HEADER_SEARCH_ROWS])
    }
    header_indices: dict[str, int] = {}
    for (title, index), header in candidates.items():
        if not columns.list_missing(header):
            header_indices.setdefault(title, index)
    if not header_indices:
        raise columns.build_header_error(source.name, candidates.values())
    if len(header_indices) > 1:
        raise InputError(
            f"{source.name} has the columns on several sheets: {', '.join(header_indices)}. "
            "Select one with sheet: in the config."
        )
    [(title, header_index)] = header_indices.items()
    header, rows = candidates[title, header_index], sheets[title][header_index + 1 :]
    source.column_count = sum(map(bool, header))
    yield RawBatch.from_columns(
        source,
        np.arange(len(rows)) + header_index + 2,
        columns.locate_columns(source.name, header),
        lambda index: build_column([None if row[index] == "" else row[index] for row in rows]),
    )


def list_sheets(path: str) -> list[str]:
    """Return the titles of the sheets of the workbook at `path`."""
    return list(_read_sheets(path, path, None))


def _read_sheets(path: str, source_name: str, sheet_name: str | None) -> dict[str, list[list[Any]]]:
    if zipfile.is_zipfile(path):
        _check_sheet_sizes(path, source_name)
    try:
        with Path(path).open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            titles = workbook.sheet_names
            if sheet_name is not None and sheet_name not in titles:
                raise InputError(
                    f'{source_name} has no sheet "{sheet_name}". It has {", ".join(titles)}.'
                )
            return {
                title: _read_rows(workbook.get_sheet_by_name(title, load_merged_cells=True))
                for title in ([sheet_name] if sheet_name else titles)
            }
    except CalamineError as error:
        raise InputError(
            f"{source_name} cannot be opened as a workbook ({error}). Save it again."
        ) from None


def _read_rows(sheet: CalamineSheet) -> list[list[Any]]:
    """Return the sheet's rows, with a vertically merged cell's value repeated in each."""
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _check_sheet_sizes(path: str, source_name: str) -> None:
    """Reject a sheet with a distant cell, for which calamine would allocate a dense grid."""
    with zipfile.ZipFile(path) as archive:
        limits.check_archive_size(path, archive, limits.MAX_DOCUMENT_BYTES)
        for member in archive.namelist():
            cells = _NON_EMPTY_CELL.findall(archive.read(member)) if "sheet" in member else []
            last_column = max({c for c, _ in cells}, key=lambda c: (len(c), c), default=b"")
            digits = (letter - ord("A") + 1 for letter in reversed(last_column))
            column_count = sum(digit * 26**power for power, digit in enumerate(digits))
            row_count = max((int(row) for _, row in cells), default=0)
            if column_count * row_count > limits.MAX_SHEET_CELLS:
                raise InputError(
                    f"{source_name} has a sheet that reaches column {last_column.decode()} and row "
                    f"{row_count}, over the limit of {limits.MAX_SHEET_CELLS:,} cells. Delete the "
                    "cells outside the table, or save the table as CSV."
                )
