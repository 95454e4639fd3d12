"""The linear estimating equation that the outcome and progress analyses share.

With each student's contribution g and the information matrix H, the effects β solve H·β = Σ g.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import stdtrit

from turncraft.turn_taking.inference.state_space import (
    BoolArray,
    CandidateModel,
    FloatArray,
    IntArray,
)

MIN_STUDENTS = 20


class UntestableError(Exception):
    """The logs cannot support a test. The message is the `reason` clause of the verdict."""


class IntervalEstimate(NamedTuple):
    """A point estimate and its 95% confidence interval."""

    estimate: float
    ci_low: float
    ci_high: float


@dataclass(frozen=True)
class EffectScores:
    """The terms of the estimating equation.

    Attributes:
        contributions: g, shape (student, contrast).
        information: H, shape (contrast, contrast).
        inflation: Each student's HC2 factor, which undoes the shrinkage of adjusted residuals.
        contrasts: Shape (state, contrast), centred so that the average logged move has no effect.
        models: The candidate models.
        session_mask: The sessions that were used.
        randomised: Whether only the live tutor's random draws identify the effects.
        test_contributions: What the sign-flip test uses: g, or the scores of the random draws.
        observation_count: The number of separate observations, by session or by student.
        average_effect: The effect of one move, averaged over the states, if it is estimated.
        residual_variance: The fraction of a session's outcome variance that the covariates leave.
    """

    contributions: FloatArray
    information: FloatArray
    inflation: FloatArray
    contrasts: FloatArray
    models: list[CandidateModel]
    session_mask: BoolArray
    randomised: bool
    test_contributions: FloatArray
    observation_count: int
    average_effect: IntervalEstimate | None = None
    residual_variance: float = 1

    @cached_property
    def dispersion(self) -> float:
        """The residual variance: the variance of Σ g per unit of information."""
        variance = (self.contributions**2).sum(axis=1) @ self.inflation**2
        return float(variance / np.trace(self.information))

    def compute_interval(
        self, influence: FloatArray, relative_error: float = 0
    ) -> IntervalEstimate:
        """Return `compute_interval` of `influence` with this corpus's `inflation`."""
        return compute_interval(influence, self.inflation, relative_error)


def compute_interval(
    influence: FloatArray, inflation: FloatArray | float, relative_error: float = 0
) -> IntervalEstimate:
    """Return the sum of `influence`, which has one term a student, with its t interval.

    `relative_error` times the estimate is added in quadrature to the standard error.
    """
    estimate = float(influence.sum())
    sampling_error = np.linalg.norm((influence - influence.mean()) * inflation)
    standard_error = np.hypot(sampling_error, relative_error * estimate)
    margin = float(stdtrit(len(influence) - 1, 0.975) * standard_error)
    return IntervalEstimate(estimate, estimate - margin, estimate + margin)


def estimate_slope(
    scores: FloatArray, information: FloatArray, inflation: FloatArray | float
) -> IntervalEstimate:
    """Return Σ `scores` / Σ `information`, both by student, with its clustered t interval."""
    slope = scores.sum() / information.sum()
    influence = (scores - slope * information) / information.sum() + slope / len(scores)
    return compute_interval(influence, inflation)


def invert_information(information: FloatArray) -> FloatArray:
    """Return the pseudo-inverse, truncated so that a contrast that barely varies stays at zero."""
    return np.asarray(np.linalg.pinv(information, 1e-4, hermitian=True), np.float64)


def build_student_matrix(students: IntArray, condition: str) -> csr_array:
    """Return the matrix that sums sessions by student, given each session's student index.

    Raises `UntestableError` below `MIN_STUDENTS`; `condition` qualifies the students in the error.
    """
    distinct, rows = np.unique(students, return_inverse=True)
    if len(distinct) < MIN_STUDENTS:
        raise UntestableError(
            f"there are too few sessions: the test needs {MIN_STUDENTS} students {condition}, and "
            f"the logs have {len(distinct)}"
        )
    return csr_array((np.ones(len(rows)), (rows, np.arange(len(rows)))))


def center_contrasts(contrasts: FloatArray, weights: FloatArray) -> FloatArray:
    """Return `contrasts` minus their mean over the states, weighted by `weights`."""
    return np.asarray(contrasts - weights @ contrasts / weights.sum())
