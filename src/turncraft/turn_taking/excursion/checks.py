"""Tests that the actions were drawn at the stated probabilities.

If they were, Σ (A − p) h is a martingale for any h that is known before the decision. Bennett's
inequality bounds its tail without a normal approximation, so rare actions and skewed covariates
cause no false failures.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import ndtr

from turncraft.errors import InputError
from turncraft.tabular.raw_batch import Floats, Mask
from turncraft.turn_taking.excursion.design import Design, Term

# The level of each of the three checks that refuse a table.
REJECTION_LEVEL = 3e-4
ATTRITION_LEVEL = 0.05
# Logs round probabilities, as 1/3 to 0.33, and a large trial would detect that. A probability p
# may therefore be wrong by this multiple of p (1 − p).
ROUNDING_TOLERANCE = 0.03
PROBABILITY_BIN_COUNT = 10
MAX_STANDARD_SCORE = 3.0


@dataclass(frozen=True)
class DesignCheck:
    """One test. `p_value` is conservative, and adjusted for the other tests of its `check`."""

    check: str
    subject: str
    p_value: float
    passed: bool


def run_design_checks(design: Design) -> list[DesignCheck]:
    """Return the tests of frequency, independence, balance and attrition on the available rows.

    Raises:
        InputError: With the rows of each failed test other than attrition.
    """
    table = design.table
    is_tested = design.mask & table.is_available
    missing_count = np.count_nonzero(np.isnan(table.outcomes) & is_tested)
    missing_share = float(missing_count / np.count_nonzero(is_tested))
    frequency, balance, attrition, independence = _compute_p_values(design, missing_share)
    tests = [
        ("frequency", "all probabilities", float(frequency.min())),
        ("independence", "each student", independence),
        *(
            ("balance", name, p)
            for name, p in zip(_list_subjects(design), balance.tolist(), strict=True)
        ),
    ]
    checks = [DesignCheck(*test, passed=test[2] >= REJECTION_LEVEL) for test in tests]
    descriptions = [
        partial(_describe_frequency, design, frequency),
        partial(_describe_student, design),
        *(partial(_describe_term, design, term) for term in design.terms),
    ]
    failures = [
        f"{describe_failure()} ({check.check} check, p < {REJECTION_LEVEL:g})."
        for check, describe_failure in zip(checks, descriptions, strict=True)
        if not check.passed
    ]
    if failures:
        raise InputError("\n".join([*failures, *_list_remedies(checks)]))
    if missing_share:
        passed = attrition >= ATTRITION_LEVEL
        checks.append(DesignCheck("attrition", "missing outcomes", attrition, passed))
    return checks


def _list_subjects(design: Design) -> Iterator[str]:
    """Yield names for the report. Unlike a moderator's, a control's label may be one student's."""
    for index, term in enumerate(design.terms, 1):
        is_shown = term.category is None or index in design.moderator_indices
        yield term.name if is_shown else f"{term.column}, category {(term.category or 0) + 1}"


def _compute_p_values(design: Design, missing_share: float) -> tuple[Floats, Floats, float, float]:
    """Return those of frequency (all rows, then each bin), balance, attrition and independence."""
    by_bin = np.zeros((2, PROBABILITY_BIN_COUNT))
    by_term = np.zeros((2, 1 + len(design.terms)))
    max_squares = np.full(1 + len(design.terms), 1e-12)
    by_student = []
    for chunk in design.iter_chunks():
        probabilities = np.where(chunk.is_available, chunk.probabilities, 0)
        deviations: Floats = chunk.actions - probabilities
        variances = probabilities * (1 - probabilities)
        bins = _assign_bins(probabilities).astype(int)
        by_bin += [np.bincount(bins, v, PROBABILITY_BIN_COUNT) for v in (deviations, variances)]
        scores = chunk.terms.clip(-MAX_STANDARD_SCORE, MAX_STANDARD_SCORE)
        # The intercept is the frequency check, so its row is reused for attrition.
        scores[0] = np.isnan(chunk.outcomes) - missing_share
        by_term[0] += scores @ deviations
        scores *= scores
        by_term[1] += scores @ variances
        max_squares = np.maximum(max_squares, scores.max(axis=1))
        by_student.append(list(map(chunk.sum_by_student, (deviations, variances, deviations**2))))
    by_bin = np.c_[by_bin.sum(axis=1), by_bin]
    # By Cauchy–Schwarz, this bounds Σ p (1 − p) |h|.
    tolerances = ROUNDING_TOLERANCE * np.sqrt(by_bin[1, 0] * by_term[1, 1:])
    frequency = _compute_tail_bounds(by_bin, ROUNDING_TOLERANCE * by_bin[1], 1)
    balance = _compute_tail_bounds(by_term[:, 1:], tolerances, np.sqrt(max_squares[1:]))
    [attrition] = _compute_tail_bounds(by_term[:, :1], 0, 1)
    return frequency, balance, float(attrition), _test_independence(*np.hstack(by_student))


