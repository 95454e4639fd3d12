"""A session-level response, adjusted for the covariates, that the student-level tests share."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.turn_taking.inference.adjustment import CovariateAdjustment, is_predictive
from turncraft.turn_taking.inference.scores import UntestableError, build_student_matrix
from turncraft.turn_taking.inference.state_space import BoolArray, FloatArray
from turncraft.turn_taking.inference.tick_statistics import TickStatistics


class AdjustedResponse:
    """The `response` of the sessions in `session_mask`, less its fit on the covariates.

    The covariates are tutor, task, pretest, `policy_id`, `settings.covariates` and `strata`.
    If the regressors are `randomised`, the tutor, the task and `strata` confound nothing, so they
    are covariates only if they predict the response.
    Raises `UntestableError` if the sessions cannot support a test.

    Attributes:
        residuals: Shape (session, 1), in SDs of the response.
        by_student: The matrix that sums sessions by student.
        is_shared: Whether all of a student's sessions have one value, such as a course grade.
        is_posttest: Whether the residuals are those of the posttest, rescaled to the outcome.
    """

    def __init__(
        self,
        stats: TickStatistics,
        response: FloatArray,
        session_mask: BoolArray,
        settings: TurnTakingConfig,
        randomised: bool,
        strata: Sequence[pa.ChunkedArray] = (),
    ) -> None:
        self.session_mask, values = session_mask, response[session_mask, None]
        self.by_student = build_student_matrix(stats.students[session_mask], "with an outcome")
        if np.ptp(values) == 0:
            raise UntestableError("every session has the same outcome")
        factors = stats.sessions["tutor"], stats.sessions["task"], *strata
        columns = [stats.sessions[name] for name in ("pretest", *settings.covariates)]
        columns.append(stats.profiles.conversations["policy_id"])
        columns += [
            factor
            for factor in factors
            if not randomised or is_predictive(factor.filter(session_mask), values[:, 0])
        ]
        self.adjustment = CovariateAdjustment([each.filter(session_mask) for each in columns])
        self.is_shared = np.allclose(self._average_by_student(values), values, rtol=1e-9, atol=0)
        self.residuals = self.adjustment.compute_residuals(values / values.std())
        if self.residuals.std() < 1e-6:
            raise UntestableError(
                "the tutor, task, pretest and covariates explain the whole outcome"
            )

        # A normalised gain divides by the points left to gain, which inflates the noise of strong
        # students unless their learning is proportional to those points. The Gaussian likelihood
        # chooses the scale. It sees no random draw, so the choice leaves the test valid.
        pretest, posttest = (
            stats.sessions[name].to_numpy()[session_mask, None] for name in ("pretest", "posttest")
        )
        max_scores = pretest + (posttest - pretest) / np.where(values == 0, np.nan, values)
        max_gain, self.is_posttest = np.fmax.reduce(max_scores, axis=None) - pretest, False
        if (max_gain > 0).all() and np.allclose(values * max_gain, posttest - pretest):
            residuals = self.adjustment.compute_residuals(posttest / values.std())
            if 1e-6 < residuals.std() < self.residuals.std() * np.exp(np.log(max_gain).mean()):
                self.residuals, self.is_posttest = residuals * np.mean(1 / max_gain), True

    @property
    def observation_count(self) -> int:
        """The number of separate values of the response."""
        return int(self.by_student.shape[0 if self.is_shared else 1])

    def adjust_regressors(self, regressors: FloatArray) -> FloatArray:
        """Return the residuals of `regressors`, which have a row for each selected session.

        A shared response depends on all of a student's sessions, so each gets their mean.
        """
        values = self._average_by_student(regressors) if self.is_shared else regressors
        return self.adjustment.compute_residuals(values)

    def sum_scores(self, regressors: FloatArray) -> FloatArray:
        """Return each student's sum of adjusted `regressors` times the residuals."""
        return np.asarray(self.by_student @ (regressors * self.residuals))

    def compute_inflation(self, regressors: FloatArray) -> FloatArray:
        """Return each student's HC2 factor along the adjusted `regressors`."""
        return self.adjustment.compute_inflation(regressors, self.by_student)

    def _average_by_student(self, values: FloatArray) -> FloatArray:
        sums = self.by_student @ values / self.by_student.sum(axis=1)[:, None]
        return np.asarray(self.by_student.T @ sums)
