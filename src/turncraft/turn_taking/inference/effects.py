"""A move's effect by state: shrunk for the policy, and unshrunk with intervals for the report."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from turncraft.turn_taking.inference.scores import EffectScores, invert_information
from turncraft.turn_taking.inference.state_space import BoolArray, FloatArray
from turncraft.turn_taking.inference.tick_statistics import TICKS, TickStatistics

# The prior variances of a contrast, in units of the smallest sampling variance of any contrast.
_PRIOR_VARIANCES = 4.0 ** np.arange(8)
_MIN_INTERVAL_SESSIONS = 3


class ShrinkageEstimate(NamedTuple):
    """The posterior mean effect in each state, and the features with the most posterior weight."""

    effects: FloatArray
    features: tuple[str, ...]


def shrink_effects(
    scores: EffectScores, student_mask: BoolArray | slice = slice(None)
) -> ShrinkageEstimate:
    """Return the ridge estimates from the selected students, averaged by marginal likelihood.

    The average is over the candidate models and the prior variances.
    """
    contributions = scores.contributions[student_mask]
    total = contributions.sum(axis=0) / scores.dispersion
    information = scores.information * len(contributions) / len(scores.contributions)
    precision = information / scores.dispersion
    priors = _PRIOR_VARIANCES[:, None] / np.diag(precision).max()

    estimates = np.zeros((len(scores.models), len(priors), len(total)))
    log_marginals = np.zeros(estimates.shape[:2])
    for index, (_, columns) in enumerate(scores.models):
        eigenvalues, axes = np.linalg.eigh(precision[np.ix_(columns, columns)])
        rotated, eigenvalues = total[columns] @ axes, np.maximum(eigenvalues, 0)
        means = rotated / (eigenvalues + 1 / priors)
        estimates[index][:, columns] = means @ axes.T
        log_marginals[index] = (means * rotated - np.log1p(priors * eigenvalues)).sum(axis=1) / 2
    weights = softmax(log_marginals)

    subset_weights: dict[tuple[str, ...], float] = defaultdict(float)
    for model, weight in zip(scores.models, weights.sum(axis=1), strict=True):
        subset_weights[model.features] += weight
    effects = scores.contrasts @ np.einsum("mp,mpc->c", weights, estimates)
    return ShrinkageEstimate(effects, max(subset_weights, key=subset_weights.__getitem__))


def iter_effect_rows(
    scores: EffectScores, stats: TickStatistics, selected: tuple[str, ...]
) -> Iterator[dict[str, Any]]:
    """Yield a row of `EFFECTS`, without `objective`, for each bin of each student feature.

    If the `selected` features are a pair, each combination of their bins also gets a row.
    """
    space = stats.space
    ticks = stats.sum_by_state(stats.sums[TICKS] * scores.session_mask[stats.row_sessions])
    for names, term_columns in space.columns.items():
        if len(names) == 2 and names != selected:
            continue
        # The other features are adjusted for, and held at their mean.
        fitted_columns = term_columns[term_columns < len(scores.information)]
        columns = np.union1d(np.arange(space.main_column_count), fitted_columns)
        inverse = invert_information(scores.information[np.ix_(columns, columns)])
        main_columns = [space.columns[(name,)] for name in names]
        is_varied = np.isin(columns, np.concatenate([term_columns, *main_columns]))
        groups = space.group_states(names)
        support = stats.count_support(groups, scores.session_mask)
        labels = (feature.labels for feature in space.student_features if feature.name in names)
        for group, label in enumerate(product(*labels)):
            state, tick_count = (groups == group).argmax(), ticks[groups == group].sum()
            row: dict[str, Any] = {"features": ", ".join(names), "state": ", ".join(label)}
            row |= {"sessions": int(support[state]), "ticks": int(tick_count)}
            if support[state] >= _MIN_INTERVAL_SESSIONS and tick_count < ticks.sum():
                contrast = scores.contrasts[state, columns] * is_varied
                influence = scores.contributions[:, columns] @ (inverse @ contrast)
                row["effect"], row["ci_low"], row["ci_high"] = scores.compute_interval(influence)
            yield row | {"found": names == selected}
