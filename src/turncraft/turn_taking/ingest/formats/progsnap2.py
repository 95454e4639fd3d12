"""ProgSnap2 (CSSPLICE), the standard for programming-process logs, with its common deviations."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

lazy import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc
lazy from numpy.typing import NDArray

from turncraft.errors import InputError
from turncraft.tabular.files import require_path
from turncraft.turn_taking.ingest import row_kinds
from turncraft.turn_taking.ingest.formats import TEXT_KEYS, TIME_KEYS, InputFormat
from turncraft.turn_taking.ingest.row_kinds import RowKind
lazy from turncraft.tabular import raw_batch
lazy from turncraft.tabular.header import ColumnSpec, normalize_name
lazy from turncraft.tabular.numbers import parse_numbers
lazy from turncraft.tabular.raw_batch import Mask, RawBatch, build_composite_key
lazy from turncraft.tabular.times import MINUTE, Clock, ParsedTimes, parse_times
lazy from turncraft.turn_taking.ingest import parsed_rows
lazy from turncraft.turn_taking.ingest.formats._progsnap2_code_states import Lookup, open_states
lazy from turncraft.turn_taking.ingest.formats._progsnap2_dataset import Dataset, open_dataset
lazy from turncraft.turn_taking.ingest.formats._progsnap2_main_table import (
    CODE_COLUMNS,
    KEYSTROKES,
    SUBMISSIONS,
    TIME_COLUMNS,
    MainTableCounts,
    count_values,
    has_keystroke,
    match_values,
    parse_delete_lengths,
)
lazy from turncraft.turn_taking.ingest.settings import EventSource, ParserConfig

COLUMNS = (
    *("session", "task", "tutor", "SubjectID", "ProblemID", "AssignmentID", "EventType"),
    *("EventID", "Order", "EditType", "Score", "InterventionCategory", "InterventionMessage"),
    *("CodeStateID", "CodeStateSection", "DestinationCodeStateSection"),
    *("InsertText", "DeleteText", "DeleteLength", "SourceLocation"),
    *("ProjectID", "TeamID", "EventInitiator", "LoggingErrorID"),
    *("ClientTimezone", "ServerTimezone"),
)
STATE_KEY = ("CodeStateID", "SubjectID", "ProjectID")
INSTRUCTORS = ("InstructorDirectAction", "InstructorIndirectAction")
TEAM_MEMBERS = ("TeamMemberDirectAction", "TeamMemberIndirectAction")
LOGGING_ERROR = "marked with a LoggingErrorID"
HELP_REQUESTS = ("X-HintRequest", "X-HelpRequest", "File.RequestHelp")
FILE_CHANGES = {
    "File.Delete": row_kinds.DELETE,
    "File.Rename": row_kinds.RENAME,
    "File.Copy": row_kinds.COPY,
}
# Their `Score` is that of one test case, so it is not an outcome.
SINGLE_TESTS = ("Run.Test", "Debug.Test")


def _parse_dataset(config: ParserConfig, source: EventSource, path: str) -> Iterator[pa.Table]:
    names = (*COLUMNS, *CODE_COLUMNS, *TIME_COLUMNS, *config.tutor_moves, *config.extra_features)
    required = [["EventType"], ["SubjectID"], [*TIME_COLUMNS[1:], "time"]]
    required += [[name] for name in config.tutor_moves]
    columns = ColumnSpec(names, required, source.columns)
    with open_dataset(path) as dataset:
        table = dataset.find_table("MainTable")
        assert table
        counts = count_values(table.read_batches(source, columns), _list_edit_types(source))
        with open_states(dataset, counts.example_states, source.encoding) as lookup:
            parser = _MainTableParser(config, counts, lookup, dataset)
            for batch in table.read_batches(source, columns):
                yield from parser.parse_batch(_add_session_columns(batch, source))


def _list_edit_types(source: EventSource) -> tuple[str, ...]:
    return ("File.Edit", *source.event_names.edit)


def _add_session_columns(batch: RawBatch, source: EventSource) -> RawBatch:
    """Add `session`, `student` and `task`. By default a session is a subject and a problem."""
    is_unknown = pa.array(match_values(batch, "SubjectID", "UNKNOWN"))
    student = pc.if_else(is_unknown, None, batch.get_identifiers("SubjectID"))
    task = pc.coalesce(batch.get_labels("ProblemID"), batch.get_labels("AssignmentID"))
    columns = {**batch.columns, "student": student}
    if "session" not in source.columns:
        has_tasks = "ProblemID" in batch or "AssignmentID" in batch
        session = build_composite_key([student, task]) if has_tasks else student
        columns["session"] = pc.if_else(student.is_valid(), session, None)
    else:
        columns["session"] = pc.if_else(is_unknown, None, batch.get_identifiers("session"))
    if "task" not in source.columns:
        # A session may span several problems, unless the problem is part of its key.
        keys = list(map(normalize_name, source.columns.get("session", ["ProblemID"])))
        if "problemid" in keys or "assignmentid" in keys:
            columns["task"] = task if "problemid" in keys else batch.get_labels("AssignmentID")
    return replace(batch, columns=columns)


def _find_exclusion_reasons(batch: RawBatch) -> NDArray[np.object_]:
    """Return why each row is not the subject's own action, or None if it is."""
    reasons = np.full(len(batch), None, object)
    is_team = pc.equal(batch.get_labels("TeamID"), batch.get_labels("SubjectID"))
    by_member = match_values(batch, "EventInitiator", *TEAM_MEMBERS)
    reasons[by_member & ~raw_batch.convert_to_mask(is_team)] = "initiated by a team member"
    reasons[match_values(batch, "EventInitiator", *INSTRUCTORS)] = "initiated by an instructor"
    reasons[match_values(batch, "EventType", "File.Create")] = "initial content of a file"
    reasons[~batch.is_blank("LoggingErrorID")] = LOGGING_ERROR
    return reasons


