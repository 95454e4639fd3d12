"""The `events` format: one row per message, edit or decision, with standard or mapped names."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

lazy import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from turncraft.errors import InputError
from turncraft.turn_taking.ingest.formats import TEXT_KEYS, TIME_KEYS, InputFormat
from turncraft.turn_taking.ingest.row_kinds import LABEL_COLUMNS, NO_REFERENCE, RowKind
lazy from turncraft.tabular.header import ColumnSpec
lazy from turncraft.tabular.labels import fold_label
lazy from turncraft.tabular.numbers import MISSING_VALUES, parse_numbers
lazy from turncraft.tabular.raw_batch import Floats, Mask, RawBatch, convert_to_mask
lazy from turncraft.tabular.reader import read_batches
lazy from turncraft.tabular.times import MICROS_PER_UNIT, SECOND, ParsedTimes, parse_times
lazy from turncraft.turn_taking.ingest import escaped_text, parsed_rows
lazy from turncraft.turn_taking.ingest.formats._event_kinds import RowKinds, classify_rows
lazy from turncraft.turn_taking.ingest.settings import EventSource, ParserConfig
lazy from turncraft.turn_taking.ingest.text_columns import set_validity

PROBABILITY_COLUMNS = ("probability", "baseline_probability")
DECISION_LABELS = ("reason", "style", "policy_id", "design")
DECISION_COLUMNS = ("speak", *PROBABILITY_COLUMNS, *DECISION_LABELS)
COLUMNS = (
    *("session", "time", "actor", "event", "text", "distance", "order", "file"),
    *("typing_start", "typing_duration", *DECISION_COLUMNS, *LABEL_COLUMNS),
)
# A table that maps the first two has a student's message and the tutor's reply in each row.
EXCHANGE_COLUMNS = ("request", "response", "response_time")
MAX_TYPING_SECONDS = 1800
_MAPPING_HINT = (
    "If each file or directory is a session, map session to _file or _directory. If a row holds "
    "two messages, map {request: your_name, response: your_name}."
)


def parse_events(config: ParserConfig, source: EventSource, data: Any) -> Iterator[pa.Table]:
    """Yield the parsed rows of `data`: a path, a DataFrame, an Arrow table or a list of dicts."""
    table_name = data if isinstance(data, str) else source.path
    constant = [name for name in ("actor", "event") if getattr(source, name)]
    exchange = [name for name in EXCHANGE_COLUMNS if source.columns.get(name)]
    if exchange:
        if constant or exchange[:2] != ["request", "response"]:
            raise InputError(
                f"{table_name}: columns must map both request and response, and the table must "
                "set neither actor: nor event:."
            )
        constant = ["actor", "event", "text"]
    optional = [*constant, "actor"] if source.event in ("edit", "status") else constant
    score = ["score"] if source.full_score is not None else []
    if "score" in source.columns and not score and "score" not in config.extra_features:
        raise InputError(f"{table_name}: columns maps score, which requires full_score to be set.")
    names = [
        name
        for name in (*COLUMNS, *score, *exchange, *config.extra_features)
        if name not in constant
    ]
    required = [[name] for name in (*COLUMNS[:4], *score, *exchange[:2]) if name not in optional]
    columns = ColumnSpec(
        names, required, source.columns, group_keys=("session", *LABEL_COLUMNS), hint=_MAPPING_HINT
    )
    for batch in read_batches(data, table_name, source, columns):
        parse_batch = _parse_exchanges if exchange else _parse_batch
        yield parsed_rows.concat_rows(parse_batch(config, source, batch))


def _parse_exchanges(
    config: ParserConfig, source: EventSource, batch: RawBatch
) -> Iterator[pa.Table]:
    """Yield a message for each request and each response. The other columns are the request's."""
    time_name = "response_time" if "response_time" in batch else "time"
    request = {**batch.columns, "text": batch.columns["request"]}
    response = {**batch.select_columns("session", "order", *LABEL_COLUMNS).columns}
    response |= {"text": batch.columns["response"], "time": batch.columns[time_name]}
    for name, actor, columns in (("request", "student", request), ("response", "tutor", response)):
        is_blank = batch.is_blank(name)
        if is_blank.any():
            dropped = batch.filter_rows(is_blank)
            reason = f"empty {name}"
            yield parsed_rows.build_metadata_rows(config, dropped, RowKind.DROPPED, reason=reason)
        messages = replace(batch, columns=columns).filter_rows(~is_blank)
        update = {"actor": actor, "event": "message"}
        yield from _parse_batch(config, source.model_copy(update=update), messages)


