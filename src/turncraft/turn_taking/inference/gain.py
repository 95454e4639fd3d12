"""The cross-fitted estimate of what a tilted policy gains over the logged tutors."""

from collections.abc import Callable

import numpy as np

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.turn_taking.inference.effects import shrink_effects
from turncraft.turn_taking.inference.policies import shift_policy_log_odds
from turncraft.turn_taking.inference.scores import (
    EffectScores,
    IntervalEstimate,
    invert_information,
)
from turncraft.turn_taking.inference.state_space import FloatArray
from turncraft.turn_taking.runtime.policy import Policy

# The gain extrapolates from small differences in timing to a large one. This relative standard
# error allows for that.
_EXTRAPOLATION_ERROR = 0.15


def cross_fit_gain(
    scores: EffectScores,
    logged: Policy,
    simulate_moves: Callable[[Policy], FloatArray],
    settings: TurnTakingConfig,
) -> IntervalEstimate:
    """Return the gain per session from tilting `logged`, in the units of `scores`.

    Each of `settings.folds` folds of students scores a tilt that was fitted on the other folds.
    `simulate_moves` returns the exposures of a policy, shape (session, state).
    """
    baseline = simulate_moves(logged).mean(axis=0)
    inverse = invert_information(scores.information)
    folds = np.arange(len(scores.contributions)) % settings.folds
    influence = np.zeros(len(folds))
    for fold in np.unique(folds):
        effects = shrink_effects(scores, folds != fold).effects
        policy = shift_policy_log_odds(logged, effects, settings.max_tilt)
        change = (simulate_moves(policy).mean(axis=0) - baseline) @ scores.contrasts
        influence[folds == fold] = scores.contributions[folds == fold] @ (inverse @ change)
    return scores.compute_interval(influence, _EXTRAPOLATION_ERROR)
