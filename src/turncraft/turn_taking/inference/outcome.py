"""The scores for whether the outcome depends on when the tutor spoke.

A session's exposure to a state is the sum of action − propensity over its ticks in that state. The
outcome is regressed on the exposures, after both are adjusted for the baseline covariates. If the
live tutor drew styles, the exposures are the moves themselves, the draws are instruments for them,
and the test is on the draws.

The number of moves is not a covariate. It depends both on the student's weakness and on the tutor's
timing habits, so conditioning on it would make those two dependent.
"""

import numpy as np

from turncraft.turn_taking.inference.adjustment import encode_categories
from turncraft.turn_taking.inference.instruments import parse_styles, predict_exposures
from turncraft.turn_taking.inference.propensity import Propensity
from turncraft.turn_taking.inference.regression import AdjustedResponse
from turncraft.turn_taking.inference.scores import EffectScores, UntestableError, center_contrasts
from turncraft.turn_taking.inference.tick_statistics import ALL_MOVES, MOVES, TICKS, TickStatistics


def compute_timing_scores(
    stats: TickStatistics, propensity: Propensity, response: AdjustedResponse, randomised: bool
) -> EffectScores:
    """Return the scores of the timing's effect on `response`, in its SDs.

    With `randomised`, every selected session must be explored, and only main effects are fitted.
    Raises `UntestableError` if the sessions cannot support a test.
    """
    space, mask = stats.space, response.session_mask
    expected_moves = stats.sums[TICKS] * propensity.probabilities
    weights = stats.sum_by_state(expected_moves * (1 - propensity.probabilities))
    contrasts = center_contrasts(space.contrasts, weights)
    if randomised:
        contrasts = contrasts[:, : space.main_column_count]
    moves = stats.sums[ALL_MOVES] if randomised else stats.sums[MOVES] - expected_moves
    exposures = stats.to_session_matrix(moves) @ contrasts
    instruments = exposures = response.adjust_regressors(exposures[mask])
    if randomised:
        profiles = stats.profiles
        styles = parse_styles(profiles.conversations["style"].filter(mask).to_pylist(), space)
        ratios = np.array(
            [
                design.rate / design.baseline_rate if design and design.baseline_rate else 1.0
                for design in profiles.designs
            ]
        )
        policies = encode_categories(profiles.conversations["policy_id"].filter(mask))
        predicted = predict_exposures(
            styles, ratios[mask], policies, stats.sum_by_state(expected_moves), space
        )
        instruments = response.adjust_regressors(predicted)
        exposures = instruments @ np.linalg.lstsq(instruments, exposures)[0]
    if np.abs(exposures).max(initial=0) < 1e-6:
        raise UntestableError("the tutors' timing does not vary between comparable sessions")
    inflation = response.compute_inflation(exposures[:, : space.main_column_count])
    return EffectScores(
        contributions=response.sum_scores(exposures),
        information=exposures.T @ exposures,
        inflation=inflation,
        contrasts=contrasts,
        models=space.list_models(interactions=not randomised),
        session_mask=mask,
        randomised=randomised,
        test_contributions=response.sum_scores(instruments),
        observation_count=response.observation_count,
        residual_variance=float(response.residuals.var() / np.mean(inflation**-2)),
    )