def _compute_tail_bounds(
    sums: Floats, tolerances: float | Floats, max_increments: float | Floats
) -> Floats:
    """Return Bonferroni-adjusted p-values. `sums` has the rows Σ (A − p) h and Σ p (1 − p) h²."""
    excess, variances = np.maximum(np.abs(sums[0]) - tolerances, 0), np.maximum(sums[1], 1e-12)
    ratios = max_increments * excess / variances
    exponents = variances / max_increments**2 * ((1 + ratios) * np.log1p(ratios) - ratios)
    return np.asarray(2 * len(excess) * np.exp(-exponents)).clip(max=1)


def _test_independence(deviations: Floats, variances: Floats, squares: Floats) -> float:
    """Test whether a student's actions are correlated, by Σ (Aₛ − pₛ)(Aₜ − pₜ) over s ≠ t."""
    products, scale = deviations**2 - squares, variances @ variances
    excess = products.sum() - ROUNDING_TOLERANCE**2 * scale
    return float(ndtr(-excess / np.sqrt(max(products @ products, 2 * scale))))


def _assign_bins(probabilities: Floats) -> Floats:
    return np.floor(probabilities * PROBABILITY_BIN_COUNT)


def _describe_rows(design: Design, mask: Mask, condition: str) -> str:
    table = design.table
    mask = mask & design.mask & table.is_available
    return (
        f"{table.format_rows(mask)}: {condition}the action's frequency is "
        f"{table.actions[mask].mean():.3g}, but its mean stated probability is "
        f"{table.probabilities[mask].mean():.3g}"
    )


def _describe_frequency(design: Design, p_values: Floats) -> str:
    index = int(p_values.argmin())
    mask = _assign_bins(design.table.probabilities) == index - 1 if index else design.mask
    return _describe_rows(design, mask, "")


def _describe_term(design: Design, term: Term) -> str:
    table = design.table
    is_tested = design.mask & table.is_available
    values = term.encode_values(table.covariates[term.column])
    if term.category is not None and values[is_tested].any():
        return _describe_rows(design, values == 1, f'where "{term.name}", ')
    mean = np.clip(values[is_tested].mean(), values[is_tested].min(), values[is_tested].max())
    return _describe_rows(design, values >= mean, f'where "{term.name}" ≥ {mean:.3g}, ')


def _describe_student(design: Design) -> str:
    table = design.table
    deviations = np.where(design.mask & table.is_available, table.actions - table.probabilities, 0)
    student = np.abs(np.bincount(table.students, deviations)).argmax()
    condition = "actions are correlated within students. For the student of these rows, "
    return _describe_rows(design, table.students == student, condition)


def _list_remedies(checks: list[DesignCheck]) -> Iterator[str]:
    failed = {check.check for check in checks if not check.passed}
    yield (
        "The actions were not drawn at the stated probabilities, so no effect is estimated. Log "
        "the probability that each draw used, keep the decisions without an action, and mark those "
        "at which no action was possible with columns.available."
    )
    if "independence" in failed:
        yield "Remove duplicate rows. If one draw covers several decisions, give it a single row."
    if "balance" in failed:
        yield "Moderators and controls must be measured before the decision."
