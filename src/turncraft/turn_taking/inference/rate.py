"""The effect on the outcome of the randomly drawn rate of unprompted moves."""

from typing import NamedTuple

import numpy as np

from turncraft.turn_taking.inference.regression import AdjustedResponse
from turncraft.turn_taking.inference.scores import (
    IntervalEstimate,
    UntestableError,
    compute_interval,
    estimate_slope,
)
from turncraft.turn_taking.inference.state_space import BoolArray, FloatArray

_MIN_LEVEL_STUDENTS = 3


class DoseLevel(NamedTuple):
    """The adjusted mean outcome at one drawn rate, in SDs from the mean of all."""

    moves_per_minute: float
    students: int
    mean: IntervalEstimate | None


class RateScores(NamedTuple):
    """The linear effect of the rate. `slope` is in SDs of the outcome for each move a minute.

    `contributions` has shape (student, 1). `fitted_means` are smoothed means at the `levels`.
    """

    contributions: FloatArray
    inflation: FloatArray
    slope: IntervalEstimate
    levels: list[DoseLevel]
    fitted_means: FloatArray
    response: AdjustedResponse


def compute_rate_scores(rates: FloatArray, response: AdjustedResponse) -> RateScores:
    """Return the scores of `rates`, in moves per minute, which are those of the selected sessions.

    The comparison is by the rate that was drawn, whatever the guards allowed.
    """
    dose = response.adjust_regressors(rates[:, None])
    if np.abs(dose).max() < 1e-9:
        raise UntestableError("the drawn rate does not vary between comparable sessions")
    contributions, inflation = response.sum_scores(dose), response.compute_inflation(dose)
    slope = estimate_slope(contributions[:, 0], response.by_student @ dose[:, 0] ** 2, inflation)
    levels = [_describe_level(rate, rates == rate, response) for rate in np.unique(rates)]
    fitted_means = _fit_curve(rates, dose, slope.estimate, response)
    return RateScores(contributions, inflation, slope, levels, fitted_means, response)


def _describe_level(rate: float, mask: BoolArray, response: AdjustedResponse) -> DoseLevel:
    counts = response.by_student @ mask.astype(float)
    sums, student_count = (
        response.sum_scores(mask[:, None].astype(float))[counts > 0, 0],
        int((counts > 0).sum()),
    )
    mean = (
        estimate_slope(sums, counts[counts > 0], 1.0)
        if student_count >= _MIN_LEVEL_STUDENTS
        else None
    )
    return DoseLevel(float(rate), student_count, mean)


def _fit_curve(
    rates: FloatArray, dose: FloatArray, slope: float, response: AdjustedResponse
) -> FloatArray:
    """Return, at each drawn rate, a parabola whose curvature is shrunk towards zero."""
    squares = response.adjust_regressors(rates[:, None] ** 2)
    projection = float((dose * squares).sum() / (dose**2).sum())
    squares, curvature = squares - projection * dose, 0.0
    if (information := float((squares**2).sum())) > 1e-9:
        estimate, _, high = compute_interval(response.sum_scores(squares)[:, 0] / information, 1.0)
        # The positive-part James–Stein factor, with the interval's margin as its threshold.
        curvature = estimate * max(1 - ((high - estimate) / (estimate or 1)) ** 2, 0)
    levels = np.unique(rates)
    return np.asarray(slope * levels + curvature * levels * (levels - projection))