class _MainTableParser:
    def __init__(
        self, config: ParserConfig, counts: MainTableCounts, lookup: Lookup | None, dataset: Dataset
    ) -> None:
        self.config, self.source = config, config.sources[0]
        self.lookup = lookup and lru_cache(64)(lookup)
        self.time_column = counts.select_time_column()
        code_column, has_edits = counts.select_code_column(has_states=bool(lookup))
        if not code_column and counts.times[self.time_column]:
            remedy = "Add one, or set columns: {Code: your_name}."
            if dataset.is_database_only:
                remedy += " If CodeStates is beside the database, set path to their directory."
            raise InputError(
                f"{self.source.path} has no code: no CodeStates table, directories or repository, "
                f"and no column Code or InsertText. {remedy}"
            )
        self.code_column = code_column or KEYSTROKES
        self.edit_types = _list_edit_types(self.source) if has_edits else SUBMISSIONS
        self.change = None if has_edits else row_kinds.IF_CHANGED
        self.has_state_ids = bool(counts.edits["CodeStateID"])
        metadata = dataset.read_metadata(self.source.encoding)
        self.has_order = metadata.get("EventOrderScope") != "None"

    def parse_batch(self, batch: RawBatch) -> Iterator[pa.Table]:
        """Yield the parsed rows of a batch of the main table."""
        yield self._build_dropped(batch, batch.is_blank("session"), "no subject")
        batch = batch.filter_rows(~batch.is_blank("session"))
        if not len(batch):
            return
        match_type = partial(match_values, batch, "EventType")
        yield from parsed_rows.build_label_rows(self.config, batch)
        reasons = _find_exclusion_reasons(batch)
        is_erroneous = reasons == LOGGING_ERROR
        scored = batch.select_columns("session", "Score")
        yield self._build_best_scores(
            scored.filter_rows(~match_type(*SINGLE_TESTS) & ~is_erroneous)
        )

        names = self.source.event_names
        is_edit = match_type(*self.edit_types) | self._match_file_changes(batch)
        is_intervention = match_type("Intervention")
        is_grade = is_intervention & match_values(batch, "InterventionCategory", "EarnedGrade")
        masks = {
            RowKind.STUDENT_TYPING: match_type(*names.typing),
            RowKind.STUDENT_MESSAGE: match_type(*HELP_REQUESTS, *names.message) & ~is_edit,
            RowKind.TUTOR_MESSAGE: is_intervention & ~is_grade,
            RowKind.STATUS: np.zeros(len(batch), bool),
        }
        for column, values in self.config.tutor_moves.items():
            masks[RowKind.TUTOR_MESSAGE] |= match_values(batch, column, *values)
        for feature in self.config.extra_features:
            masks[RowKind.STATUS] |= ~np.isnan(parse_numbers(batch, feature))

        is_used = np.logical_or.reduce([is_edit, *masks.values()])
        has_time = ~batch.is_blank(self.time_column)
        yield self._build_dropped(batch, is_grade & ~is_used, "a grade, not a tutor move")
        yield self._build_dropped(batch, ~is_used & ~is_grade, "unused event type")
        yield self._build_dropped(batch, is_used & ~has_time, f"no {self.time_column}")
        # An excluded edit still changes the work, so the replay drops it after applying it.
        if (is_edit & has_time).any():
            yield from self._parse_edits(batch.filter_rows(is_edit & has_time))
        is_by_student = masks[RowKind.STUDENT_TYPING] | masks[RowKind.STUDENT_MESSAGE]
        is_excluded = is_used & (is_erroneous | (is_by_student & reasons.astype(bool)))
        is_counted = is_excluded & has_time & ~is_edit
        yield self._build_dropped(batch, is_counted, reasons[is_counted])
        for kind, mask in masks.items():
            if (is_event := mask & has_time & ~is_excluded).any():
                yield self._build_events(batch.filter_rows(is_event), kind)

    def _match_file_changes(self, batch: RawBatch) -> Mask:
        """Return the rows that create, delete, rename or copy a file, if states lack that."""
        match_type = partial(match_values, batch, "EventType")
        if self.code_column == "CodeStateID":
            return np.zeros(len(batch), bool)
        if self.code_column == KEYSTROKES:
            return match_type(*FILE_CHANGES) | (match_type("File.Create") & has_keystroke(batch))
        is_created = match_type("File.Create") & ~batch.is_blank(self.code_column)
        return (match_type(*FILE_CHANGES) | is_created) & ~batch.is_blank("CodeStateSection")

    def _build_dropped(
        self, batch: RawBatch, mask: Mask, reason: str | NDArray[np.object_]
    ) -> pa.Table:
        batch = batch.filter_rows(mask)
        return parsed_rows.build_metadata_rows(
            self.config, batch, RowKind.DROPPED, reason=reason, text=batch.get_labels("EventType")
        )

    def _build_best_scores(self, batch: RawBatch) -> pa.Table:
        scores = parse_numbers(batch, "Score", percent_of=1)
        batch.raise_for_invalid_rows(
            (scores < 0) | (scores > 1 + 1e-9),
            "Score",
            "is outside [0, 1], the range that ProgSnap2 specifies. Rescale it and leave missing "
            "scores blank, or skip it with columns: {Score: []} and give outcomes under sessions:.",
        )
        ranked = np.argsort(-scores)[: np.count_nonzero(~np.isnan(scores))]
        _, sessions = raw_batch.encode_dictionary(batch.get_labels("session"))
        best = ranked[np.unique(sessions[ranked], return_index=True)[1]]
        return parsed_rows.build_metadata_rows(
            self.config, batch.take_rows(best), RowKind.SCORE, distance=scores[best]
        )

    def _parse_edits(self, batch: RawBatch) -> Iterator[pa.Table]:
        if self.lookup and self.code_column == "CodeStateID":
            for chunk, texts in _load_code_states(batch, self.lookup):
                exists = raw_batch.convert_to_mask(texts.is_valid())
                yield self._build_dropped(chunk, ~exists, "code state not found")
                if len(edits := chunk.filter_rows(exists)):
                    yield self._build_events(edits, text=texts.drop_null(), _change=self.change)
            return
        # The specification describes DeleteText as a column of File.Delete too.
        deletes_text = has_keystroke(batch) & ~batch.is_blank("SourceLocation")
        is_file_change = np.zeros(len(batch), bool)
        for event_type, change in FILE_CHANGES.items():
            mask = match_values(batch, "EventType", event_type) & ~deletes_text
            is_file_change |= mask
            if len(changes := batch.filter_rows(mask)):
                part = changes.get_labels("CodeStateSection")
                destination = changes.get_labels("DestinationCodeStateSection")
                yield self._build_events(changes, text=destination, _part=part, _change=change)
        parse = self._parse_keystrokes if self.code_column == KEYSTROKES else self._parse_code
        yield from parse(batch.filter_rows(~is_file_change))

    def _parse_code(self, batch: RawBatch) -> Iterator[pa.Table]:
        # Blank code is a cleared editor, unless the row is a submission or its state is unknown.
        has_state = ~batch.is_blank("CodeStateID") if self.has_state_ids else True
        is_unknown = batch.is_blank(self.code_column) & ~np.logical_and(has_state, not self.change)
        yield self._build_dropped(batch, is_unknown, "code not logged")
        if len(batch := batch.filter_rows(~is_unknown)):
            text, part = batch.get_text(self.code_column), batch.get_labels("CodeStateSection")
            yield self._build_events(batch, text=text, _part=part, _change=self.change)

    def _parse_keystrokes(self, batch: RawBatch) -> Iterator[pa.Table]:
        is_keystroke = has_keystroke(batch)
        yield self._build_dropped(batch, ~is_keystroke, "no text inserted or deleted")
        if len(batch := batch.filter_rows(is_keystroke)):
            # The offset of an edit is a lower bound and a fair estimate of the snapshot's size.
            digits = pc.extract_regex(batch.get_labels("SourceLocation"), r"^(?P<offset>\d{1,6})")
            offsets = pc.struct_field(digits, "offset").cast(pa.int64()).fill_null(0).to_numpy()
            is_created = match_values(batch, "EventType", "File.Create")
            yield self._build_events(
                batch,
                text=batch.get_text("InsertText"),
                _removed=batch.get_text("DeleteText"),
                _removed_length=parse_delete_lengths(batch),
                _location=batch.get_labels("SourceLocation"),
                _part=batch.get_labels("CodeStateSection"),
                _change=pc.if_else(is_created, None, row_kinds.KEYSTROKE),
                _weight=2 * offsets + 1000,
            )

    def _build_events(
        self, batch: RawBatch, kind: RowKind = RowKind.EDIT, **columns: Any
    ) -> pa.Table:
        row_numbers = batch.row_numbers
        has_order = self.has_order and "Order" in batch
        order = parse_numbers(batch, "Order") if has_order else row_numbers.astype(float)
        # Published data sets reuse ids, so a duplicate must match in these and in its content.
        identity = [batch.columns[name] for name in ("EventID", "Order") if name in batch]
        identity = identity or [pa.chunked_array([row_numbers])]
        identity += [batch.get_text("EventType"), batch.get_text("EditType")]
        columns |= {"session": batch.get_labels("session"), "_kind": int(kind), "_order": order}
        columns["_id"] = build_composite_key(identity)
        if kind == RowKind.EDIT:
            columns["reason"] = _find_exclusion_reasons(batch)
        if kind == RowKind.TUTOR_MESSAGE:
            text = batch.get_text("InterventionMessage")
            columns["text"] = pc.if_else(pc.equal(text, ""), None, text)
        if kind == RowKind.STATUS:
            columns |= {name: parse_numbers(batch, name) for name in self.config.extra_features}
        times = _parse_zoned_times(batch, self.time_column, self.source)
        return parsed_rows.build_rows(self.config, batch.source.name, row_numbers, times, columns)


