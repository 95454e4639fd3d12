"""The second stage: sort the parsed rows of complete sessions into events, and summarise each."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from turncraft.errors import InputError
from turncraft.tabular.raw_batch import Floats, Integers, Mask, convert_to_mask, encode_dictionary
from turncraft.tabular.times import SECOND, Clock
from turncraft.turn_taking.ingest import exclusions, row_kinds, time_validation
from turncraft.turn_taking.ingest.clock_resolution import infer_resolutions
from turncraft.turn_taking.ingest.formats import get_input_format
from turncraft.turn_taking.ingest.language_detection import detect_session_languages
from turncraft.turn_taking.ingest.limits import (
    check_session_size,
)
from turncraft.turn_taking.ingest.ordering import EventSortKeys, find_group_starts, sort_events
from turncraft.turn_taking.ingest.parsed_rows import cast_to_schema, list_feature_fields
from turncraft.turn_taking.ingest.row_kinds import RowKind
from turncraft.turn_taking.ingest.schemas import EVENT_ORDER, EVENTS, SESSION_STATISTICS
from turncraft.turn_taking.ingest.settings import ParserConfig
from turncraft.turn_taking.ingest.snapshot_reconstruction import (
    reconstruct_snapshots,
    replay_incremental_edits,
)
from turncraft.turn_taking.ingest.text_columns import (
    fill_cleared_snapshots,
    merge_texts,
    normalize_line_ends,
    take_text,
)

type SessionIds = NDArray[np.object_]


class AssembledEvents(NamedTuple):
    events: pa.Table
    statistics: pa.Table
    exclusions: pa.Table


def assemble_events(config: ParserConfig, rows: pa.Table) -> AssembledEvents:
    """Return the events of `rows`, which must hold every row of its sessions, in any order."""
    schema = pa.schema([*EVENTS, EVENT_ORDER, *list_feature_fields(config)])
    counter = exclusions.ExclusionCounter()

    def build_empty_result() -> AssembledEvents:
        tables = schema.empty_table(), SESSION_STATISTICS.empty_table()
        return AssembledEvents(*tables, counter.build_table())

    if not rows.num_rows:
        return build_empty_result()
    rows = cast_to_schema(config, rows)
    ids, sessions = _encode_sessions(rows)
    is_listed = np.zeros(len(ids), bool)
    if config.exclude:
        is_listed[:] = [exclusions.matches_any_pattern(name, config.exclude) for name in ids]
        is_listed &= ids != ""
    counter.add_sessions("session", exclusions.EXCLUDED_BY_CONFIG, ids[is_listed])
    is_event, is_included = rows["_kind"].to_numpy() < RowKind.DROPPED.value, ~is_listed[sessions]
    metadata = rows.select(["session", "_kind", "reason", "text", "distance"])
    metadata = metadata.filter(is_included & ~is_event)
    metadata = metadata.set_column(0, "session", metadata["session"].cast(pa.string()))
    dropped = metadata.filter(pc.equal(metadata["_kind"], RowKind.DROPPED))
    counter.add_rows(
        "rows", dropped.select(["session", "reason", "text"]).rename_columns({"text": "detail"})
    )

    def drop_events(keys: EventSortKeys, mask: Mask, reason: str) -> EventSortKeys:
        counter.add_sessions("rows", reason, ids[keys.session[mask]])
        return keys[~mask] if mask.any() else keys

    # Keystroke offsets count the original line ends, so those are normalised after the replay.
    is_incremental = get_input_format(config.format).has_incremental_edits
    if not is_incremental:
        text_index = rows.column_names.index("text")
        rows = rows.set_column(text_index, "text", normalize_line_ends(rows["text"]))
    keys = EventSortKeys.from_rows(rows, sessions, is_included & is_event)
    keys = drop_events(*sort_events(rows, time_validation.resolve_clocks(rows, keys)), "duplicate")
    for reason, mask in _find_unusable_edits(rows, keys).items():
        keys = drop_events(keys, mask, reason)
    if is_incremental:
        keys, text, is_excluded = replay_incremental_edits(rows, keys, len(ids), counter)
        is_listed |= is_excluded
    else:
        text = _build_texts(rows, keys)

    starts = np.flatnonzero(find_group_starts(keys.session))
    has_events = np.bincount(keys.session[starts], minlength=len(ids)) > 0
    counter.add_sessions("session", "no events", filter(None, ids[~has_events & ~is_listed]))
    if not len(keys):
        return build_empty_result()
    events = _build_events(rows, keys, starts, ids, text, schema)
    statistics = _compute_statistics(rows, keys, starts, events, metadata)
    return AssembledEvents(events, statistics, counter.build_table())


def _encode_sessions(rows: pa.Table) -> tuple[SessionIds, Integers]:
    """Return the sorted session ids, and each row's index into them."""
    dictionary, codes = encode_dictionary(rows["session"])
    counts = np.bincount(codes, minlength=len(dictionary))
    sizes = np.bincount(codes, rows["_weight"].to_numpy())
    for code in (counts.argmax(), sizes.argmax()):
        check_session_size(dictionary[code].as_py(), counts[code], sizes[code])
    order = pc.sort_indices(dictionary).to_numpy()
    # The dictionary of a filtered table has sessions without rows.
    order = order[counts[order] > 0]
    ranks = np.zeros(len(dictionary), np.int64)
    ranks[order] = np.arange(len(order))
    return dictionary.to_numpy(zero_copy_only=False)[order], ranks.take(codes)