def _parse_batch(config: ParserConfig, source: EventSource, batch: RawBatch) -> Iterator[pa.Table]:
    if source.text_format == "escaped" and "text" in batch:
        decoded = escaped_text.decode_texts(batch.get_text("text"))
        batch = replace(batch, columns={**batch.columns, "text": decoded})
    names = filter(batch.__contains__, config.extra_features)
    features = {name: _parse_feature(config, batch, name) for name in names}
    has_features = np.zeros(len(batch), bool)
    for values in features.values():
        has_features |= convert_to_mask(values.is_valid())
    kinds, excluded = classify_rows(batch, source)
    is_unmeasured = np.zeros(len(batch), bool)
    if "reason" in batch:
        is_unmeasured = convert_to_mask(pc.equal(batch.get_text("reason"), NO_REFERENCE))
        is_unmeasured = is_unmeasured & (kinds == RowKind.EDIT.value)
    distances = _parse_distances(batch, kinds, source)
    is_empty = (kinds == RowKind.STATUS.value) & np.isnan(distances)
    excluded["status without a distance or a value of extra_features", ""] = is_empty
    kinds[is_empty] = RowKind.DROPPED
    if "text" in batch:
        # Where a file type distinguishes null from empty text, only the latter clears the work.
        is_null = convert_to_mask(batch.columns["text"].is_null())
        is_null_edit = (
            (kinds == RowKind.EDIT.value) & np.isnan(distances) & is_null & ~is_unmeasured
        )
        excluded["edit whose text is null", ""] = is_null_edit
        kinds[is_null_edit] = RowKind.DROPPED
    # A row of any kind, such as a compiler's, may report the value of an extra feature.
    kinds[(kinds == RowKind.DROPPED.value) & has_features] = RowKind.STATUS
    for (reason, detail), mask in excluded.items():
        if (mask & ~has_features).any():
            dropped = batch.select_columns("session").filter_rows(mask & ~has_features)
            yield parsed_rows.build_metadata_rows(
                config, dropped, RowKind.DROPPED, reason=reason, text=detail
            )
    is_kept = kinds != RowKind.DROPPED.value
    if not is_kept.any():
        return
    if not is_kept.all():
        batch, kinds, distances = batch.filter_rows(is_kept), kinds[is_kept], distances[is_kept]
    sessions = batch.encode_identifiers("session")
    if sessions.null_count:
        is_null = convert_to_mask(sessions.is_null())
        batch.raise_for_invalid_rows(is_null, "session", "is empty. Every event needs a session.")
    times = _parse_shifted_times(batch, "time", source)
    columns = {"session": sessions, "_kind": kinds, "distance": distances}
    columns |= _parse_content(batch, kinds, np.isnan(distances), source)
    columns |= _parse_decisions(batch, kinds == RowKind.DECISION.value)
    if is_unmeasured.any():
        reasons = columns.get("reason", pa.nulls(len(batch), pa.string()))
        columns["reason"] = pc.if_else(is_unmeasured[is_kept], NO_REFERENCE, reasons)
    columns |= {name: values.filter(is_kept) for name, values in features.items()}
    if "order" in batch:
        columns["_order"] = parse_numbers(batch, "order")
    yield parsed_rows.build_rows(config, batch.source.name, batch.row_numbers, times, columns)
    yield from _derive_typing_events(config, source, batch, kinds, times)
    yield from parsed_rows.build_label_rows(config, batch)


