"""The scores for whether the distance removed in the next ticks depends on when the tutor spoke.

The estimator is weighted and centred least squares: each tick contributes (action − propensity) ×
(progress − its mean in that state). The placebo uses the progress made just before the tick, which
a move cannot have caused.
"""

import numpy as np

from turncraft.turn_taking.inference import tick_statistics as terms
from turncraft.turn_taking.inference.propensity import Propensity
from turncraft.turn_taking.inference.scores import (
    EffectScores,
    UntestableError,
    build_student_matrix,
    center_contrasts,
    estimate_slope,
)
from turncraft.turn_taking.inference.state_space import BoolArray, FloatArray


def compute_progress_scores(
    stats: terms.TickStatistics, propensity: Propensity, session_mask: BoolArray, randomised: bool
) -> tuple[EffectScores, FloatArray]:
    """Return the selected sessions' scores, in units of distance, and the placebo's contributions.

    The placebo has one row a student. Its columns are the contrasts, and then the average move.
    Raises `UntestableError` if the sessions cannot support a test.
    """
    by_student = build_student_matrix(stats.students[session_mask], "with a session")
    sums, row_mask = stats.sums, session_mask[stats.row_sessions]
    if not sums[terms.FUTURE][row_mask].any():
        raise UntestableError("the logs show no change in the distance from a solution")
    ticks, excess = sums[terms.TICKS], sums[terms.EXCESS]
    # `excess` already has a recorded probability subtracted.
    probabilities = np.where(stats.randomised[stats.row_sessions], 0, propensity.probabilities)
    residuals = excess - probabilities * ticks
    variances = (sums[terms.EXCESS_SQUARED] - probabilities * (excess + residuals)) * row_mask

    weights = stats.sum_by_state(variances)
    contrasts = center_contrasts(stats.space.contrasts, weights)
    information = contrasts.T @ (weights[:, None] * contrasts)
    if np.trace(information) < 1e-6:
        raise UntestableError("the tutor's moves never fall in different states")
    stratum_ticks = np.maximum(np.bincount(propensity.strata, ticks), 1)

    def compute_products(progress_term: int, product_term: int) -> FloatArray:
        means = np.bincount(propensity.strata, sums[progress_term]) / stratum_ticks
        products = sums[product_term] - probabilities * sums[progress_term]
        return np.asarray((products - residuals * means[propensity.strata]) * row_mask)

    def project_on_contrasts(products: FloatArray) -> FloatArray:
        # The average effect of a move is removed: it concerns the rate of moves, not their timing.
        timing = stats.to_session_matrix(products - variances * products.sum() / variances.sum())
        return np.asarray(by_student @ (timing @ contrasts)[session_mask])

    def sum_by_student(values: FloatArray) -> FloatArray:
        totals = np.bincount(stats.row_sessions, values, len(session_mask))
        return np.asarray(by_student @ totals[session_mask])

    future = compute_products(terms.FUTURE, terms.EXCESS_FUTURE)
    contributions = project_on_contrasts(future)
    scores = EffectScores(
        contributions=contributions,
        information=information,
        inflation=np.ones(len(contributions)),
        contrasts=contrasts,
        models=stats.space.list_models(interactions=True),
        session_mask=session_mask,
        randomised=randomised,
        test_contributions=contributions,
        observation_count=int(session_mask.sum()),
        average_effect=estimate_slope(sum_by_student(future), sum_by_student(variances), 1.0),
    )
    past = compute_products(terms.PAST, terms.EXCESS_PAST)
    return scores, np.column_stack([project_on_contrasts(past), sum_by_student(past)])
