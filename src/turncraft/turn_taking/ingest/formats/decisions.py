"""The `decisions` format: one row per step, with precomputed features."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace

lazy import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from turncraft.errors import InputError
from turncraft.tabular.files import list_table_files
from turncraft.turn_taking.ingest.formats import TABLE_KEYS, TEXT_KEYS, InputFormat
lazy from turncraft.config.turn_taking import TurnTakingConfig
lazy from turncraft.tabular.header import ColumnSpec, normalize_name
lazy from turncraft.tabular.numbers import parse_numbers, try_parse_numbers
lazy from turncraft.tabular.raw_batch import (
    Mask,
    RawBatch,
    encode_dictionary,
    map_to_most_common_case,
)
lazy from turncraft.tabular.reader import read_batches
lazy from turncraft.turn_taking.ingest import exclusions, limits, personal_values, schemas, summary
lazy from turncraft.turn_taking.ingest.exclusions import ExclusionCounter
lazy from turncraft.turn_taking.ingest.gradebook_cells import parse_numbers_or_labels
lazy from turncraft.turn_taking.ingest.group_columns import separate_words
lazy from turncraft.turn_taking.ingest.ordering import find_group_starts
lazy from turncraft.turn_taking.ingest.sessions import SessionTables
lazy from turncraft.turn_taking.ingest.settings import CorpusSettings

FORMAT = InputFormat(
    parse_file=None,
    optional_keys=("columns", "action_leads", "features", "ignore", *TABLE_KEYS, *TEXT_KEYS),
    default_settings={"bins": "tertiles"},
    allows_distances=True,
)
COLUMNS = ("session", "student", "action", "reward", "order")
TERMINAL_COLUMN_REASON = "skipped, because it marks the end of a session"
PROBABILITY_COLUMN_REASON = (
    "skipped, because it is the probability of the action. To estimate the effect of a randomised "
    "action, use format: trial"
)
IDENTIFIER_COLUMN_REASON = "skipped, because it may identify a student"
PSEUDONYM_REASON = "replaced by a pseudonym, because it may name or quote a student"
# These match a whole name from `separate_words`, so that `prob_diff` (of a problem) is a feature.
_TERMINAL_NAME = r"(is )?(terminal|terminated|truncated)( state| flag)?s?"
_POSSIBLE_TERMINAL_NAME = r".*\b(dones?|finished|completed?|last|final|end|ended)\b.*"
_PROBABILITY_NAME = (
    r"((action|treatment|assignment|rand|random|randomi[sz]ation|behaviou?r|logging|policy"
    r"|selection|sampling|baseline|log) )*(prob|probability|logprob|propensity|pscore)s?"
    r"( (of )?(a|action|treatment|score))?"
)
SKIPPED_COLUMN_REASON = "skipped, because features: does not name it"


def read_decisions(corpus: CorpusSettings) -> tuple[pa.Table, SessionTables]:
    """Return the steps of `corpus` (`schemas.DECISIONS` and its features) and its sessions."""
    counter = ExclusionCounter()
    batch, unread_columns = _read_table(corpus)
    batch = _sort_steps(batch, corpus, counter)
    if not len(batch):
        raise InputError(f"exclude: matches every session of {corpus.path}.")
    sessions = batch.get_identifiers("session")
    is_first = find_group_starts(encode_dictionary(sessions)[1])
    is_final = np.r_[is_first[1:], True]
    is_rewarded = np.nan_to_num(parse_numbers(batch, "reward")) != 0
    if corpus.action_leads == "into_row":
        transitions = batch.filter_rows(~is_first)
        affected = sessions.filter(is_first & is_rewarded).to_pylist()
        counter.add_sessions("reward", "on a first row, before any step", affected)
    else:
        is_final &= batch.is_blank("action") & ~is_rewarded
        transitions = batch.filter_rows(~is_final)
    states = batch.filter_rows(~is_final)
    affected = sessions.filter(is_first & is_final).to_pylist()
    counter.add_sessions("session", "a single row, so no step", affected)
    if not len(states):
        raise InputError(f"{corpus.path} holds no steps. Check columns.session in the config.")
    message = "is empty. If a row's action is the one that led to it, set action_leads: into_row."
    transitions.raise_for_invalid_rows(transitions.is_blank("action"), "action", message)
    rewards = parse_numbers(transitions, "reward")
    affected = transitions.get_identifiers("session").filter(np.isnan(rewards)).to_pylist()
    counter.add_sessions("reward", "empty, so taken as 0", affected)
    actions = transitions.get_labels("action").to_pylist()
    columns = {
        "session": states.get_identifiers("session"),
        "student": pc.coalesce(
            states.get_identifiers("student"), states.get_identifiers("session")
        ),
        "action": list(map(map_to_most_common_case(actions).get, actions)),
        "reward": np.nan_to_num(rewards),
    }
    steps = pa.table(columns, schemas.DECISIONS)
    action_names, is_first_step = set(actions), is_first[~is_final]
    skip_reasons = {
        name: _get_non_state_reason(name, batch, action_names) or SKIPPED_COLUMN_REASON
        for name in unread_columns
    }
    for name in filter(lambda name: _is_candidate(name, corpus), corpus.features or batch.columns):
        if not corpus.features and (reason := _get_non_state_reason(name, batch, action_names)):
            skip_reasons[name] = reason
            continue
        values = parse_numbers_or_labels(states, name)
        # Feature values appear in the report and the policy, and text may identify a student.
        if name not in corpus.features and not pa.types.is_floating(values.type):
            skip_reasons[name] = SKIPPED_COLUMN_REASON
        elif name not in corpus.features and _is_numeric_identifier(name, values, is_first_step):
            skip_reasons[name] = IDENTIFIER_COLUMN_REASON
        elif name not in steps.column_names:
            steps = steps.append_column(name, values)
    if steps.num_columns == len(schemas.DECISIONS):
        hint = " For a randomised action with a logged probability, use format: trial."
        raise InputError(
            f"{corpus.path} has no feature column. A text column is a feature only if features: "
            f"names it. Skipped columns: {', '.join(skip_reasons) or 'none'}."
            + hint
            * (PROBABILITY_COLUMN_REASON in skip_reasons.values())
        )
    for name, reason in skip_reasons.items():
        counter.add_sessions("column", reason, [""], name)
    steps = _replace_personal_labels(steps, states, is_first_step, counter)
    return steps, _build_session_tables(steps, states, counter.build_table())


def _get_non_state_reason(name: str, batch: RawBatch, actions: set[str]) -> str | None:
    """Return why column `name` of the sorted `batch` is no part of the state, or else None."""
    words = separate_words(name)
    # As in `p_hint` or `hint_probability`, where `hint` is one of the `actions`.
    subject = re.sub(r"^(p|pr|prob|probability)( of)? | (prob|probability|propensity)$", "", words)
    names_action = subject != words and subject in {"action", *map(separate_words, actions)}
    if names_action or re.fullmatch(_PROBABILITY_NAME, words):
        return PROBABILITY_COLUMN_REASON
    is_terminal = bool(re.fullmatch(_TERMINAL_NAME, words))
    if re.fullmatch(_POSSIBLE_TERMINAL_NAME, words):
        is_first = find_group_starts(encode_dictionary(batch.get_identifiers("session"))[1])
        is_last = np.r_[is_first[1:], True]
        values = np.nan_to_num(try_parse_numbers(batch, name)[0])
        is_terminal = bool(
            not is_last.all() and values[is_last].any() and not values[~is_last].any()
        )
    return TERMINAL_COLUMN_REASON if is_terminal else None


def _is_constant(values: pa.ChunkedArray, is_first: Mask) -> bool:
    """Return whether `values` change only at the first step of a session."""
    return not (find_group_starts(encode_dictionary(values)[1]) & ~is_first).any()


def _is_numeric_identifier(name: str, values: pa.Array, is_first: Mask) -> bool:
    if personal_values.is_identifier_name(name, _is_constant(values, is_first)):
        return True
    return personal_values.has_identifier_values(np.asarray(values), is_first)


def _replace_personal_labels(
    steps: pa.Table, states: RawBatch, is_first: Mask, counter: ExclusionCounter
) -> pa.Table:
    """Return `steps` with pseudonyms for rare actions and categories, listed in `counter`."""
    # Without columns.student, only another column shows that several sessions have one student.
    names = [name for name in states.columns if personal_values.is_identifier_name(name, True)]
    columns = map(states.get_text, names)
    identifiers = [steps["student"], *(each for each in columns if _is_constant(each, is_first))]
    for index, (name, labels) in enumerate(zip(steps.column_names, steps.columns, strict=True)):
        if name in ("session", "student") or pa.types.is_floating(labels.type):
            continue
        if pseudonyms := personal_values.create_pseudonyms(labels, identifiers):
            values = [pseudonyms.get(label, label) for label in labels.to_pylist()]
            steps = steps.set_column(index, steps.field(index), pa.array(values, labels.type))
        for label, pseudonym in pseudonyms.items():
            counter.add_sessions("label", PSEUDONYM_REASON, [""], f"{name}, {pseudonym}: {label}")
    return steps


def _is_candidate(name: str, corpus: CorpusSettings) -> bool:
    return normalize_name(name) not in COLUMNS and name not in corpus.ignore


def _read_table(corpus: CorpusSettings) -> tuple[RawBatch, list[str]]:
    """Return all files as one batch, to infer column types from, and the unread columns' names."""
    [source] = corpus.build_parser_config(TurnTakingConfig()).sources
    for name in corpus.features:
        if normalize_name(name) in COLUMNS:
            raise InputError(f'features: "{name}" is reserved. Rename that column in the table.')
    ignored = [name for name in corpus.ignore if normalize_name(name) not in COLUMNS]
    names = [*corpus.features, *ignored]
    required = [[name] for name in ("session", "action", "reward", *names)]
    columns = ColumnSpec(
        (*COLUMNS, *names),
        required,
        source.columns,
        not corpus.features,
        group_keys=("session", "student"),
    )
    batches, cell_count = [], 0
    for path in list_table_files(source.path):
        for batch in read_batches(path, path, source, columns):
            batches.append(batch)
            cell_count += len(batch) * len(batch.columns)
            if cell_count > limits.MAX_DECISION_CELLS:
                raise InputError(
                    f"{source.path} has more than {limits.MAX_DECISION_CELLS:,} cells, the limit. "
                    "List only the columns that you need under features:."
                )
            if set(batch.columns) != set(batches[0].columns):
                raise InputError(f"{path} has other columns than {batches[0].source.name}.")
    if not batches:
        raise InputError(f"{source.path} has no rows.")
    unread_columns: list[str] = []
    if corpus.features:
        path = batches[0].source.name
        # A defect in an unused column, such as a repeated name, must not fail the corpus.
        with suppress(InputError):
            first = next(read_batches(path, path, source, replace(columns, include_others=True)))
            unread_columns = [name for name in first.columns if name not in batches[0]]
    return RawBatch.concat_batches(batches), unread_columns


