"""The last stage: join each session's statistics to the user's sessions table."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from turncraft.errors import InputError
from turncraft.tabular.raw_batch import convert_to_mask, map_to_most_common_case
from turncraft.turn_taking.ingest.exclusions import TIMING_TESTS, ExclusionCounter
from turncraft.turn_taking.ingest.formats import get_input_format
from turncraft.turn_taking.ingest.group_columns import UNUSED_GROUP_COLUMNS_KEY
from turncraft.turn_taking.ingest.outcomes import (
    SCORE_COLUMNS,
    list_unused_group_columns,
    read_grades,
)
from turncraft.turn_taking.ingest.schemas import SESSIONS
from turncraft.turn_taking.ingest.score_scale import (
    DEFAULT_MAX_SCORE,
    TEST_COLUMNS,
    Record,
    check_score_scale,
    find_sentinels,
)
from turncraft.turn_taking.ingest.settings import OutcomeConfig
from turncraft.turn_taking.ingest.summary import (
    Measures,
    add_timing_counts,
    build_summary,
    describe_events,
    describe_group_columns,
)
from turncraft.turn_taking.ingest.validation import validate_logs


class SessionTables(NamedTuple):
    sessions: pa.Table
    exclusions: pa.Table
    summary: pa.Table


def join_sessions(
    config: OutcomeConfig,
    statistics: pa.Table,
    exclusions: pa.Table,
    skipped_extensions: Sequence[str],
    grades: Any = None,
) -> SessionTables:
    """Validate a corpus and return its sessions, exclusions and summary.

    `statistics` and `exclusions` are the tables of `assemble_events` for all shards, and
    `skipped_extensions` is from `list_skipped_extensions`. In-memory `grades` replace the files of
    `config.source`.
    """
    statistics = statistics.sort_by("session")
    validate_logs(config, statistics, exclusions)
    counter = ExclusionCounter(exclusions)
    for extension in skipped_extensions:
        counter.add_sessions("files", "not a table of events", [""], extension)
    graded = read_grades(config, grades, statistics, counter)
    description, outcomes, reasons = _select_outcomes(
        config, statistics["outcome"].to_pylist(), graded
    )
    sessions = _build_sessions(statistics, graded, outcomes, config.covariates)
    lacks_outcome = convert_to_mask(sessions["outcome"].is_null())
    reason_column = pa.array([reason or None for reason in reasons], pa.string())
    missing = pa.table({"reason": reason_column, "session": sessions["session"]})
    counter.add_rows("outcome", missing.filter(lacks_outcome).drop_null())
    exclusions = counter.build_table()
    group_columns = list_unused_group_columns(config, grades, sessions)
    metadata = {UNUSED_GROUP_COLUMNS_KEY: json.dumps(group_columns)}
    sessions = sessions.replace_schema_metadata(metadata)
    measures = describe_events(sessions, statistics, description)
    measures |= _check_scores(config, graded) | describe_group_columns(group_columns)
    summary = build_summary(config.format, sessions, measures, exclusions)
    return SessionTables(sessions, exclusions, summary)


def add_skipped_sessions(tables: SessionTables, reasons: Mapping[str, str]) -> SessionTables:
    """Return `tables` with the sessions that the timing tests skip, given as `reasons` by id."""
    counter = ExclusionCounter(tables.exclusions)
    for session, reason in reasons.items():
        counter.add_sessions(TIMING_TESTS, reason, [session])
    summary = add_timing_counts(tables.summary, len(tables.sessions), len(reasons))
    return SessionTables(tables.sessions, counter.build_table(), summary)


def _select_outcomes(
    config: OutcomeConfig, logged: list[float | None], graded: list[Record]
) -> tuple[str, list[float | None], list[str]]:
    """Return the outcome's description, each session's value, and its reason if it has none.

    All sessions use the same source, because each source has its own scale.
    """
    if any("outcome" in grade for grade in graded):
        outcomes = [grade.get("outcome") for grade in graded]
        return "outcome column of the sessions table", outcomes, ["no grade"] * len(graded)
    if any(test in grade for grade in graded for test in TEST_COLUMNS):
        max_score = config.max_score or DEFAULT_MAX_SCORE
        gains = [_compute_normalised_gain(grade, max_score) for grade in graded]
        return "normalised gain", gains, list(map(_describe_missing_gain, graded))
    input_format = get_input_format(config.format)
    if input_format.expects_outcomes or any(outcome is not None for outcome in logged):
        reasons = [input_format.missing_outcome_reason] * len(logged)
        return input_format.outcome_description, logged, reasons
    return "none", logged, [""] * len(logged)


def _check_scores(config: OutcomeConfig, graded: list[Record]) -> Measures:
    """Return the summary's warnings about the scores, or raise as `check_score_scale` does."""
    warnings: Measures = {}
    if config.source and not any("outcome" in grade for grade in graded):
        warning = check_score_scale(config.source.path, graded, config.max_score)
        warnings |= {"doubtful scale": warning} if warning else {}
    for name in SCORE_COLUMNS:
        if codes := find_sentinels([grade[name] for grade in graded if name in grade]):
            warnings[f"doubtful {name}"] = (
                f"{', '.join(map(str, codes))} is read as a score. If it marks a missing one, set "
                f"missing_values: {codes} under sessions."
            )
    return warnings