def _find_edits_with_content(rows: pa.Table, keys: EventSortKeys) -> Mask:
    """Return the mask of edits, except those that a live tutor logged by their time alone."""
    is_edit: Mask = keys.kind == RowKind.EDIT.value
    if rows["reason"].null_count < len(rows):
        is_edit &= ~convert_to_mask(pc.equal(rows["reason"], row_kinds.NO_REFERENCE))[
            keys.row_index
        ]
    return is_edit


def _find_unusable_edits(rows: pa.Table, keys: EventSortKeys) -> dict[str, Mask]:
    """Return a mask for each exclusion reason. Each indexes the events left by the previous one."""
    is_edit = _find_edits_with_content(rows, keys)
    has_distance = is_edit & keys.has_value(rows, "distance")
    has_text = is_edit & keys.has_value(rows, "text")
    starts = np.flatnonzero(find_group_starts(keys.session))
    session_has_distance, session_has_text = (
        np.logical_or.reduceat(mask, starts).repeat(np.diff(starts, append=len(keys)))
        for mask in (has_distance, has_text)
    )
    lacks_distance = is_edit & session_has_distance & ~has_distance
    is_empty = is_edit & ~session_has_distance & ~session_has_text
    return {
        "edit without a distance, in a session that gives them": lacks_distance,
        "edit in a session that gives no text or distance": is_empty[~lacks_distance],
    }


def _build_texts(rows: pa.Table, keys: EventSortKeys) -> pa.ChunkedArray:
    """Return each message's text, and the complete snapshot after each edit."""
    is_snapshot = _find_edits_with_content(rows, keys) & ~keys.has_value(rows, "distance")
    if rows["_part"].null_count < len(rows):
        snapshots = reconstruct_snapshots(rows, keys.row_index[is_snapshot])
        others = take_text(rows["text"], keys.row_index[~is_snapshot])
        return merge_texts(snapshots, others, ~is_snapshot)
    text = take_text(rows["text"], keys.row_index)
    return fill_cleared_snapshots(text, is_snapshot)


def _build_events(
    rows: pa.Table,
    keys: EventSortKeys,
    starts: Integers,
    ids: SessionIds,
    text: pa.ChunkedArray,
    schema: pa.Schema,
) -> pa.Table:
    counts = np.diff(starts, append=len(keys))
    columns = {
        "session": pa.array(ids, pa.string()).take(keys.session),
        "time": (keys.micros - keys.micros[starts].repeat(counts)) / SECOND,
        "actor": pa.array(row_kinds.ACTOR_NAMES).take(keys.kind),
        "event": pa.array(row_kinds.EVENT_NAMES).take(keys.kind),
        "text": text,
        "order": np.arange(len(keys)) - starts.repeat(counts),
    }
    for name in [name for name in schema.names if name not in columns]:
        column = rows[name]
        is_null = column.null_count == len(column)
        columns[name] = column[: len(keys)] if is_null else column.take(keys.row_index)
    return pa.table(columns, schema)


