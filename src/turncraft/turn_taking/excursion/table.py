"""Reads a table of randomised decisions into one array for each column."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.errors import InputError
from turncraft.tabular.files import list_table_files
from turncraft.tabular.header import ColumnSpec, normalize_name
from turncraft.tabular.numbers import parse_numbers, try_parse_numbers
from turncraft.tabular.raw_batch import (
    Floats,
    Integers,
    Mask,
    RawBatch,
    convert_to_mask,
    encode_dictionary,
)
from turncraft.tabular.reader import read_batches
from turncraft.turn_taking.ingest import exclusions
from turncraft.turn_taking.ingest.settings import CorpusSettings

DESIGN_COLUMNS = ("student", "action", "probability", "available")
MAX_CATEGORY_COUNT = 50
MAX_LISTED_ROW_COUNT = 5


@dataclass(frozen=True)
class TrialTable:
    """The rows of a trial, in the order of its files. A missing number is NaN.

    Attributes:
        students: Each row's student, as an index from 0.
        covariates: The moderators and controls. A categorical one holds category indices.
        categories: The index of each label, for the categorical covariates.
        is_excluded: Whether the config's `exclude` matches the row's student.
        row_numbers: Each row's number in its file.
        source_starts: The index of the first row of each file, by file name.
    """

    students: NDArray[np.int32]
    actions: Mask
    is_available: Mask
    probabilities: Floats
    outcomes: Floats
    covariates: dict[str, Floats]
    categories: dict[str, dict[str, int]]
    is_excluded: Mask
    row_numbers: Integers
    source_starts: dict[str, int]

    def format_rows(self, mask: Mask) -> str:
        """Return the file and the first row numbers where `mask` is true, with the total count."""
        indices = np.flatnonzero(mask)
        starts = [*self.source_starts.values(), len(mask)]
        source = int(np.searchsorted(starts, indices[0], "right")) - 1
        listed = indices[:MAX_LISTED_ROW_COUNT]
        numbers = self.row_numbers[listed[listed < starts[source + 1]]]
        rest = f" and {len(indices) - len(numbers):,} more" * (len(indices) > len(numbers))
        noun = "rows" if len(indices) > 1 else "row"
        return f"{list(self.source_starts)[source]}, {noun} {', '.join(map(str, numbers))}{rest}"

    def raise_for_invalid_rows(self, mask: Mask, message: str) -> None:
        """Raise `InputError` with the rows where `mask` is true, if there are any."""
        if mask.any():
            raise InputError(f"{self.format_rows(mask)}: {message}")


def read_trial_table(corpus: CorpusSettings, frame: Any = None) -> TrialTable:
    """Read the files of `corpus.path`, or `frame` if it is given, one batch at a time."""
    names = list(dict.fromkeys([*corpus.moderators, *corpus.controls]))
    _validate_roles(corpus, names)
    parts: dict[str, list[NDArray[Any]]] = defaultdict(list)
    covariate_parts: dict[str, list[Floats]] = defaultdict(list)
    parser, labels = _CovariateParser(), []
    source_starts: dict[str, int] = {}
    row_count = label_count = 0
    for batch in _read_batches(corpus, frame, names):
        source_starts.setdefault(batch.source.name, row_count)
        batch_labels, codes = _encode_students(batch)
        is_available = _parse_availability(batch)
        labels += batch_labels.cast(pa.large_string()).chunks
        parts["students"].append(codes + label_count)
        parts["is_available"].append(is_available)
        parts["actions"].append(_parse_indicator(batch, "action", is_available))
        parts["probabilities"].append(parse_numbers(batch, "probability", percent_of=1))
        parts["outcomes"].append(parse_numbers(batch, corpus.outcome))
        parts["row_numbers"].append(batch.row_numbers)
        for name in names:
            covariate_parts[name].append(parser.parse_column(batch, name))
        row_count += len(batch)
        label_count += len(batch_labels)
    if not row_count:
        raise InputError(f"{corpus.path} has no rows. A trial needs one row for each decision.")
    ids, codes = encode_dictionary(pa.chunked_array(labels))
    students = codes.take(_concatenate_parts(parts.pop("students")))
    return TrialTable(
        students=students,
        covariates={name: _concatenate_parts(covariate_parts.pop(name)) for name in names},
        categories=parser.categories,
        is_excluded=_match_students(ids, students, corpus.exclude),
        source_starts=source_starts,
        **{name: _concatenate_parts(parts.pop(name)) for name in list(parts)},
    )


def _validate_roles(corpus: CorpusSettings, covariates: Iterable[str]) -> None:
    def resolve_name(name: str) -> list[str]:
        return list(map(normalize_name, corpus.columns.get(name, [name])))

    roles = {"student": "student", "action": "action", "outcome": corpus.outcome}
    for name in covariates:
        for role, column in roles.items():
            if resolve_name(name) == resolve_name(column):
                raise InputError(
                    f'"{name}" is the {role} column. Remove it from moderators and controls, which '
                    "describe the state before a decision."
                )
    if resolve_name(corpus.outcome) in map(resolve_name, DESIGN_COLUMNS):
        raise InputError(
            f'outcome="{corpus.outcome}" is a column of the design ({", ".join(DESIGN_COLUMNS)}). '
            "Name the column that is measured after the decision."
        )


def _read_batches(corpus: CorpusSettings, frame: Any, covariates: list[str]) -> Iterator[RawBatch]:
    [source] = corpus.build_parser_config(TurnTakingConfig()).sources
    names = list(dict.fromkeys([*DESIGN_COLUMNS, corpus.outcome, *covariates]))
    required = [[name] for name in names if name != "available" or name in covariates]
    columns = ColumnSpec(names, required, source.columns)
    first_batch = None
    for path in list_table_files(source.path) if frame is None else [source.path]:
        for batch in read_batches(path if frame is None else frame, path, source, columns):
            first_batch = first_batch or batch
            if ("available" in batch) != ("available" in first_batch):
                raise InputError(
                    f'Only one of {first_batch.source.name} and {path} has the column "available". '
                    "Add it to every file."
                )
            yield batch


def _encode_students(batch: RawBatch) -> tuple[pa.ChunkedArray, NDArray[np.int32]]:
    """Return normalised ids and each row's index in them. Only distinct values become text."""
    values, codes = encode_dictionary(batch.columns["student"])
    if pa.types.is_integer(values.type):
        labels = pa.chunked_array([values.cast(pa.string())])
    else:
        first_indices = np.full(len(values), len(batch))
        np.minimum.at(first_indices, codes, np.arange(len(batch)))
        labels = batch.select_columns("student").take_rows(first_indices).get_identifiers("student")
    message = "is empty. Every decision needs a student."
    if labels.null_count:
        batch.raise_for_invalid_rows(labels.is_null().to_numpy()[codes], "student", message)
    return labels, codes


