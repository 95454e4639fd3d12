"""Validates a trial's rows, selects those to analyse, and checks its design."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from turncraft.errors import InputError
from turncraft.tabular.raw_batch import Mask
from turncraft.turn_taking.excursion.checks import DesignCheck, run_design_checks
from turncraft.turn_taking.excursion.design import Design
from turncraft.turn_taking.excursion.table import TrialTable, read_trial_table
from turncraft.turn_taking.ingest.settings import CorpusSettings

MIN_EFFECTIVE_STUDENT_COUNT = 2


@dataclass(frozen=True)
class Trial:
    """A trial that is ready for estimation.

    Attributes:
        design: The analysed rows.
        checks: The design checks, of which only attrition can have failed.
        counts: The numbers of rows and students that were read, excluded and analysed.
        effective_student_counts: For each term of the effect, the number of equally informative
            students that its rows are worth (Kish's effective sample size).
    """

    design: Design
    checks: list[DesignCheck]
    counts: dict[str, int]
    effective_student_counts: dict[str, float]


def load_trial(corpus: CorpusSettings, frame: Any = None) -> Trial:
    """Read and check the table of `corpus`, or `frame`. Raise `InputError` if it is invalid."""
    table = read_trial_table(corpus, frame)
    _validate_probabilities(table)
    mask = np.ones(len(table.actions), bool)
    excluded_counts = {}

    def exclude_rows(reason: str, is_excluded: Mask) -> None:
        excluded_counts[f"rows_{reason}"] = int(np.count_nonzero(mask & is_excluded))
        np.logical_and(mask, ~is_excluded, out=mask)
        if not (mask & table.is_available).any():
            raise InputError(
                f"{corpus.path} has no available row left after removing the rows "
                f"{reason.replace('_', ' ')}. Check those columns, and exclude."
            )

    exclude_rows("excluded_by_config", table.is_excluded)
    # dcee averages over unavailable decisions too, at which the effect is zero.
    exclude_rows("unavailable", ~table.is_available & (corpus.estimator != "dcee"))
    _validate_outcomes(table, mask, corpus)
    is_incomplete = np.zeros_like(mask)
    for values in table.covariates.values():
        is_incomplete |= np.isnan(values)
    exclude_rows("without_a_covariate", is_incomplete)
    design = Design(table, mask.copy(), corpus.moderators, corpus.controls)
    checks = run_design_checks(design)
    exclude_rows("without_an_outcome", np.isnan(table.outcomes))
    if excluded_counts["rows_without_an_outcome"]:
        design = Design(table, mask, corpus.moderators, corpus.controls)
    _validate_variation(table, mask & table.is_available, corpus)
    counts = {
        "rows_read": len(mask),
        **excluded_counts,
        "rows_analysed": design.row_count,
        "rows_analysed_and_available": int(np.count_nonzero(mask & table.is_available)),
        "actions_analysed": int(np.count_nonzero(mask & table.actions)),
        "students_analysed": design.student_count,
    }
    return Trial(design, checks, counts, _count_effective_students(design, corpus.moderators))


def _validate_probabilities(table: TrialTable) -> None:
    if not table.is_available.any():
        message = "available is 0 in every row. It must be 1 where the action was drawn at random."
        table.raise_for_invalid_rows(~table.is_available, message)
    is_inside = (table.probabilities > 0) & (table.probabilities < 1)
    is_invalid = table.is_available & ~table.is_excluded & ~is_inside
    value = table.probabilities[is_invalid.argmax()]
    table.raise_for_invalid_rows(
        is_invalid,
        f"probability is {'empty' if np.isnan(value) else f'{value:g}'}, but must be strictly "
        "between 0 and 1 at an available decision. If the action was forced or ruled out, set "
        "available and action to 0 in that row.",
    )
    table.raise_for_invalid_rows(
        table.actions & ~table.is_available & ~table.is_excluded,
        "action is 1 although available is 0. Correct one of them: action records only the "
        "actions that were drawn at random.",
    )


def _validate_outcomes(table: TrialTable, mask: Mask, corpus: CorpusSettings) -> None:
    outcomes, is_present = table.outcomes, mask & ~np.isnan(table.outcomes)
    if corpus.estimator == "emee":
        is_invalid = is_present & (outcomes != 0) & (outcomes != 1)
        table.raise_for_invalid_rows(
            is_invalid,
            f'the outcome "{corpus.outcome}" is {outcomes[is_invalid.argmax()]:g}, but emee needs '
            "0 or 1. Recode it, or set estimator: wcls.",
        )
    elif corpus.estimator == "dcee":
        by_student = np.full(table.students.max() + 1, np.nan)
        by_student[table.students[is_present]] = outcomes[is_present]
        expected = by_student[table.students]
        table.raise_for_invalid_rows(
            mask & ~np.isnan(expected) & (outcomes != expected),
            f'the outcome "{corpus.outcome}" differs from another row of the same student. dcee '
            "needs the student's final outcome in every row. For an outcome of each decision, set "
            "estimator: wcls or emee.",
        )


def _validate_variation(table: TrialTable, mask: Mask, corpus: CorpusSettings) -> None:
    for name, values in (("action", table.actions), (corpus.outcome, table.outcomes)):
        first_value = values[mask.argmax()]
        if not (mask & (values != first_value)).any():
            raise InputError(
                f'{corpus.path}: "{name}" is {first_value:g} in all {mask.sum():,} analysed rows, '
                "so no effect can be estimated. Check the column, or add decisions."
            )


def _count_effective_students(design: Design, moderators: list[str]) -> dict[str, float]:
    # A reference category's centred indicator is minus the sum of the other categories'.
    names, terms = design.get_term_names(design.moderator_indices), design.terms
    contrasts = list(np.eye(1 + len(terms))[design.moderator_indices])
    for column, label in design.reference_categories.items():
        if column in moderators:
            names.append(f"{column}={label}")
            contrasts.append(np.r_[0, [term.deviation * (term.column == column) for term in terms]])
    parts = []
    for chunk in design.iter_chunks():
        deviations = np.where(chunk.is_available, chunk.actions - chunk.probabilities, 0)
        scores = np.array(contrasts) @ chunk.terms
        scores *= deviations
        parts.append(chunk.sum_by_student(np.square(scores, out=scores)))
    information = np.hstack(parts)
    sizes = information.sum(axis=1) ** 2 / np.maximum((information**2).sum(axis=1), 1e-300)
    counts = dict(zip(names, sizes.tolist(), strict=True))
    for name, count in counts.items():
        if count < MIN_EFFECTIVE_STUDENT_COUNT:
            raise InputError(
                f'The term "{name}" depends almost entirely on one student, so it has no standard '
                "error. Check columns.student, and merge a moderator's rare or extreme values."
            )
    return counts


def summarise_trial(corpus: CorpusSettings) -> pa.Table:
    """Return a trial's counts and design checks as `measure` and `value`, with no estimate."""
    trial = load_trial(corpus)
    summary = {name.replace("_", " "): f"{count:,}" for name, count in trial.counts.items()}
    for check in trial.checks:
        summary[f"{check.check} check, {check.subject}"] = "passed" if check.passed else "FAILED"
    return pa.table({"measure": list(summary), "value": list(summary.values())})
