"""Reconstruct complete snapshots from edits that hold one file or one keystroke."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, groupby
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

from turncraft.errors import InputError
from turncraft.tabular.raw_batch import Integers, Mask, convert_to_mask
from turncraft.turn_taking.ingest.exclusions import ExclusionCounter
from turncraft.turn_taking.ingest.limits import MAX_TEXT_BYTES, check_session_size
from turncraft.turn_taking.ingest.ordering import EventSortKeys
from turncraft.turn_taking.ingest.row_kinds import (
    COPY,
    DELETE,
    IF_CHANGED,
    KEYSTROKE,
    RENAME,
    RowKind,
)
from turncraft.turn_taking.ingest.text_columns import (
    fill_cleared_snapshots,
    merge_texts,
    normalize_line_ends,
    take_text,
)

KEYSTROKE_MISMATCH = "a keystroke does not fit the text before it, so an earlier edit is missing"
_COLUMNS = (
    *("session", "text", "reason", "_part", "_change"),
    *("_removed", "_removed_length", "_location", "_file", "_row"),
)
_LOCATION_PATTERN = re.compile(r"(?:Text:)?(\d+):(\d+)(?::\d+:\d+)?|(\d+)(?:\.0)?")

type _Edit = dict[str, Any]


class _KeystrokeMismatchError(InputError):
    """A keystroke cannot be applied. The message is its file and row."""


def join_files(contents: Mapping[str, str]) -> str:
    """Return the values of `contents` as one text, sorted by file name."""
    return "\n".join(map(contents.__getitem__, sorted(contents)))


def reconstruct_snapshots(rows: pa.Table, edit_indices: Integers) -> pa.ChunkedArray:
    """Return the snapshot after each edit. `edit_indices` index the `rows`, in event order."""
    sessions = _group_by_session(rows, edit_indices)
    chunks = [pa.array(list(_replay_edits(edits)), pa.large_string()) for edits in sessions]
    return pa.chunked_array(chunks, pa.large_string())


def replay_incremental_edits(
    rows: pa.Table, keys: EventSortKeys, session_count: int, counter: ExclusionCounter
) -> tuple[EventSortKeys, pa.ChunkedArray, Mask]:
    """Return the events that remain, their texts, and a mask of the excluded sessions.

    `keys` are in event order. An edit with a `reason` changes the work but is not an event, and a
    session with a keystroke that cannot be applied is excluded. `counter` counts both.
    """
    is_edit, is_excluded = keys.kind == RowKind.EDIT.value, np.zeros(session_count, bool)
    needs_replay = (
        convert_to_mask(rows[name].is_valid())[keys.row_index[is_edit]].any()
        for name in ("_part", "_change", "reason")
    )
    if not any(needs_replay):
        text = fill_cleared_snapshots(take_text(rows["text"], keys.row_index), is_edit)
        return keys, normalize_line_ends(text), is_excluded
    is_kept, edit_indices = np.ones(len(keys), bool), np.flatnonzero(is_edit)
    chunks, start = [], 0
    for edits in _group_by_session(rows, keys.row_index[is_edit]):
        indices, start = edit_indices[start : start + len(edits)], start + len(edits)
        session = edits[0]["session"]
        try:
            snapshots = list(_replay_edits(edits))
        except _KeystrokeMismatchError as error:
            counter.add_sessions("session", KEYSTROKE_MISMATCH, [session], str(error))
            is_excluded[keys.session[indices[0]]] = True
            continue
        kept = []
        for index, edit, snapshot in zip(indices.tolist(), edits, snapshots, strict=True):
            if edit["reason"] or snapshot is None:
                counter.add_sessions("rows", edit["reason"] or "code unchanged", [session])
                is_kept[index] = False
            else:
                kept.append(snapshot)
        chunks.append(pa.array(kept, pa.large_string()))
    keys = keys[is_kept & ~is_excluded[keys.session]]
    is_message = keys.kind != RowKind.EDIT.value
    messages = take_text(rows["text"], keys.row_index[is_message])
    text = merge_texts(pa.chunked_array(chunks, pa.large_string()), messages, is_message)
    # Keystroke offsets count the original line ends, so those are normalised after the replay.
    return keys, normalize_line_ends(text), is_excluded


def _group_by_session(rows: pa.Table, edit_indices: Integers) -> Iterator[list[_Edit]]:
    table = rows.select([name for name in _COLUMNS if name in rows.column_names])
    table = table.drop_columns("text").take(edit_indices)
    table = table.append_column("text", take_text(rows["text"], edit_indices))
    records = chain.from_iterable(map(_list_records, table.to_batches(1000)))
    return (list(edits) for _, edits in groupby(records, itemgetter("session")))


def _list_records(batch: pa.RecordBatch) -> list[_Edit]:
    """Return `batch.to_pylist()`, which is several times slower on dictionary columns."""
    names, columns = batch.column_names, []
    for column in batch.columns:
        decoded = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
        columns.append(decoded.to_pylist())
    return [dict(zip(names, row)) for row in zip(*columns, strict=True)]  # noqa: B905


def _replay_edits(edits: Iterable[_Edit]) -> Iterator[str | None]:
    """Yield the snapshot after each of a session's `edits`; None if a submission changed none."""
    contents: dict[str, str] = {}
    snapshot, total_size, edit_count = None, 0, 0
    for edit in edits:
        edit_count += 1
        previous, snapshot = snapshot, _apply_edit(contents, edit)
        if len(snapshot) > MAX_TEXT_BYTES:
            raise _build_error(edit, f"the work passes the limit of {MAX_TEXT_BYTES:,} characters.")
        total_size += len(snapshot)
        check_session_size(edit["session"], 0, total_size)
        yield None if edit.get("_change") == IF_CHANGED and snapshot == previous else snapshot
    if len(contents) == edit_count >= 10 and "_change" not in edit:
        raise _build_error(
            edit,
            f'each of the {edit_count} edits of session "{edit["session"]}" names another file, so '
            "that column appears to identify snapshots. Skip it: columns: {file: []}.",
        )


