"""Intervals and tests for the coefficients of a fit, in the units of the user's columns."""

from typing import Any

import numpy as np
import pyarrow as pa
from scipy.special import fdtrc, stdtr, stdtrit

from turncraft.tabular.raw_batch import Floats
from turncraft.turn_taking.excursion.design import Design
from turncraft.turn_taking.excursion.estimators import Fit

SIGNIFICANCE_LEVEL = 0.05


def compute_contrast(fit: Fit, weights: Floats) -> dict[str, Any]:
    """Return the estimate of `weights`ᵀβ with its standard error, 95% t interval and p-value."""
    estimate = float(weights @ fit.coefficients)
    standard_error = float(np.sqrt(weights @ fit.covariance @ weights))
    margin = standard_error * float(stdtrit(fit.degrees_of_freedom, 1 - SIGNIFICANCE_LEVEL / 2))
    statistic = abs(estimate) / max(standard_error, np.finfo(float).eps * abs(estimate), 1e-300)
    return {
        "estimate": estimate,
        "standard_error": standard_error,
        "ci_low": estimate - margin,
        "ci_high": estimate + margin,
        "p_value": float(2 * stdtr(fit.degrees_of_freedom, -statistic)),
        "degrees_of_freedom": fit.degrees_of_freedom,
    }


def compute_average_effect(fit: Fit) -> dict[str, Any]:
    """Return `compute_contrast` for the effect at the mean of the moderators."""
    return compute_contrast(fit, np.eye(len(fit.coefficients))[0])


def compute_moderation_p_value(fit: Fit) -> float | None:
    """Return Hotelling's test that all moderators' coefficients are 0; None without moderators."""
    slopes, degrees = fit.coefficients[1:], fit.degrees_of_freedom
    if not (count := len(slopes)):
        return None
    wald = slopes @ np.linalg.pinv(fit.covariance[1:, 1:], hermitian=True) @ slopes
    return float(fdtrc(count, degrees, wald * degrees / (count * (degrees + count - 1))))


def build_effects_table(design: Design, fit: Fit) -> pa.Table:
    """Return a row for the intercept and for each term of the moderators, unstandardised."""
    contrasts = np.eye(len(design.moderator_indices))
    for position, index in enumerate(design.moderator_indices[1:], 1):
        term = design.terms[index - 1]
        contrasts[position, position] = 1 / term.deviation
        contrasts[0, position] = -term.mean / term.deviation
    names = design.get_term_names(design.moderator_indices)
    rows = zip(names, contrasts, strict=True)
    return pa.Table.from_pylist([{"term": name} | compute_contrast(fit, row) for name, row in rows])
