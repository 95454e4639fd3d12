"""Guess the mapping of a table of events."""

import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from turncraft.tabular.header import KEY_COLUMN, normalize_name
from turncraft.turn_taking.ingest.guessing.actors import find_actor_column, infer_actors
from turncraft.turn_taking.ingest.guessing.entries import Entry, Guess
from turncraft.turn_taking.ingest.guessing.samples import TableSample
from turncraft.turn_taking.ingest.guessing.vocabulary import (
    ACTOR_WORDS,
    EVENT_WORDS,
    classify_label,
    find_column,
    list_matching_columns,
)
from turncraft.turn_taking.ingest.row_kinds import EVENT_NAMES

MAX_EVENT_LABELS = 50
_CLOCK_TIME = r".{0,20}\d:\d\d.{0,25}|\d{8}T\d{4}.{0,16}"
_NUMBER = r"-?\d+([.,]\d+)?([eE]\+?\d+)?"


class EventMapping(NamedTuple):
    """A table's config `entry` without its path, and its columns by standard name."""

    sample: TableSample
    entry: Entry
    columns: dict[str, list[str]]


def infer_event_mapping(sample: TableSample, known_sessions: set[str]) -> EventMapping | None:
    """Return the mapping of `sample`, or None if it holds no events.

    `known_sessions` are the session ids of the tables that were mapped before.
    """
    if not (time := _find_time_column(sample)):
        return None
    # A nested object, or an array of rows, is no label.
    names = [name for name in sample.names if name != time and not _is_nested(sample, name)]
    columns, entry = _infer_content(sample, names)
    if not columns:
        return None
    columns = {"time": time} | columns
    names = [name for name in names if name not in columns.values()]
    session = _infer_session(sample, names, columns.get("actor"), known_sessions)
    parts = {"session": session.value} | {role: [name] for role, name in columns.items()}
    sessions = list(map("/".join, zip(*map(sample.get_column, session.value), strict=True)))
    for role in ("student", "task"):
        candidates = list_matching_columns(role, names)
        if constant := [name for name in candidates if _is_constant(sample, name, sessions)]:
            parts[role] = constant[:1]
        elif role in map(normalize_name, sample.names):
            parts[role] = []
    if actor := columns.get("actor"):
        rows = zip(sample.get_column(actor), sample.get_column(columns.get("event")), strict=True)
        editors = {
            label for label, event in set(rows) if classify_label(event, EVENT_WORDS) == "edit"
        }
        entry = {"actors": infer_actors(sample, actor, sessions, editors)} | entry
    mapping = build_column_guesses(parts, {"session": session.reason})
    return EventMapping(sample, {**sample.options, "columns": mapping, **entry}, parts)


def build_column_guesses(parts: dict[str, list[str]], reasons: dict[str, str]) -> Entry:
    """Return `columns` for those of `parts` that lack the standard name, with their `reasons`."""
    return {
        role: Guess(
            names[0] if len(names) == 1 else names,
            reasons.get(role, "from its name or values" if names else "it varies within a session"),
        )
        for role, names in parts.items()
        # The readers do not apply `request` and `response` unless they are mapped.
        if [name.lower() for name in names] != [role] or role in ("request", "response")
    }


def _find_time_column(sample: TableSample) -> str | None:
    def has_format(name: str, pattern: str) -> bool:
        values = sample.get_values(name)
        return 2 * sum(bool(re.fullmatch(pattern, value)) for value in values) > len(values)

    named = list_matching_columns("time", sample.names)
    candidates = [name for name in named if has_format(name, f"{_CLOCK_TIME}|{_NUMBER}")]
    candidates = candidates or [name for name in sample.names if has_format(name, _CLOCK_TIME)]
    # A parent record's time is the same in all its rows.
    counts = {name: len(sample.get_values(name)) for name in candidates}
    return next((name for name in counts if 3 * counts[name] > 2 * max(counts.values())), None)


def _is_nested(sample: TableSample, name: str) -> bool:
    has_fields = any(other.startswith(f"{name}.") for other in sample.names)
    return has_fields or all(value.startswith('[{"') for value in sample.get_values(name))