def _parse_shifted_times(batch: RawBatch, name: str, source: EventSource) -> ParsedTimes:
    times = parse_times(batch, name, source)
    offset = round((source.time_offset or 0) * SECOND)
    return times._replace(micros=times.micros + offset) if offset else times


def _parse_feature(config: ParserConfig, batch: RawBatch, name: str) -> pa.Array:
    """Return an extra feature's numbers, or its categories as the config spells them."""
    if (categories := config.categories.get(name)) is None:
        return pa.array(parse_numbers(batch, name), from_pandas=True)
    lookup = dict.fromkeys(MISSING_VALUES) | {fold_label(label): label for label in categories}
    values, codes = batch.encode_labels(name)
    keys = list(map(fold_label, values))
    message = f"is not one of its categories: {', '.join(categories)}. Add it in extra_features."
    batch.raise_for_invalid_rows(
        np.array([key not in lookup for key in keys], bool)[codes], name, message
    )
    return pa.array([lookup.get(key) for key in keys], pa.string()).take(codes)


def _is_message(kinds: RowKinds) -> Mask:
    return np.asarray(
        (kinds == RowKind.TUTOR_MESSAGE.value) | (kinds == RowKind.STUDENT_MESSAGE.value)
    )


def _parse_content(
    batch: RawBatch, kinds: RowKinds, lacks_distance: Mask, source: EventSource
) -> dict[str, Any]:
    """Return the text of edits and messages, and the file that each edit applies to."""
    is_edit, is_message = kinds == RowKind.EDIT.value, _is_message(kinds)
    columns = {}
    if "text" in batch:
        columns["text"] = batch.get_text("text")
        _check_unclosed_quotes(batch, is_message)
        # Assembly decides, per session, whether an edit without text cleared the work.
        has_text = pc.binary_length(columns["text"]).fill_null(0).to_numpy() > 0
        if source.text_format is None:
            escaped_text.check_snapshots(batch, is_edit & has_text & lacks_distance)
        columns["text"] = set_validity(columns["text"], (is_edit | is_message) & has_text)
    elif "distance" not in batch and source.full_score is None:
        message = 'is an edit, but there is no column "text" or "distance". '
        message += "Map yours in the config, as in columns: {text: code}."
        batch.raise_for_invalid_rows(is_edit, "event", message)
    if "file" in batch:
        columns["_part"] = set_validity(batch.get_labels("file"), is_edit & ~batch.is_blank("file"))
    return columns


def _parse_distances(batch: RawBatch, kinds: RowKinds, source: EventSource) -> Floats:
    """Return the distance on each edit, status and decision row, and NaN elsewhere."""
    distances = np.full(len(batch), np.nan)
    is_work = (kinds == RowKind.EDIT.value) | (kinds == RowKind.STATUS.value)
    is_read = kinds == RowKind.DECISION.value
    if (full_score := source.full_score) is not None:
        scored = batch.select_columns("score").filter_rows(is_work)
        distances[is_work] = full_score - parse_numbers(scored, "score", percent_of=full_score)
        message = f"is above full_score: {full_score:g}."
        scored.raise_for_invalid_rows(distances[is_work] < 0, "score", message)
    else:
        is_read |= is_work
    if "distance" in batch:
        batch = batch.select_columns("distance").filter_rows(is_read)
        distances[is_read] = values = parse_numbers(batch, "distance")
        batch.raise_for_invalid_rows(values < 0, "distance", "is negative.")
    return distances


