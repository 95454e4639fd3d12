"""The first stage: parse one file into rows, independently of every other file."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from turncraft.errors import InputError
from turncraft.tabular.raw_batch import encode_dictionary
from turncraft.turn_taking.ingest.formats import LogFile, get_input_format
from turncraft.turn_taking.ingest.limits import MAX_TEXT_BYTES, check_session_size
from turncraft.turn_taking.ingest.settings import ParserConfig


def parse_file(config: ParserConfig, file: LogFile) -> Iterator[pa.Table]:
    """Yield the parsed rows of `file`, an item of `list_log_files`, in tables of bounded size."""
    source_index, path = file
    parser = get_input_format(config.format).parse_file
    assert parser, f"format {config.format} has no events"
    return enforce_size_limits(parser(config, config.sources[source_index], path))


def enforce_size_limits(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Yield the non-empty `tables`. Raise `InputError` once a text or session exceeds its limit."""
    row_counts: Counter[str] = Counter()
    byte_counts: Counter[str] = Counter()
    for table in filter(len, tables):
        weights = table["_weight"].to_numpy()
        if weights.max() > MAX_TEXT_BYTES:
            _check_text_sizes(table)
        session_ids, codes = encode_dictionary(table["session"])
        totals = np.bincount(codes).tolist(), np.bincount(codes, weights).tolist()
        for session, row_count, byte_count in zip(session_ids.to_pylist(), *totals, strict=True):
            row_counts[session] += row_count
            byte_counts[session] += byte_count
            check_session_size(session, row_counts[session], byte_counts[session])
        yield table


def _check_text_sizes(table: pa.Table) -> None:
    oversized = table.filter(pc.greater(pc.binary_length(table["text"]), MAX_TEXT_BYTES))
    if oversized.num_rows:
        raise InputError(
            f"{oversized['_file'][0]}, row {oversized['_row'][0]}: the text is longer than the "
            f"limit of {MAX_TEXT_BYTES:,} bytes. Remove the row, or log a distance instead."
        )
