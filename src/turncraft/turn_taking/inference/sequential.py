"""Control of false findings over all the re-runs on a growing trial.

A result must equal that of a run from nothing, so the rule cannot remember earlier looks. It uses
boundaries that hold under continuous monitoring instead.

- Without a plan, the evidence is a normal-mixture e-value. By Ville's inequality it ever reaches
  1 / α with probability at most α.
- With a planned size N, the χ² at n students is scaled by min(n / N, N / n). By Lévy's inequality,
  and its time inversion after N, a level is ever crossed with at most about three times its
  probability at N. A small part of α goes to the e-value, so that evidence can grow after N.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from turncraft.turn_taking.inference.sign_flips import to_normal_score
from turncraft.turn_taking.inference.state_space import FloatArray

# The fractions of the trial's α for the test of the objective, and for each of the other two.
PRIMARY_SHARE, SECONDARY_SHARE = 0.8, 0.1
_PLAN_SHARE = 0.95
_CROSSING_FACTOR = 3
# The prior variances of an effect, in units of one observation's sampling variance.
_PRIOR_VARIANCES = np.array([1 / 8, 1 / 64, 1 / 512])
# With more observations for each student than this, the students do not measure the information.
_MAX_OBSERVATIONS_PER_STUDENT = 1.25


class SequentialRule(NamedTuple):
    """A test's `share` of α, and the planned number of students if the plan applies."""

    share: float
    planned_count: int | None

    def restrict_to_design(self, student_count: int, observation_count: int) -> SequentialRule:
        """Return the rule without its plan if students contribute repeated observations."""
        is_repeated = observation_count > _MAX_OBSERVATIONS_PER_STUDENT * student_count
        return self._replace(planned_count=None) if is_repeated else self

    def adjust_p_value(
        self, chi_squares: FloatArray, ranks: FloatArray, null_statistics: FloatArray, count: float
    ) -> FloatArray:
        """Return the p-value that holds over all looks and tests, at `count` observations.

        The last axis of `chi_squares`, and `ranks`, are by model. `null_statistics` are draws of
        the maximum normal score under the null hypothesis.
        """
        variances = count * _PRIOR_VARIANCES
        terms = chi_squares[..., None] * variances / (1 + variances) - ranks[:, None] * np.log1p(
            variances
        )
        p_value = np.exp(-logsumexp(terms / 2, axis=(-2, -1))) * len(ranks) * len(variances)
        if self.planned_count:
            fraction = min(count / self.planned_count, self.planned_count / count)
            score = to_normal_score(fraction * chi_squares, ranks).max(axis=-1)
            planned_p_value = compute_tail_probability(null_statistics, score)
            p_value = np.minimum(
                _CROSSING_FACTOR * planned_p_value / _PLAN_SHARE, p_value / (1 - _PLAN_SHARE)
            )
        return np.asarray(np.minimum(p_value / self.share, 1))


def compute_tail_probability(null_statistics: FloatArray, score: FloatArray) -> FloatArray:
    """Return the Monte Carlo p-value of each `score` against `null_statistics`."""
    smaller_count = np.searchsorted(np.sort(null_statistics), score)
    return np.asarray(1 - smaller_count / (len(null_statistics) + 1))
