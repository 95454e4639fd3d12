"""The selected rows of a trial as standardised regression terms, in chunks of whole students."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from turncraft.errors import InputError
from turncraft.tabular.raw_batch import Floats, Integers, Mask
from turncraft.turn_taking.excursion.table import TrialTable

# Bounds the memory of every pass, and keeps its arrays in the processor's cache.
CHUNK_ROW_COUNT = 12_000
MAX_CACHED_CELL_COUNT = 10_000_000
INTERCEPT = "intercept"


@dataclass(frozen=True)
class Term:
    """A numeric covariate, or the indicator that a categorical one has the index `category`."""

    name: str
    column: str
    category: int | None
    mean: float
    deviation: float

    def encode_values(self, values: Floats) -> Floats:
        """Return the term's unstandardised values, given those of its column."""
        return values if self.category is None else (values == self.category).astype(float)


@dataclass(frozen=True)
class Chunk:
    """The rows of some students, each of which begins at an index in `starts`.

    `terms` has the shape (1 + term_count, row_count): ones, then the standardised terms.
    """

    starts: Integers
    actions: Mask
    is_available: Mask
    probabilities: Floats
    outcomes: Floats
    terms: Floats

    def sum_by_student(self, values: Floats) -> Floats:
        """Return the sums of `values` along its last axis, one for each student."""
        return np.add.reduceat(values, self.starts, axis=-1)


class Design:
    """The rows of `table` where `mask` is true, with the terms of `moderators` and `controls`.

    Attributes:
        moderator_indices: The rows of `Chunk.terms` for the effect, beginning with the intercept.
        control_indices: The rows of `Chunk.terms` for the outcome model, likewise.
        reference_categories: The label that each categorical covariate's terms are compared with.
    """

    def __init__(
        self, table: TrialTable, mask: Mask, moderators: Sequence[str], controls: Sequence[str]
    ) -> None:
        self.table, self.mask = table, mask
        rows = np.flatnonzero(mask)
        students = table.students.take(rows)
        if (students[1:] < students[:-1]).any():
            order = np.argsort(students, kind="stable")
            rows, students = rows[order], students[order]
        self._rows = rows
        self._starts = np.flatnonzero(np.r_[True, students[1:] != students[:-1], True])
        self.row_count, self.student_count = len(rows), len(self._starts) - 1
        self.reference_categories: dict[str, str] = {}
        self.terms = [term for name in table.covariates for term in self._build_terms(name)]
        self.moderator_indices = self._find_indices(moderators)
        self.control_indices = self._find_indices(controls)
        # A chunk has a value for each row and term, and a result one for each student and pair.
        width = 3 + len(self.terms)
        is_small = width * (self.row_count + width * self.student_count) <= MAX_CACHED_CELL_COUNT
        self._cached_chunks = list(self._build_chunks()) if is_small else []

    def get_term_names(self, indices: Sequence[int]) -> list[str]:
        """Return the names of these rows of `Chunk.terms`."""
        return [self.terms[index - 1].name if index else INTERCEPT for index in indices]

    def iter_chunks(self) -> Iterator[Chunk]:
        """Return all rows in chunks of about `CHUNK_ROW_COUNT`. Callers must not modify them."""
        return iter(self._cached_chunks or self._build_chunks())

    def map_chunks(self, function: Callable[[Chunk], Floats]) -> Callable[[], Iterator[Floats]]:
        """Return a function that iterates over the results, which are cached if the chunks are."""
        cached_results = list(map(function, self._cached_chunks))
        return lambda: iter(cached_results or map(function, self._build_chunks()))

    def _build_chunks(self) -> Iterator[Chunk]:
        table = self.table
        limits = np.r_[0 : self.row_count : CHUNK_ROW_COUNT, self.row_count]
        for first, last in pairwise(np.unique(np.searchsorted(self._starts, limits))):
            rows = self._rows[self._starts[first] : self._starts[last]]
            terms = np.empty((1 + len(self.terms), len(rows)))
            terms[0] = 1
            for term, values in zip(self.terms, terms[1:], strict=True):
                np.subtract(
                    term.encode_values(table.covariates[term.column].take(rows)), term.mean, values
                )
                values *= 1 / term.deviation
            yield Chunk(
                self._starts[first:last] - self._starts[first],
                table.actions.take(rows),
                table.is_available.take(rows),
                table.probabilities.take(rows),
                table.outcomes.take(rows),
                terms,
            )

    def _find_indices(self, columns: Sequence[str]) -> list[int]:
        return [0, *(index for index, term in enumerate(self.terms, 1) if term.column in columns)]

    def _build_terms(self, column: str) -> Iterator[Term]:
        values = self.table.covariates[column].take(self._rows)
        if values.min() == values.max():
            raise InputError(
                f'"{column}" has the same value in all {len(values):,} analysed rows. Remove it '
                "from moderators and controls."
            )
        if (indices := self.table.categories.get(column)) is None:
            values -= (mean := float(values.mean()))
            yield Term(column, column, None, mean, float(values @ values / len(values)) ** 0.5)
            return
        shares = np.bincount(values.astype(int), minlength=len(indices)) / len(values)
        reference, *labels = sorted(label for label, index in indices.items() if shares[index])
        self.reference_categories[column] = reference
        for label in labels:
            share = float(shares[indices[label]])
            deviation = (share * (1 - share)) ** 0.5
            yield Term(f"{column}={label}", column, indices[label], share, deviation)