def _compute_normalised_gain(grade: Record, max_score: float) -> float | None:
    pretest, posttest = map(grade.get, TEST_COLUMNS)
    if pretest is None or posttest is None or pretest >= max_score:
        return None
    return float((posttest - pretest) / (max_score - pretest))


def _describe_missing_gain(grade: Record) -> str:
    missing = [test for test in TEST_COLUMNS if test not in grade]
    if not missing:
        return "pretest at the ceiling"
    return f"no {missing[0]}" if len(missing) == 1 else "no grade"


def _build_sessions(
    statistics: pa.Table,
    graded: list[Record],
    outcomes: list[float | None],
    covariates: Sequence[str],
) -> pa.Table:
    def extract_column(name: str) -> pa.Array:
        return pa.array([grade.get(name) for grade in graded], SESSIONS.field(name).type)

    columns = {"session": statistics["session"], "outcome": pa.array(outcomes, pa.float64())}
    columns |= {test: extract_column(test) for test in TEST_COLUMNS}
    for name, default in (("student", statistics["session"]), ("tutor", ""), ("task", "")):
        columns[name] = pc.coalesce(extract_column(name), statistics[name], default)
    for name in ("tutor", "task"):
        labels = columns[name].to_pylist()
        columns[name] = list(map(map_to_most_common_case(labels).get, labels))
    table = pa.table(columns, SESSIONS)
    for name in covariates:
        if name not in table.column_names:
            values, data_type = [grade.get(name) for grade in graded], pa.float64()
            if any(isinstance(value, str) for value in values):
                values = [f"{value:g}" if isinstance(value, float) else value for value in values]
                data_type = pa.string()
            table = table.append_column(name, pa.array(values, data_type))
    return table


def validate_outcomes(sessions: pa.Table, folds: int) -> None:
    """Raise `InputError` if outcomes are constant or cover fewer than `folds` students.

    A corpus without any outcome is valid.
    """
    graded = sessions.filter(sessions["outcome"].is_valid())
    if not len(graded):
        return
    student_count = len(graded["student"].unique())
    if student_count < folds:
        remedy = f"Set folds: {student_count}, or add" if student_count > 1 else "Add"
        raise InputError(
            f"There are fewer students with an outcome ({student_count}) than folds ({folds}). "
            f"{remedy} sessions of more students."
        )
    minimum, maximum = pc.min_max(graded["outcome"]).as_py().values()
    if maximum - minimum <= 1e-12 * abs(maximum):
        raise InputError(
            f"All {len(graded)} outcomes are equal ({maximum:g}), so no session is better than "
            "another. Check the outcome, pretest and posttest columns of the sessions table."
        )