def _parse_availability(batch: RawBatch) -> Mask:
    all_rows = np.ones(len(batch), bool)
    return _parse_indicator(batch, "available", all_rows) if "available" in batch else all_rows


def _parse_indicator(batch: RawBatch, name: str, is_required: Mask) -> Mask:
    column = batch.columns[name]
    if pa.types.is_boolean(column.type) and not column.null_count:
        return convert_to_mask(column)
    values, is_invalid = try_parse_numbers(batch, name)
    is_true: Mask = values == 1
    is_invalid = is_invalid | ~(is_true | (values == 0) | (np.isnan(values) & ~is_required))
    batch.raise_for_invalid_rows(is_invalid, name, "is not 0, 1, true or false. Recode the column.")
    return is_true


class _CovariateParser:
    """Infers each column's type from the first batch in which it has a value."""

    def __init__(self) -> None:
        self.categories: dict[str, dict[str, int]] = {}
        self._numeric_names: set[str] = set()

    def parse_column(self, batch: RawBatch, name: str) -> Floats:
        if name not in self.categories:
            values, is_invalid = try_parse_numbers(batch, name, percent_of=100)
            number_count = np.count_nonzero(~np.isnan(values))
            if name in self._numeric_names or number_count >= np.count_nonzero(is_invalid):
                message = "is not a number, unlike most of its column. Correct it, or empty it."
                batch.raise_for_invalid_rows(is_invalid, name, message)
                if number_count:
                    self._numeric_names.add(name)
                return values
        indices = self.categories.setdefault(name, {})
        labels, codes = batch.encode_labels(name)
        lookup = [indices.setdefault(label, len(indices)) if label else np.nan for label in labels]
        if len(indices) > MAX_CATEGORY_COUNT:
            raise InputError(
                f'{batch.source.name}: the text column "{name}" has more than {MAX_CATEGORY_COUNT} '
                "categories. Group them, or convert the column to numbers."
            )
        return np.array(lookup, float)[codes]


def _concatenate_parts(parts: list[NDArray[Any]]) -> NDArray[Any]:
    """A data frame is one batch, whose columns are not copied."""
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _match_students(ids: pa.Array, students: NDArray[np.int32], patterns: list[str]) -> Mask:
    if not patterns:
        return np.zeros(len(students), bool)
    names = ids.to_numpy(zero_copy_only=False)
    is_match = np.array([exclusions.matches_any_pattern(name, patterns) for name in names])
    for pattern in patterns:
        if not any(exclusions.matches_any_pattern(name, [pattern]) for name in names[is_match]):
            raise InputError(f'exclude: "{pattern}" matches no student. Correct or remove it.')
    return is_match.take(students)
