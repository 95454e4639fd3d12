"""The logged tutor's probability of a move: log-odds of a state effect plus a session intercept.

The intercept absorbs how much the tutor talked to a student, which reflects the student more than
the timing. `tutor_moves` is no predictor, because it counts the actions that are being predicted
and would cancel that intercept.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from turncraft.caching.kernels import compile_kernel
from turncraft.turn_taking.inference.state_space import FloatArray, IntArray
from turncraft.turn_taking.inference.tick_statistics import MOVES, TICKS, TickStatistics

# A weak ridge penalty keeps the coefficient of a state or session without any move finite.
_RIDGE = 0.01
_MAX_ITERATIONS = 100
# The fit has converged when every gradient is below this many standard errors.
_TOLERANCE = 0.01


class Propensity(NamedTuple):
    """The probability of a move, and the index of the state effect, by row of the statistics."""

    probabilities: FloatArray
    strata: IntArray


def fit_propensity(stats: TickStatistics) -> Propensity:
    """Return the fitted logistic model. A stratum is a state and a value of `is_restricted`."""
    groups = stats.space.group_states(stats.space.predictor_names)
    strata = 2 * groups[stats.states] + stats.is_restricted
    probabilities = _fit_logistic(stats.bounds, strata, stats.sums[TICKS], stats.sums[MOVES])
    return Propensity(probabilities, strata)


@compile_kernel
def _fit_logistic(
    bounds: IntArray, strata: IntArray, ticks: NDArray[np.float32], moves: NDArray[np.float32]
) -> FloatArray:
    """Alternate Newton steps on the sessions and on the strata, which are nearly orthogonal."""
    base_log_odds = np.log((moves.sum() + 0.5) / (ticks.sum() - moves.sum() + 0.5))
    effects, intercepts = np.zeros(strata.max() + 1), np.zeros(len(bounds) - 1)
    probabilities = np.empty(len(strata))
    for _ in range(_MAX_ITERATIONS):
        odds = np.exp(base_log_odds + effects)
        gradient, curvature = -_RIDGE * effects, np.full(len(effects), _RIDGE)
        max_score = 0.0
        for session in range(len(intercepts)):
            odds_ratio = np.exp(intercepts[session])
            session_gradient, session_curvature = -_RIDGE * intercepts[session], _RIDGE
            for row in range(bounds[session], bounds[session + 1]):
                probability = 1 - 1 / (1 + odds[strata[row]] * odds_ratio)
                session_gradient += moves[row] - ticks[row] * probability
                session_curvature += ticks[row] * probability * (1 - probability)
            max_score = max(max_score, abs(session_gradient) / np.sqrt(session_curvature))
            intercepts[session] += min(max(session_gradient / session_curvature, -1.0), 1.0)
            odds_ratio = np.exp(intercepts[session])
            for row in range(bounds[session], bounds[session + 1]):
                probability = probabilities[row] = 1 - 1 / (1 + odds[strata[row]] * odds_ratio)
                gradient[strata[row]] += moves[row] - ticks[row] * probability
                curvature[strata[row]] += ticks[row] * probability * (1 - probability)
        if max(max_score, (np.abs(gradient) / np.sqrt(curvature)).max()) < _TOLERANCE:
            break
        effects += np.clip(gradient / curvature, -1.0, 1.0)
    return probabilities