def _compute_statistics(
    rows: pa.Table, keys: EventSortKeys, starts: Integers, events: pa.Table, metadata: pa.Table
) -> pa.Table:
    start_micros = keys.micros[starts]
    durations = keys.micros[np.append(starts[1:], len(keys)) - 1] - start_micros
    time_validation.check_durations(rows, keys[starts], durations)

    def count_events(mask: Mask) -> Integers:
        return np.asarray(np.add.reduceat(mask.view(np.uint8), starts, dtype=np.int32), np.int64)

    def is_valid(name: str) -> Mask:
        return convert_to_mask(events[name].is_valid())

    ids = events["session"].take(starts).to_pylist()
    is_edit, is_message = keys.kind == RowKind.EDIT.value, keys.has_kind(row_kinds.MESSAGE_KINDS)
    has_no_date = keys[starts].get_column(rows, "_clock") < Clock.LOCAL.value
    feature_names = events.column_names[events.column_names.index(EVENT_ORDER.name) + 1 :]
    features = {name: count_events(is_valid(name)) for name in feature_names}
    _, final_snapshots = _find_first_and_last(is_edit & ~is_valid("distance"), starts)
    columns = {
        "session": ids,
        **_collect_labels_and_outcomes(metadata, ids),
        "start": pa.array(start_micros, pa.timestamp("us"), mask=has_no_date),
        "duration": durations / SECOND,
        "tutor_messages": count_events(keys.kind == RowKind.TUTOR_MESSAGE.value),
        "student_messages": count_events(keys.kind == RowKind.STUDENT_MESSAGE.value),
        "typing_events": count_events(keys.has_kind(row_kinds.TYPING_KINDS)),
        "edits": count_events(is_edit),
        "decisions": count_events(keys.kind == RowKind.DECISION.value),
        "status_events": count_events(keys.kind == RowKind.STATUS.value),
        "edits_with_distance": count_events(is_edit & is_valid("distance")),
        "features": [[name for name in features if features[name][i]] for i in range(len(ids))],
        "suspected_language": detect_session_languages(ids, events["text"], final_snapshots),
        "suspected_unit": time_validation.infer_time_units(rows, keys, starts, durations),
        **_compare_time_ranges(events["time"].to_numpy(), starts, is_message, is_edit),
    }
    for name, mask in (("message", is_message), ("edit", is_edit)):
        micros = infer_resolutions(keys.micros, starts, mask)
        columns[f"{name}_resolution"] = pa.array(micros / SECOND, mask=micros == 0)
    return pa.table(columns, SESSION_STATISTICS)


def _compare_time_ranges(times: Floats, starts: Integers, *masks: Mask) -> dict[str, pa.Array]:
    """Return each session's gap and offset between the time ranges of two `masks`."""
    firsts, lasts = np.stack([_find_first_and_last(mask, starts) for mask in masks], axis=1)
    minima, maxima, is_empty = times[firsts], times[lasts], (firsts < 0).any(axis=0)
    sums = minima + maxima
    return {
        "chat_apart": pa.array(minima.max(axis=0) - maxima.min(axis=0), mask=is_empty),
        "chat_offset": pa.array((sums[1] - sums[0]) / 2, mask=is_empty),
    }


def _find_first_and_last(mask: Mask, starts: Integers) -> Integers:
    """Return two rows: the index of each session's first and last event in `mask`, or else -1."""
    indices = np.append(np.flatnonzero(mask), -1)
    bounds = np.searchsorted(indices[:-1], np.append(starts, len(mask)))
    return np.where(np.diff(bounds) > 0, indices[[bounds[:-1], bounds[1:] - 1]], -1)


def _collect_labels_and_outcomes(metadata: pa.Table, ids: list[str]) -> dict[str, list[Any]]:
    labels: dict[tuple[str, str], set[str]] = {}
    scores: dict[str, float] = {}
    for row in metadata.filter(pc.not_equal(metadata["_kind"], RowKind.DROPPED)).to_pylist():
        session = row["session"]
        if row["_kind"] == RowKind.LABEL:
            labels.setdefault((session, row["reason"]), set()).add(row["text"])
        else:
            scores[session] = max(row["distance"], scores.get(session, -np.inf))

    def join_labels(session: str, name: str) -> str | None:
        values = sorted(labels[session, name])
        # Tutors who share a session count as one team.
        if len(values) > 1 and name != "tutor":
            raise InputError(
                f'Session "{session}" has more than one {name} in the logs: "{values[0]}" and '
                f'"{values[1]}". Key sessions by both, with columns: '
                f"{{session: [session, {name}]}}, or skip that column: {{{name}: []}}."
            )
        return "+".join(values) or None

    columns = {
        name: [join_labels(session, name) if (session, name) in labels else None for session in ids]
        for name in row_kinds.LABEL_COLUMNS
    }
    return {**columns, "outcome": list(map(scores.get, ids))}