def _load_code_states(batch: RawBatch, lookup: Lookup) -> Iterator[tuple[RawBatch, pa.Array]]:
    """Yield rows and their code in chunks, because the code is far larger than the rows."""
    # Sorted, the rows of one Git repository are consecutive.
    batch = batch.take_rows(np.lexsort([batch.encode_labels(name)[1] for name in STATE_KEY[1:]]))
    keys = zip(
        *(batch.get_labels(name).fill_null("").to_pylist() for name in STATE_KEY), strict=True
    )
    texts: list[str | None] = []
    size = 0
    for end, (state, subject, project) in enumerate(keys, 1):
        texts.append(lookup(state, subject, project) if state else None)
        size += len(texts[-1] or "")
        if size > raw_batch.BATCH_BYTES or end == len(batch):
            chunk = batch.take_rows(np.arange(end - len(texts), end))
            yield chunk, pa.array(texts, pa.large_string())
            texts, size = [], 0


def _parse_zoned_times(batch: RawBatch, column: str, source: EventSource) -> ParsedTimes:
    """Parse the times in `column`. A separate column holds each one's UTC offset or zone name."""
    zone_column = column.replace("Timestamp", "Timezone") if "Timestamp" in column else ""
    zones, codes = batch.encode_labels(zone_column)
    unit = source.time_unit or ("seconds" if column == "X-ElapsedTime" else None)
    times = ParsedTimes.from_micros(Clock.LOCAL, np.zeros(len(batch), np.int64))
    for code, zone in enumerate(zones):
        group = batch.select_columns(column, zone_column).filter_rows(codes == code)
        offset = re.fullmatch(r"(?:UTC|GMT|Z)?(?:([+-]?)(\d\d?):?(\d\d)?)?", zone) if zone else None
        overrides = {"timezone": None if offset else zone or source.timezone, "time_unit": unit}
        try:
            options = source.parse_values(source.model_dump() | overrides)
        except InputError:
            message = f"is not an offset or a time zone. Skip it: columns: {{{zone_column}: []}}."
            group.raise_for_row(0, zone_column, message)
        parsed = parse_times(group, column, options)
        if offset:
            sign = -1 if offset[1] == "-" else 1
            shift = sign * (60 * int(offset[2] or 0) + int(offset[3] or 0)) * MINUTE
            is_local = parsed.clock == Clock.LOCAL
            clocks = np.where(is_local, Clock.UNIVERSAL, parsed.clock)
            parsed = parsed._replace(micros=parsed.micros - is_local * shift, clock=clocks)
        times.set_rows(codes == code, parsed)
    return times


FORMAT = InputFormat(
    _parse_dataset,
    list_files=lambda path: [str(require_path(path))],
    optional_keys=("sessions", "columns", "event_names", "tutor_moves", *TEXT_KEYS, *TIME_KEYS),
    has_incremental_edits=True,
)
