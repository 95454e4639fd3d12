"""Estimators of causal excursion effects, with sandwich covariances clustered by student.

A is the action, p its probability, p̃ the numerator probability, Y the outcome, f the moderators
and g the controls. The effect is fᵀβ, and gᵀα is a working model that need not be correct.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from turncraft.errors import InputError
from turncraft.tabular.raw_batch import Floats
from turncraft.turn_taking.excursion.design import Chunk, Design

MAX_ITERATION_COUNT = 60
STEP_TOLERANCE = 1e-8
COLLINEARITY_TOLERANCE = 1e-9
# A control that varies within one student only makes that student's leave-one-out matrix singular.
RELATIVE_RIDGE = 1e-12


@dataclass(frozen=True)
class Fit:
    """β for the standardised moderators, so its first element is the effect at their mean."""

    coefficients: Floats
    covariance: Floats
    degrees_of_freedom: int


def fit_wcls(design: Design, numerator: float) -> Fit:
    """Return the weighted least squares of Y on g and (A − p̃) f (Boruvka and others 2018)."""
    degrees_of_freedom = _count_degrees_of_freedom(design, design.control_indices)
    iter_products = design.map_chunks(lambda chunk: _sum_products(design, chunk, numerator))
    gram, moments = _sum_normal_equations(design, iter_products())
    parameters = np.linalg.solve(gram, moments)
    covariance = np.zeros_like(gram)
    for products in iter_products():
        blocks = products[:, :-1]
        influence = _solve_leave_one_out(gram, blocks, products[:, -1] - parameters @ blocks)
        covariance += influence @ influence.T
    return _select_effects(design, parameters, covariance, degrees_of_freedom)


def fit_emee(design: Design, numerator: float) -> Fit:
    """Return the log relative risk fᵀβ of a binary Y (Qian and others 2021).

    It solves Σ W (Y exp(−A fᵀβ) − exp(gᵀα)) (g, (A − p̃) f) = 0 by Newton's method.
    """
    degrees_of_freedom = _count_degrees_of_freedom(design, design.control_indices)
    parameters, jacobian = _solve_emee(design, numerator)
    control_count = len(design.control_indices)
    covariance = np.zeros_like(jacobian)
    for chunk in design.iter_chunks():
        weighted, terms, baseline, untreated = _evaluate_emee(design, chunk, numerator, parameters)
        scores = chunk.sum_by_student(weighted * (untreated - baseline))
        # The leverage uses the derivative of the fitted mean, and so does not depend on Y.
        terms[control_count:] *= chunk.actions
        terms *= baseline
        blocks = np.array([chunk.sum_by_student(row * terms) for row in weighted])
        influence = _solve_leave_one_out(jacobian, blocks, scores)
        covariance += influence @ influence.T
    return _select_effects(design, parameters, covariance, degrees_of_freedom)


def fit_dcee(design: Design, numerator: float) -> Fit:
    """Return the effect fᵀβ of one action on a student's final Y (Qian 2025).

    The first stage regresses Y on g for each action, giving μ₀ and μ₁. The second regresses
    (A − p) (Y − p μ₀ − (1 − p) μ₁) / (p (1 − p)), or 0 where unavailable, on f. It has no weights,
    so `numerator` is unused.
    """
    degrees_of_freedom = _count_degrees_of_freedom(design, [])
    outcome_models = _fit_outcome_models(design)
    moderator_count = len(design.moderator_indices)
    gram, moments = np.zeros((moderator_count, moderator_count)), np.zeros(moderator_count)
    for chunk in design.iter_chunks():
        moderators = chunk.terms[design.moderator_indices]
        gram += moderators @ moderators.T
        moments += moderators @ _compute_contrasts(design, chunk, outcome_models)
    _validate_rank(gram, design.get_term_names(design.moderator_indices))
    coefficients = np.linalg.solve(gram, moments)
    covariance = np.zeros_like(gram)
    for chunk in design.iter_chunks():
        moderators = chunk.terms[design.moderator_indices]
        residuals = _compute_contrasts(design, chunk, outcome_models) - coefficients @ moderators
        influence = np.linalg.solve(gram, chunk.sum_by_student(moderators * residuals))
        covariance += influence @ influence.T
    return Fit(coefficients, covariance, degrees_of_freedom)


ESTIMATORS = {"wcls": fit_wcls, "emee": fit_emee, "dcee": fit_dcee}


def _count_degrees_of_freedom(design: Design, control_indices: Sequence[int]) -> int:
    parameter_count = len(design.moderator_indices) + len(control_indices)
    if design.student_count < parameter_count + 2:
        raise InputError(
            f"The model has {parameter_count} coefficients and needs at least "
            f"{parameter_count + 2} students, but the analysed rows have {design.student_count}. "
            "Check columns.student, use fewer moderators and controls, or add students."
        )
    return design.student_count - parameter_count


def _validate_rank(gram: Floats, names: Sequence[str]) -> None:
    for count, name in enumerate(names[1:], 2):
        eigenvalues = np.linalg.eigvalsh(gram[:count, :count])
        if eigenvalues[0] <= COLLINEARITY_TOLERANCE * eigenvalues[-1]:
            raise InputError(
                f'The term "{name}" is a linear combination of the other terms, or all of its rows '
                "have the same action. Remove its column from moderators and controls, or merge "
                "its rare values."
            )


def _build_regressors(design: Design, chunk: Chunk, numerator: float) -> tuple[Floats, Floats]:
    """Return (g, (A − p̃) f) and the weights (p̃ / p)^A ((1 − p̃) / (1 − p))^(1 − A)."""
    regressors = chunk.terms[design.control_indices + design.moderator_indices]
    actions = chunk.actions.astype(float)
    centred = actions - numerator
    regressors[len(design.control_indices) :] *= centred
    return regressors, (1 - 2 * numerator - centred) / (1 - actions - chunk.probabilities)


def _sum_products(design: Design, chunk: Chunk, numerator: float) -> Floats:
    """Return Xᵀ W (X, Y) for the regressors X, where the last axis is the student."""
    regressors, weights = _build_regressors(design, chunk, numerator)
    count = len(regressors)
    products = np.empty((count, count + 1, len(chunk.starts)))
    for index, row in enumerate(regressors):
        weighted = row * weights
        sums = chunk.sum_by_student(weighted * regressors[index:])
        products[index, index:count] = products[index:, index] = sums
        products[index, count] = chunk.sum_by_student(weighted * chunk.outcomes)
    return products


def _sum_normal_equations(design: Design, products: Iterable[Floats]) -> tuple[Floats, Floats]:
    total = reduce(np.add, (by_student.sum(axis=-1) for by_student in products))
    gram, moments = total[:, :-1], total[:, -1]
    _validate_rank(gram, design.get_term_names(design.control_indices + design.moderator_indices))
    return gram, moments


def _solve_leave_one_out(total: Floats, blocks: Floats, scores: Floats) -> Floats:
    """Return (total − blocksᵢ)⁻¹ scoresᵢ, where the last axis is the student i.

    By the Woodbury identity this is Mancl and DeRouen's correction, without a matrix of
    row_count² elements for each student.
    """
    regularised = total + RELATIVE_RIDGE * np.diag(np.diag(total))
    return np.linalg.solve(regularised - np.moveaxis(blocks, 2, 0), scores.T[..., None])[..., 0].T


def _select_effects(
    design: Design, parameters: Floats, covariance: Floats, degrees_of_freedom: int
) -> Fit:
    start = len(design.control_indices)
    return Fit(parameters[start:], covariance[start:, start:], degrees_of_freedom)


def _evaluate_emee(
    design: Design, chunk: Chunk, numerator: float, parameters: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """Return W (g, (A − p̃) f), (g, f), exp(gᵀα) and Y exp(−A fᵀβ)."""
    count = len(design.control_indices)
    weighted, weights = _build_regressors(design, chunk, numerator)
    weighted *= weights
    terms = chunk.terms[design.control_indices + design.moderator_indices]
    baseline = np.exp(parameters[:count] @ terms[:count])
    untreated = chunk.outcomes * np.exp(-parameters[count:] @ terms[count:] * chunk.actions)
    return weighted, terms, baseline, untreated


def _solve_emee(design: Design, numerator: float) -> tuple[Floats, Floats]:
    """Return (α, β), and minus the Jacobian of the estimating equations there."""
    count = len(design.control_indices)
    products = (_sum_products(design, chunk, numerator) for chunk in design.iter_chunks())
    gram, moments = _sum_normal_equations(design, products)
    # The first-order expansion of the logarithm around the mean outcome is the initial value.
    mean_outcome = moments[0] / gram[0, 0]
    parameters = np.linalg.solve(gram, moments) / mean_outcome
    parameters[0] += np.log(mean_outcome) - 1 - numerator * parameters[count]
    for _ in range(MAX_ITERATION_COUNT):
        jacobian, scores = np.zeros_like(gram), np.zeros_like(moments)
        for chunk in design.iter_chunks():
            weighted, terms, baseline, untreated = _evaluate_emee(
                design, chunk, numerator, parameters
            )
            terms[:count] *= baseline
            terms[count:] *= untreated * chunk.actions
            jacobian += weighted @ terms.T
            scores += weighted @ (untreated - baseline)
        step = np.linalg.solve(jacobian + RELATIVE_RIDGE * np.diag(np.diag(gram)), scores)
        # Only β must converge: α diverges harmlessly for a category in which Y is always 0.
        if np.abs(np.r_[step[count:], scores / gram[0, 0]]).max() < STEP_TOLERANCE:
            return parameters + step, jacobian
        parameters += step / max(1, np.abs(step).max())
    raise InputError(
        f"emee did not converge in {MAX_ITERATION_COUNT} iterations. The outcome may never be 1 "
        "for one action at some value of a moderator. Use fewer moderators, or estimator: wcls."
    )


def _fit_outcome_models(design: Design) -> Floats:
    """Return the coefficients of g for A = 0, which includes unavailable rows, and for A = 1."""
    count = len(design.control_indices)
    grams, moments = np.zeros((2, count, count)), np.zeros((2, count))
    for chunk in design.iter_chunks():
        controls = chunk.terms[design.control_indices]
        for action, mask in enumerate((~chunk.actions, chunk.actions)):
            selected = controls * mask
            grams[action] += selected @ controls.T
            moments[action] += selected @ chunk.outcomes
    _validate_rank(grams.sum(axis=0), design.get_term_names(design.control_indices))
    # A control may be constant for one action, such as a column that determines availability.
    inverses = np.linalg.pinv(grams, COLLINEARITY_TOLERANCE, hermitian=True)
    return np.asarray(np.matvec(inverses, moments))


def _compute_contrasts(design: Design, chunk: Chunk, outcome_models: Floats) -> Floats:
    untreated, treated = outcome_models @ chunk.terms[design.control_indices]
    probabilities = np.where(chunk.is_available, chunk.probabilities, 0.5)
    residuals = chunk.outcomes - treated - probabilities * (untreated - treated)
    return np.asarray(chunk.is_available * residuals / (probabilities - ~chunk.actions))