def _infer_content(sample: TableSample, names: list[str]) -> tuple[dict[str, str], Entry]:
    """Return the columns of the actor, event and text, and the keys that define the events."""
    actor, request, response = (
        find_actor_column(sample, names),
        *(find_column(role, names) for role in ("request", "response")),
    )
    if request and response and request != response:
        return {"request": request, "response": response}, {}
    event, event_names = _infer_events(sample, names)
    names = [name for name in names if name not in (actor, event)]
    text = find_column("text", names)
    # A course code is short, and a program is not.
    code = next((n for n in list_matching_columns("code", names) if _has_spaces(sample, n)), None)
    entry: Entry = {}
    if event:
        aliases = {
            kind: [n for n in labels if n.lower() != kind] for kind, labels in event_names.items()
        }
        entry["event_names"] = {
            kind: Guess(labels, "from these words") for kind, labels in aliases.items() if labels
        }
        # Only an edit needs its text, which may have a column of its own.
        edits = [row for row in sample.rows if row.get(event) in event_names.get("edit", ())]
        if edits:
            names = [name for name in names if any(row.get(name) for row in edits)]
            text = code or find_column("text", names)
    elif code and not (actor and text):
        entry["event"], text = Guess("edit", "the table holds code"), code
    elif actor and (text or 1 < len(sample.get_values(actor)) <= len(sample.rows) / 2):
        entry["event"] = Guess("message", "the table has actors and no kinds of event")
    elif text and _has_growing_text(sample, text):
        entry["event"] = Guess("edit", "each text resembles the previous one")
    else:
        return {}, {}
    lengths = {n: sum(map(len, sample.get_column(n))) for n in names if _has_spaces(sample, n)}
    text = text or max(lengths, key=lengths.__getitem__, default=None)
    has_only_edits = set(event_names) == {"edit"} if event else entry["event"].value == "edit"
    roles = {classify_label(label, ACTOR_WORDS) for label in sample.get_values(actor)}
    # Unless a tutor edits too, such a column identifies the student.
    if has_only_edits and actor != "actor" and "tutor" not in roles:
        actor = None
    if event and not actor:
        entry["actor"] = Guess("student", "the table names no tutor")
    columns = {"actor": actor, "event": event, "text": text}
    return {role: name for role, name in columns.items() if name}, entry


def _infer_events(sample: TableSample, names: list[str]) -> tuple[str | None, dict[str, list[str]]]:
    """Return the column of the kind of event, if any, and its labels by standard kind."""
    named = list_matching_columns("event", names)
    for name in dict.fromkeys([*named, *names]):
        labels, kinds = sorted(sample.get_values(name)), defaultdict(list)
        for label in labels if len(labels) <= MAX_EVENT_LABELS else ():
            is_standard = label.lower() in EVENT_NAMES
            if kind := label.lower() if is_standard else classify_label(label, EVENT_WORDS):
                kinds[kind].append(label)
        is_named = name in named and kinds
        if is_named or ({"message", "edit"} <= kinds.keys() and not _has_spaces(sample, name)):
            return name, kinds
    return None, {}


def _has_spaces(sample: TableSample, name: str) -> bool:
    values = sample.get_values(name)
    return 2 * sum(bool(re.search(r"[ (=;]", value)) for value in values) > len(values)


def _has_growing_text(sample: TableSample, name: str) -> bool:
    prefix_counts = Counter(value[:8] for value in sample.get_values(name) if len(value) > 8)
    return 0 < 2 * len(prefix_counts) < prefix_counts.total()


def _infer_session(
    sample: TableSample, names: list[str], actor: str | None, known_sessions: set[str]
) -> Guess:
    """Return the list of columns that identify a session."""
    named = list_matching_columns("session", names)
    for name in (*named, *names, "_file", "_directory"):
        values = sample.get_values(name)
        # A row number also takes the values of small session numbers.
        is_id = name in named or len(values) < len(sample.rows)
        if is_id and 2 * len(values & known_sessions) > len(values):
            return Guess([name], "it has the session ids of another table")
    if named:
        return Guess(named[:1], "from its name")
    key = next((name for name in names if re.fullmatch(rf"(?i)_?(uu)?id|{KEY_COLUMN}", name)), None)
    if "records" in sample.options and 0 < len(sample.get_values(key)) < len(sample.rows):
        return Guess([key], "it identifies the record that holds the rows")
    student, task = find_column("student", names), find_column("task", names)
    if student and (
        len(sample.paths) == 1 or not _is_constant(sample, student, sample.get_column("_file"))
    ):
        return Guess([student, task] if task else [student], "no column names a session")
    is_one_table = len(sample.paths) == 1 or "=" in Path(sample.paths[0]).parent.name
    if is_one_table and actor and (column := _find_dialogue_column(sample, names, actor)):
        return Guess([column], "each of its values has several actors")
    stems = sample.get_values("_file")
    is_by_day = all(re.fullmatch(r"\d{4}-\d\d-\d\d", stem) for stem in stems)
    if len(sample.get_values("_directory")) > 1 and (is_by_day or len(stems) < len(sample.paths)):
        return Guess(["_directory"], "each directory is one session")
    return Guess(["_file"], "each file is one session")


def _find_dialogue_column(sample: TableSample, names: list[str], actor: str) -> str | None:
    """Return the column with the most values of which nearly all occur with several actors."""
    counts = {}
    for name in names:
        pairs = set(zip(sample.get_column(name), sample.get_column(actor), strict=True))
        actor_counts = Counter(value for value, _ in pairs)
        shared_count = sum(count > 1 for count in actor_counts.values())
        is_dense = len(sample.rows) >= 4 * len(actor_counts) and "" not in actor_counts
        if is_dense and shared_count > max(1, 0.8 * len(actor_counts)):
            counts[name] = shared_count
    return max(counts, key=counts.__getitem__, default=None)


def _is_constant(sample: TableSample, name: str, groups: list[str]) -> bool:
    """Return whether the column `name` has at most one value in each of the rows' `groups`."""
    pairs = {pair for pair in zip(groups, sample.get_column(name), strict=True) if pair[1]}
    return len(pairs) == len(dict(pairs))