def _check_unclosed_quotes(batch: RawBatch, is_message: Mask) -> None:
    """An unescaped quote at the start of a message makes the following rows part of its text."""
    separator = batch.source.separator
    if separator is None or not is_message.any():
        return
    messages = batch.get_text("text").filter(is_message)
    is_multiline = convert_to_mask(pc.match_substring(messages, "\n"))
    for index in np.flatnonzero(is_message)[is_multiline].tolist():
        session = batch.get_text("session")[index].as_py()
        for line in batch.get_text("text")[index].as_py().split("\n")[1:]:
            fields = line.split(separator)
            if len(fields) >= batch.source.column_count and session in fields:
                message = "holds later rows of the file. Close its quote, and double those in it."
                batch.raise_for_row(index, "text", message)


def _parse_decisions(batch: RawBatch, is_decision: Mask) -> dict[str, Any]:
    if not is_decision.any():
        return {}
    batch = batch.select_columns(*DECISION_COLUMNS).filter_rows(is_decision)
    speak = parse_numbers(batch, "speak")
    batch.raise_for_invalid_rows((speak != 0) & (speak != 1), "speak", "is not true or false.")
    columns = {name: batch.get_labels(name) for name in DECISION_LABELS}
    columns["speak"] = pa.array(speak == 1)
    for name in PROBABILITY_COLUMNS:
        values = parse_numbers(batch, name, percent_of=1)
        batch.raise_for_invalid_rows((values < 0) | (values > 1), name, "is not from 0 to 1.")
        columns[name] = pa.array(values, from_pandas=True)
    indices = pa.array(np.cumsum(is_decision) - 1, mask=~is_decision)
    columns = {name: column.take(indices) for name, column in columns.items()}
    sizes = (pc.binary_length(columns[name]).fill_null(0).to_numpy() for name in DECISION_LABELS)
    return columns | {"_weight": sum(sizes)}


def _derive_typing_events(
    config: ParserConfig, source: EventSource, batch: RawBatch, kinds: RowKinds, sent: ParsedTimes
) -> Iterator[pa.Table]:
    """Yield a typing event for each message that has a `typing_start` or `typing_duration`."""
    name = next(filter(batch.__contains__, ("typing_start", "typing_duration")), None)
    if name is None or not (has_value := _is_message(kinds) & ~batch.is_blank(name)).any():
        return
    batch, kinds, sent = batch.filter_rows(has_value), kinds[has_value], sent.filter_rows(has_value)
    if name == "typing_start":
        starts = _parse_shifted_times(batch, name, source)
        is_late = starts.micros > sent.micros + sent.fold_minutes * np.int64(60 * SECOND)
        message = "is after the message was sent. Check its column and time zone."
        batch.raise_for_invalid_rows(is_late, name, message)
        is_valid = np.ones(len(batch), bool)
    else:
        unit = "seconds" if pa.types.is_duration(batch.columns[name].type) else source.typing_unit
        durations = parse_numbers(batch, name) * MICROS_PER_UNIT[unit]
        batch.raise_for_invalid_rows(
            (durations < 0) | (durations > MAX_TYPING_SECONDS * SECOND),
            name,
            f"is not from 0 to {MAX_TYPING_SECONDS} seconds. If it is in milliseconds, set "
            "typing_unit: milliseconds in the config.",
        )
        is_valid = ~np.isnan(durations)
        micros = np.rint(np.nan_to_num(durations)).astype(np.int64)
        starts = sent._replace(micros=sent.micros - micros)
    is_tutor = kinds == RowKind.TUTOR_MESSAGE.value
    columns = {"session": batch.get_identifiers("session"), "_order": parse_numbers(batch, "order")}
    columns["_kind"] = np.where(is_tutor, RowKind.TUTOR_TYPING, RowKind.STUDENT_TYPING)
    rows = parsed_rows.build_rows(config, batch.source.name, batch.row_numbers, starts, columns)
    yield rows.filter(is_valid)


FORMAT = InputFormat(
    parse_events,
    required_key="events",
    optional_keys=("sessions", "columns", "actors", "event_names", *TEXT_KEYS, *TIME_KEYS),
    allows_distances=True,
    has_user_tables=True,
)