def _sort_steps(batch: RawBatch, corpus: CorpusSettings, counter: ExclusionCounter) -> RawBatch:
    """Sort by session and `order`, and drop excluded sessions and duplicate rows."""
    message = "is empty. Every step needs a session."
    batch.raise_for_invalid_rows(batch.is_blank("session"), "session", message)
    dictionary, codes = encode_dictionary(batch.get_identifiers("session"))
    ids = dictionary.to_numpy(zero_copy_only=False)
    is_excluded = np.array([exclusions.matches_any_pattern(name, corpus.exclude) for name in ids])
    exclusions.check_patterns(corpus.exclude, ids[is_excluded], ids[0])
    counter.add_sessions("session", exclusions.EXCLUDED_BY_CONFIG, ids[is_excluded])
    # Without `order` every row has its own step number, so none is a duplicate.
    steps = parse_numbers(batch, "order") if "order" in batch else np.arange(len(batch))
    batch.raise_for_invalid_rows(np.isnan(steps), "order", "is empty. Number every step.")
    order = np.lexsort((steps, np.argsort(np.argsort(ids))[codes]))
    order = order[~is_excluded[codes[order]]]
    is_repeat = ~find_group_starts(codes[order], steps[order])
    for name in batch.columns if is_repeat.any() else ():
        differs = is_repeat & find_group_starts(encode_dictionary(batch.get_text(name))[1][order])
        message = "is used twice in its session. Renumber it."
        batch.take_rows(order).raise_for_invalid_rows(differs, "order", message)
    counter.add_sessions("rows", "duplicate", ids[codes[order[is_repeat]]])
    return batch.take_rows(order[~is_repeat])


