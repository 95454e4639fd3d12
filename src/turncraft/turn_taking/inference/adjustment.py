"""Least-squares adjustment of outcomes and regressors for the baseline covariates."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from turncraft.turn_taking.inference.scores import UntestableError
from turncraft.turn_taking.inference.state_space import FloatArray, IntArray

_MAX_DESIGN_COLUMNS = 4000
_MIN_DEGREES_OF_FREEDOM = 10
_BLOCK_SIZE = 2000


class CovariateAdjustment:
    """Least-squares adjustment for numeric and categorical covariates."""

    def __init__(self, covariates: Sequence[pa.ChunkedArray]) -> None:
        self._design = sparse.hstack(list(map(_encode_covariate, covariates)), format="csr")
        if self._design.shape[1] > _MAX_DESIGN_COLUMNS:
            raise UntestableError(
                f"there are over {_MAX_DESIGN_COLUMNS:,} tutors, tasks and values of covariates"
            )
        self._inverse = np.linalg.pinv((self._design.T @ self._design).toarray(), 1e-10, True)

    def compute_residuals(self, values: FloatArray) -> FloatArray:
        """Return `values`, shape (session, column), minus their projection on the covariates."""
        return np.asarray(values - self._design @ (self._inverse @ (self._design.T @ values)))

    def compute_inflation(self, regressors: FloatArray, by_student: sparse.csr_array) -> FloatArray:
        """Return 1 / √(1 − leverage) for each student, along their own adjusted `regressors`."""
        explained = np.zeros(by_student.shape[0])
        for regressor in regressors.T:
            totals = by_student @ (self._design * regressor[:, None]).tocsr()
            for start in range(0, len(explained), _BLOCK_SIZE):
                rows = slice(start, start + _BLOCK_SIZE)
                explained[rows] += (totals[rows] * (totals[rows] @ self._inverse)).sum(axis=1)
        norms = by_student @ (regressors**2).sum(axis=1)
        # The only student of a tutor or task has leverage 1, and regressors of zero.
        leverage = np.where(norms > 1e-9 * norms.max(), explained / np.maximum(norms, 1e-300), 1)
        if (1 - leverage).sum() < _MIN_DEGREES_OF_FREEDOM:
            raise UntestableError("too few students share a tutor and a task to be compared")
        return np.asarray(1 / np.sqrt(np.maximum(1 - leverage, 0.1)))


def encode_categories(column: pa.ChunkedArray) -> IntArray:
    """Return the index of each value's category. A missing value is a category of its own."""
    return np.asarray(pc.dictionary_encode(column.combine_chunks(), "encode").indices, np.int64)


def is_predictive(column: pa.ChunkedArray, values: FloatArray) -> bool:
    """Return whether the categories of `column` explain more of `values` than fitting them costs.

    That is Akaike's criterion: the F statistic of a one-way analysis of variance exceeds 2.
    """
    codes, centred = encode_categories(column), values - values.mean()
    counts = np.bincount(codes)
    between = float((np.bincount(codes, centred) ** 2 / counts).sum())
    within = float(centred @ centred) - between
    return len(counts) > 1 and between * (len(codes) - len(counts)) > 2 * within * (len(counts) - 1)


def _encode_covariate(column: pa.ChunkedArray) -> sparse.csr_array:
    """Return one indicator a category, or the standardised numbers and a missing-value flag."""
    if not (pa.types.is_floating(column.type) or pa.types.is_integer(column.type)):
        codes = encode_categories(column)
        return sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))
    values = column.cast(pa.float64()).to_numpy()
    if (missing := np.isnan(values)).all():
        return sparse.csr_array((len(values), 0))
    standardised = (values - np.nanmean(values)) / (np.nanstd(values) or 1)
    return sparse.csr_array(np.column_stack([np.where(missing, 0, standardised), missing]))
