"""Read the user's sessions table, and match its rows to the sessions in the logs."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from turncraft.config.table_source import SessionsSource
from turncraft.errors import InputError
from turncraft.tabular.files import list_table_files
from turncraft.tabular.header import ColumnSpec
from turncraft.tabular.raw_batch import RawBatch, encode_dictionary
from turncraft.tabular.reader import read_batches
from turncraft.turn_taking.ingest.exclusions import ExclusionCounter, matches_any_pattern
from turncraft.turn_taking.ingest.formats import get_input_format
from turncraft.turn_taking.ingest.gradebook_cells import parse_covariate, parse_scores
from turncraft.turn_taking.ingest.group_columns import find_group_columns
from turncraft.turn_taking.ingest.row_kinds import LABEL_COLUMNS
from turncraft.turn_taking.ingest.score_scale import (
    DEFAULT_MAX_SCORE,
    MAX_BONUS_FACTOR,
    TEST_COLUMNS,
    Record,
    scale_fractions,
)
from turncraft.turn_taking.ingest.settings import OutcomeConfig

SCORE_COLUMNS = (*TEST_COLUMNS, "outcome")


def read_grades(
    config: OutcomeConfig, data: Any, logged: pa.Table, counter: ExclusionCounter
) -> list[Record]:
    """Return the non-null values of the sessions table for each of the `logged` sessions.

    The table is the in-memory `data`, or else `config.source`. In a table without a `session`
    column, a row applies to all the sessions of its student. Unmatched rows go to `counter`.
    """
    source = config.source
    if source is None:
        if config.covariates:
            raise InputError("covariates requires a sessions table. Set sessions: in the config.")
        return [{}] * len(logged)
    names = list_table_files(source.path) if data is None else [source.path]
    batches = list(_read_tables(config, source, names, data))
    sessions = logged["session"].to_pylist()
    by_session = _merge_rows(config, source, batches, "session", set(sessions), counter)
    students = [
        by_session.get(session, {}).get("student") or student or session
        for session, student in zip(sessions, logged["student"].to_pylist(), strict=True)
    ]
    by_student = _merge_rows(config, source, batches, "student", set(students), counter)
    if not by_session and not by_student:
        raise _build_no_match_error(names[0], batches, sessions[0])
    grades = [
        by_student.get(student, {}) | by_session.pop(session, {})
        for session, student in zip(sessions, students, strict=True)
    ]
    has_outcomes = any("outcome" in grade for grade in grades)
    return grades if has_outcomes else scale_fractions(grades, config.max_score)


def list_unused_group_columns(config: OutcomeConfig, data: Any, sessions: pa.Table) -> list[str]:
    """Return the columns of the sessions table that group the students of `sessions`, and that
    `config` does not read. `data` is as in `read_grades`.
    """
    if (source := config.source) is None:
        return []
    columns = replace(_build_column_spec(config, source), include_others=True)
    students = encode_dictionary(sessions["student"])[1].astype(np.int64)
    row_students, tables = [students[:0]], [pa.table({})]
    for path in list_table_files(source.path) if data is None else [source.path]:
        # A defect in an unused column, such as a repeated name, must not fail the corpus.
        with suppress(InputError, pa.ArrowException):
            for batch in read_batches(path if data is None else data, path, source, columns):
                key = "session" if "session" in batch else "student"
                unused = {n: batch.get_labels(n) for n in batch.columns if n not in columns.names}
                if unused:
                    rows = pc.index_in(batch.get_identifiers(key), sessions[key].combine_chunks())
                    row_students.append(np.append(students, -1)[rows.fill_null(-1).to_numpy()])
                    tables.append(pa.table(unused))
    labels = pa.concat_tables(tables, promote_options="default")
    return find_group_columns(np.concatenate(row_students), labels)


def _build_column_spec(config: OutcomeConfig, source: SessionsSource) -> ColumnSpec:
    names = ("session", *LABEL_COLUMNS, *SCORE_COLUMNS, *config.covariates)
    return ColumnSpec(
        names, [("session", "student")], source.columns, group_keys=("session", *LABEL_COLUMNS)
    )


def _read_tables(
    config: OutcomeConfig, source: SessionsSource, table_names: Sequence[str], data: Any
) -> Iterator[RawBatch]:
    columns = _build_column_spec(config, source)
    present: set[str] = set()
    for name in table_names:
        for batch in read_batches(name if data is None else data, name, source, columns):
            present.update(batch.columns)
            column_count = batch.source.column_count
            yield batch
    name = table_names[0]
    if not present:
        raise InputError(f"{name} has no rows. Add rows, or remove sessions: from the config.")
    for column in config.covariates:
        if column not in present:
            raise InputError(f'{name} has no column "{column}", which is named under covariates.')
    if "outcome" not in present and len(present.intersection(TEST_COLUMNS)) == 1:
        [present_test], [missing] = present.intersection(TEST_COLUMNS), set(TEST_COLUMNS) - present
        raise InputError(
            f'{name} has "{present_test}" but no column "{missing}". Map it in the config, as in '
            f"columns: {{{missing}: your_name}}, or map one column to outcome."
        )
    has_unread = column_count > sum(len(source.columns.get(key, [key])) for key in present)
    # Other formats have their own outcomes, so their sessions table may hold only labels.
    needs_scores = get_input_format(config.format).has_user_tables or len(present) == 1
    has_scores = not present.isdisjoint(SCORE_COLUMNS) or "outcome" in source.columns
    if has_unread and needs_scores and not has_scores:
        raise InputError(
            f'{name} has no column "outcome", nor "pretest" and "posttest". Map yours in the '
            "config, as in columns: {outcome: final}, or {outcome: []} if it has none."
        )


def _merge_rows(
    config: OutcomeConfig,
    source: SessionsSource,
    batches: list[RawBatch],
    key: str,
    logged_ids: set[str],
    counter: ExclusionCounter,
) -> dict[str, Record]:
    """Return the values of each session or student (`key`), which may span several rows."""
    merged: dict[str, Record] = {}
    for batch in batches:
        if ("session" in batch) != (key == "session"):
            continue
        ids = batch.get_identifiers(key).fill_null("").to_pylist()
        unmatched = [name for name in ids if name not in logged_ids]
        unmatched = [name for name in unmatched if not matches_any_pattern(name, config.exclude)]
        counter.add_sessions("grade", f"no such {key} in the logs", unmatched)
        batch = batch.filter_rows(np.array([name in logged_ids for name in ids]))
        ids = [name for name in ids if name in logged_ids]
        records = _parse_records(config, source, batch) if ids else iter(())
        for index, (name, values) in enumerate(zip(ids, records, strict=True)):
            if name in merged and values.items() <= merged[name].items():
                counter.add_sessions("grade", "duplicate", [name])
            record = merged.setdefault(name, {})
            for column, value in values.items():
                if record.setdefault(column, value) != value:
                    message = f'differs from an earlier row for {key} "{name}". Keep one.'
                    batch.raise_for_row(index, column, message)
    return merged


def _parse_records(
    config: OutcomeConfig, source: SessionsSource, batch: RawBatch
) -> Iterator[Record]:
    """Return each row's non-null values."""
    columns = {name: batch.get_identifiers(name) for name in ("student", "tutor")}
    columns["task"] = batch.get_labels("task")
    outcomes = parse_scores(batch, "outcome", source, percent_of=100)
    columns["outcome"] = pa.array(outcomes, from_pandas=True)
    max_score = config.max_score or DEFAULT_MAX_SCORE
    for test in TEST_COLUMNS:
        scores = parse_scores(batch, test, source, percent_of=max_score)
        # Beside an outcome, a pretest is only a covariate, which may have any scale.
        if np.isnan(outcomes).all():
            message = (
                f"is not from 0 to max_score, which is {max_score:g}. Correct either, or if the "
                "value marks a missing score, list it under missing_values."
            )
            is_invalid = (scores < 0) | (scores > MAX_BONUS_FACTOR * max_score)
            batch.raise_for_invalid_rows(is_invalid, test, message)
        columns[test] = pa.array(scores, from_pandas=True)
    for name in config.covariates:
        if name not in columns:
            columns[name] = parse_covariate(batch, name, source)
    rows = chain.from_iterable(map(pa.RecordBatch.to_pylist, pa.table(columns).to_batches(10_000)))
    return ({name: value for name, value in row.items() if value is not None} for row in rows)


def _build_no_match_error(table_name: str, batches: list[RawBatch], session: str) -> InputError:
    key = "session" if "session" in batches[0] else "student"
    example = next((name for batch in batches for name in batch.get_labels(key).drop_null()), None)
    if example is None:
        return InputError(f'{table_name}: column "{key}" is empty. Fill it or remove it.')
    return InputError(
        f'{table_name} names no {key} that the logs have: it has "{example}", and the logs have '
        f'session "{session}". Use the same ids in both (a spreadsheet turns 007 into 7), or map '
        f"the correct column, as in columns: {{{key}: your_name}}."
    )
