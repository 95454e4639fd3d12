"""Reads CSV and TSV files. `csv.Sniffer` detects the dialect from the header, and Arrow parses."""

import codecs
import csv
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from turncraft.errors import InputError
from turncraft.tabular import limits
from turncraft.tabular.files import is_gzipped, resolve_encoding
from turncraft.tabular.header import HEADER_SEARCH_ROWS, ColumnSpec
from turncraft.tabular.quotes import IrregularQuotesError, split_row_blocks
from turncraft.tabular.raw_batch import RawBatch, SourceInfo, concat_record_batches, group_by_size
from turncraft.tabular.tab_quotes import check_quoted_cells
from turncraft.tabular.text_file import read_blocks, read_lines

# Blocks that fit the CPU cache parse fastest.
BLOCK_BYTES = 1 << 20


@dataclass(frozen=True)
class _DelimitedFile:
    """A file whose dialect and header have been detected."""

    path: str
    source: SourceInfo
    separator: str
    skip_spaces: bool
    header: list[str]
    header_row_number: int
    lines_before_data: list[str]


def read_delimited(path: str, source: SourceInfo, columns: ColumnSpec) -> Iterator[RawBatch]:
    """Yield the requested `columns` of a delimited file as text."""
    csv.field_size_limit(limits.MAX_ROW_BYTES)
    file = _detect_header(path, source, columns)
    source.separator, source.column_count = file.separator, len(file.header)
    located = columns.locate_columns(source.name, file.header)
    indices = sorted({part for part in chain(*located.values()) if isinstance(part, int)})
    may_be_unquoted = file.separator == "\t" and source.options.quoting is None
    if may_be_unquoted and any('"' in block for block, _ in read_blocks(path, source)):
        rows = islice(enumerate(read_lines(path, source), 1), file.header_row_number - 1, None)
        check_quoted_cells(source.name, rows, indices)
    next_row = file.header_row_number + 1
    for table in _read_tables(file, indices):
        row_numbers = next_row + np.arange(len(table))
        by_index = dict(zip(indices, table.columns, strict=False))
        yield RawBatch.from_columns(source, row_numbers, located, by_index.__getitem__)
        next_row += len(table)


def _detect_header(path: str, source: SourceInfo, columns: ColumnSpec) -> _DelimitedFile:
    lines = list(islice(read_lines(path, source), HEADER_SEARCH_ROWS))
    candidates = []
    for index, line in enumerate(lines):
        separator, skip_spaces = _detect_dialect(line[:4096], source.options.separator)
        reader = csv.reader(lines[index:], delimiter=separator, skipinitialspace=skip_spaces)
        header = next(reader)
        if not columns.list_missing(header):
            preamble = lines[: index + reader.line_num]
            return _DelimitedFile(path, source, separator, skip_spaces, header, index + 1, preamble)
        candidates.append(header)
    raise columns.build_header_error(source.name, candidates)


@lru_cache(64)
def _detect_dialect(line: str, separator: str | None) -> tuple[str, bool]:
    sniffer = csv.Sniffer()
    # A column name is more likely to contain a comma than a tab or a semicolon.
    sniffer.preferred = ["\t", ";", ",", "|"]
    try:
        dialect = sniffer.sniff(line, separator or "".join(sniffer.preferred))
    except csv.Error:
        return separator or ",", False
    return dialect.delimiter, dialect.skipinitialspace


def _read_tables(file: _DelimitedFile, indices: Sequence[int]) -> Iterator[pa.Table]:
    """Parse with Arrow until a row is irregular, then with `csv`, which can name a bad row."""
    row_count = 0
    if not file.skip_spaces and file.source.options.quoting in (None, "double"):
        try:
            for table in concat_record_batches(_parse_with_arrow(file, indices)):
                yield table
                row_count += len(table)
            return
        except pa.ArrowInvalid, IrregularQuotesError:
            pass
    remaining_rows = islice(_parse_with_csv(file), row_count, None)
    selected_cells = ([row[index] for index in indices] for row in remaining_rows)
    for rows in group_by_size(selected_cells, lambda row: sum(map(len, row)) + 16 * len(row)):
        columns = [pa.array(column, pa.string()) for column in zip(*rows, strict=True)]
        yield pa.table(columns, names=list(map(str, indices)))


def _parse_with_arrow(file: _DelimitedFile, indices: Sequence[int]) -> Iterator[pa.RecordBatch]:
    names = list(map(str, range(len(file.header))))
    read_options = pyarrow.csv.ReadOptions(
        use_threads=False, block_size=BLOCK_BYTES, column_names=names
    )
    parse_options = pyarrow.csv.ParseOptions(
        delimiter=file.separator, newlines_in_values=True, ignore_empty_lines=False
    )
    convert_options = pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.string()),
        include_columns=[names[index] for index in indices],
    )
    encoding = resolve_encoding(file.path, file.source.options.encoding)
    compression = "gzip" if is_gzipped(file.path) else None
    with pa.input_stream(pa.OSFile(os.fsencode(file.path)), compression) as raw_stream:
        stream = (
            pa.transcoding_input_stream(raw_stream, encoding, "utf-8")
            if encoding not in ("utf-8", "utf-8-sig")
            else raw_stream
        )
        stream.read(len(codecs.BOM_UTF8) * (encoding == "utf-8-sig"))
        stream.read(len("".join(file.lines_before_data).encode()))
        byte_count = 0
        for block in split_row_blocks(stream, file.separator, BLOCK_BYTES):
            reader = pyarrow.csv.open_csv(block, read_options, parse_options, convert_options)
            table = reader.read_all()
            if compression:
                byte_count += max(len(block), table.nbytes)
                limits.check_decompressed_size(file.path, byte_count)
            yield from table.to_batches()


def _escape_literal_backslashes(lines: Iterable[str], separator: str) -> Iterator[str]:
    """Double each backslash that escapes nothing, because `csv` would drop it from code."""
    pattern = re.compile(rf'(\\["\\\r\n{re.escape(separator)}])|\\')
    return (pattern.sub(lambda match: match[1] or "\\\\", line) for line in lines)


def _parse_with_csv(file: _DelimitedFile) -> Iterator[list[str]]:
    column_count, row_number = len(file.header), file.header_row_number
    lines = islice(read_lines(file.path, file.source), len(file.lines_before_data), None)
    quoting = file.source.options.quoting
    reader = csv.reader(
        _escape_literal_backslashes(lines, file.separator) if quoting == "backslash" else lines,
        delimiter=file.separator,
        skipinitialspace=file.skip_spaces,
        quoting=csv.QUOTE_NONE if quoting == "none" else csv.QUOTE_MINIMAL,
        escapechar="\\" if quoting == "backslash" else None,
        strict=True,
    )
    try:
        for row in reader:
            row_number += 1
            if any(cell.strip() for cell in row[column_count:]):
                raise InputError(
                    f"{file.source.name}, row {row_number}: {len(row)} cells under a header of "
                    f"{column_count}. Quote each cell that contains {file.separator!r}."
                )
            yield row + [""] * (column_count - len(row))
    except csv.Error as error:
        raise InputError(
            f"{file.source.name}, row {row_number + 1}: a cell's quotes are not closed or not "
            f'doubled, or it is too long ({error}). If the file writes a quote as \\", set '
            "quoting: backslash. If it encloses no cell in quotes, set quoting: none. Otherwise "
            "export it again."
        ) from None