def _apply_edit(contents: dict[str, str], edit: _Edit) -> str:
    """Update `contents`, the text of each file, and return the complete snapshot."""
    name, text, change = edit["_part"] or "", edit["text"] or "", edit.get("_change")
    if change == KEYSTROKE:
        name = name or (next(iter(contents)) if len(contents) == 1 else "")
        contents[name] = _apply_keystroke(contents.get(name, ""), edit)
    elif change in (RENAME, COPY):
        if name in contents:
            contents[text] = contents.pop(name) if change == RENAME else contents[name]
    elif change == DELETE:
        contents.pop(name, None)
    elif name or "_change" not in edit:
        contents[name] = text
    elif len(contents) == 1:
        contents[next(iter(contents))] = text
    elif text not in contents.values():
        # Code without a file name, as in a Submit event, is the whole work and not a further file.
        return text
    return join_files(contents)


def _apply_keystroke(text: str, edit: _Edit) -> str:
    removed = edit["_removed"] or ""
    length = len(removed) or edit.get("_removed_length") or 0
    offset = _parse_offset(text, edit["_location"] or "")
    if offset is None or offset + length > len(text) or not text.startswith(removed, offset):
        raise _KeystrokeMismatchError(f"{edit['_file']}, row {edit['_row']}")
    return text[:offset] + (edit["text"] or "") + text[offset + length :]


def _parse_offset(text: str, location: str) -> int | None:
    """`location` is a 0-based offset, or a 1-based `Text:line:column`."""
    match = _LOCATION_PATTERN.fullmatch(location)
    if not match or match[3]:
        return int(match[3]) if match else None
    line_number, column = int(match[1]), int(match[2])
    lines = text.split("\n")
    if not (1 <= line_number <= len(lines) and 1 <= column <= len(lines[line_number - 1]) + 1):
        return None
    return sum(len(line) + 1 for line in lines[: line_number - 1]) + column - 1


def _build_error(edit: _Edit, message: str) -> InputError:
    return InputError(f"{edit['_file']}, row {edit['_row']}: {message}")