def _build_session_tables(steps: pa.Table, states: RawBatch, excluded: pa.Table) -> SessionTables:
    is_first = find_group_starts(encode_dictionary(steps["session"])[1])
    differs = find_group_starts(encode_dictionary(steps["student"])[1]) & ~is_first
    states.raise_for_invalid_rows(differs, "student", "differs from the session's previous row.")
    first_rows = steps.select(["session", "student"]).filter(is_first).to_pylist()
    records = [row | {"tutor": "", "task": ""} for row in first_rows]
    sessions = pa.Table.from_pylist(records, schemas.SESSIONS)
    action_counts = Counter(steps["action"].to_pylist())
    measures: summary.Measures = {"steps": len(steps)}
    measures["features"] = steps.num_columns - len(schemas.DECISIONS)
    measures["feature names"] = ", ".join(steps.column_names[len(schemas.DECISIONS) :])
    measures["actions"] = len(action_counts)
    for action in sorted(action_counts)[:20]:
        measures[f"steps with action {action}"] = action_counts[action]
    total_rewards = np.add.reduceat(steps["reward"].to_numpy(), np.flatnonzero(is_first))
    measures |= summary.describe_distribution("total reward", total_rewards)
    table = summary.build_summary("decisions", sessions, measures, excluded)
    return SessionTables(sessions, excluded, table)
