"""Parse a gradebook's cells: markers of a missing value, words for a score, and covariates."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from string import ascii_lowercase

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from turncraft.config.table_source import SessionsSource
from turncraft.tabular.labels import normalize_label
from turncraft.tabular.numbers import MISSING_VALUES, parse_numbers, try_parse_numbers
from turncraft.tabular.raw_batch import Floats, Mask, RawBatch
from turncraft.turn_taking.ingest.group_columns import is_group_name

MISSING_MARKERS = {
    *MISSING_VALUES,
    # Databases and data frames.
    *("\\n", "(null)", "[null]", "<null>", "<na>", "nil", "undefined", "--", "---"),
    # SPSS, SAS and Stata.
    *("#null!", "sysmis", "._", *(f".{letter}" for letter in ascii_lowercase)),
    # Learning platforms.
    *("ex", "exc", "excused", "exempt", "exempted", "absent", "abs", "missing", "withdrawn"),
    *("ungraded", "not graded", "no grade", "needs grading", "not submitted", "in progress"),
}
PASS_FAIL_VALUES = {
    **dict.fromkeys(("pass", "passed", "p", "complete", "completed", "satisfactory"), 1.0),
    **dict.fromkeys(("fail", "failed", "f", "incomplete", "unsatisfactory"), 0.0),
    **dict.fromkeys(("no pass", "not passed", "np"), 0.0),
}


def parse_scores(batch: RawBatch, name: str, source: SessionsSource, percent_of: float) -> Floats:
    """Return column `name` as floats, NaN where missing. "50%" is half of `percent_of`."""
    batch = _clear_cells(batch, name, _find_missing_values(batch, name, source.missing_values))
    cells = _list_cells(batch, name)
    word_values: Mapping[str, float] = {
        _normalize_cell(word): value for word, value in source.outcome_values.items()
    }
    # Among numbers or letter grades, the value of "fail" is unknown.
    if not word_values and set(cells) - MISSING_MARKERS <= PASS_FAIL_VALUES.keys():
        word_values = PASS_FAIL_VALUES
    is_word = np.isin(cells, [*MISSING_MARKERS, *word_values])
    scores, is_invalid = try_parse_numbers(_clear_cells(batch, name, is_word), name, percent_of)
    message = (
        "is not a number. Correct it, or under sessions: give it a value, as in outcome_values: "
        "{A: 4, B: 3}, or list it under missing_values."
    )
    batch.raise_for_invalid_rows(is_invalid, name, message)
    return np.where(is_word, [word_values.get(cell, np.nan) for cell in cells], scores)


def parse_covariate(batch: RawBatch, name: str, source: SessionsSource) -> pa.Array:
    """Return column `name` as float64 or as strings, null where missing."""
    batch = _clear_cells(batch, name, _find_missing_values(batch, name, source.missing_values))
    # Class 3 does not lie between classes 2 and 4.
    if is_group_name(name):
        return batch.get_labels(name).combine_chunks()
    is_marker = np.isin(_list_cells(batch, name), list(MISSING_MARKERS))
    values = parse_numbers_or_labels(_clear_cells(batch, name, is_marker), name)
    # Among categories, a marker such as "EX" may be one more category.
    return values if pa.types.is_floating(values.type) else batch.get_labels(name).combine_chunks()


def parse_numbers_or_labels(batch: RawBatch, name: str) -> pa.Array:
    """Return column `name` as float64 if every value is a number, and otherwise as strings."""
    values, is_invalid = try_parse_numbers(batch, name, percent_of=100)
    if not is_invalid.any():
        return pa.array(values, from_pandas=True)
    numbers = values[~np.isnan(values)]
    # Many distinct numbers with a few words are a numeric column with errors, so this raises.
    if len(np.unique(numbers)) > 10 and is_invalid.sum() < len(numbers):
        parse_numbers(batch, name, percent_of=100)
    return batch.get_labels(name).combine_chunks()


def _find_missing_values(batch: RawBatch, name: str, values: Collection[float | str]) -> Mask:
    """Return the mask of cells that equal one of `values`, as text or as a number."""
    words = [_normalize_cell(str(value)) for value in values]
    numbers = []
    for word in words:
        with suppress(ValueError):
            numbers.append(float(word))
    is_missing = np.isin(_list_cells(batch, name), words)
    return (
        is_missing | np.isin(try_parse_numbers(batch, name)[0], numbers) if numbers else is_missing
    )


def _list_cells(batch: RawBatch, name: str) -> list[str]:
    return list(map(_normalize_cell, batch.get_text(name).to_pylist()))


def _normalize_cell(text: str | None) -> str:
    return normalize_label(text).casefold().translate(str.maketrans("\u2212\u2013\u2014", "---"))


def _clear_cells(batch: RawBatch, name: str, mask: Mask) -> RawBatch:
    if name not in batch:
        return batch
    return replace(batch, columns={name: pc.if_else(mask, None, batch.columns[name])})
