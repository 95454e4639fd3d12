"""Reads JSON Lines files and JSON documents."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NamedTuple

import msgspec

from turncraft.errors import InputError
from turncraft.tabular import limits
from turncraft.tabular.files import get_extension, open_text
from turncraft.tabular.header import ColumnSpec
from turncraft.tabular.raw_batch import RawBatch, SourceInfo, group_by_size
from turncraft.tabular.records import Record, RecordBatcher
from turncraft.tabular.text_file import LINE_OVERHEAD_BYTES, read_blocks, split_lines

_RECORD_DECODER = msgspec.json.Decoder(dict)


class _Block(NamedTuple):
    records: Sequence[Record]
    row_numbers: Sequence[int]
    byte_count: int


def read_json(path: str, source: SourceInfo, columns: ColumnSpec) -> Iterator[RawBatch]:
    """Yield the requested `columns` of a JSON file. Its content shows whether it is JSON Lines."""
    batcher = RecordBatcher(source, columns)
    if _is_json_lines(path, source):
        for blocks in group_by_size(_parse_blocks(path, source), lambda block: block.byte_count):
            records, row_numbers, _ = zip(*blocks, strict=True)
            yield from batcher.build_batches(list(chain(*records)), list(chain(*row_numbers)))
    else:
        yield from batcher.build_batches(batcher.list_records(_parse_document(path, source)))
    batcher.check_header()


def _is_json_lines(path: str, source: SourceInfo) -> bool:
    with open_text(path, source.options.encoding) as file:
        if file.read(1) == "[":
            return False
        file.seek(0)
        lines = iter(lambda: file.readline(limits.MAX_ROW_BYTES).strip(" \t"), "")
        first, second = [*islice(filter(str.strip, islice(lines, 100)), 2), "", ""][:2]
    if first.startswith("[") or first.strip() == "{":
        return False
    is_complete = first.endswith(("}\n", "}\r", "}\r\n")) and second.startswith("{")
    return is_complete or get_extension(path) != ".json"


def _parse_blocks(path: str, source: SourceInfo) -> Iterator[_Block]:
    next_row = 1
    for text, line_count in read_blocks(path, source):
        records: Sequence[Record] = []
        row_numbers: Sequence[int] = range(next_row, next_row := next_row + line_count)
        with suppress(ValueError, RecursionError):
            records = _RECORD_DECODER.decode_lines(text)
        if len(records) != line_count:
            # Only a pass over the lines can number the rows around a blank or invalid one.
            lines = zip(row_numbers, split_lines(text), strict=True)
            rows = {number: line for number, line in lines if not line.isspace()}
            records = [_parse_line(line, source.name, number) for number, line in rows.items()]
            row_numbers = list(rows)
        yield _Block(records, row_numbers, len(text) + line_count * LINE_OVERHEAD_BYTES)


def _parse_json(text: str | bytes) -> Any:
    try:
        return msgspec.json.decode(text)
    except ValueError:
        # Unlike msgspec, `json` accepts NaN, and the lone surrogate of a truncated emoji.
        return json.loads(text.decode() if isinstance(text, bytes) else text)


def _parse_line(line: str, source_name: str, row_number: int) -> dict[str, Any]:
    try:
        if isinstance(record := _parse_json(line), dict):
            return record
        cause = "it is another type of value"
    except (ValueError, RecursionError) as error:
        cause = str(error).replace("line 1 ", "")
    raise InputError(
        f"{source_name}, row {row_number}: this is not a JSON object ({cause}). "
        "JSON Lines has one complete object on each line."
    )


def _parse_document(path: str, source: SourceInfo) -> Any:
    with open_text(path, source.options.encoding) as file:
        content, encoding = bytes(file.buffer.read(limits.MAX_DOCUMENT_BYTES + 1)), file.encoding
    if len(content) > limits.MAX_DOCUMENT_BYTES:
        raise InputError(
            f"{source.name} exceeds the limit of {limits.MAX_DOCUMENT_BYTES / 1e6:,.0f} MB for one "
            "JSON document. Export it as JSON Lines, which may have any size."
        )
    limits.check_decompressed_size(path, len(content))
    # Decoding would copy the document, at up to four bytes a character.
    text = content if encoding == "utf-8" else content.decode(encoding)
    if not text or text.isspace():
        raise InputError(f"{source.name} is empty. Export it again, or remove it.")
    try:
        return _parse_json(text)
    except UnicodeError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source.name} is not valid JSON: {error}. Export it again.") from None
