"""Sort a session's events, independently of how they were split into files and sorted there.

The keys are time, the log's `order`, `RowKind`, and the position in the log. For that position,
files are sorted by their first event of the session, and a newest-first file is reversed.
In a chat log with a clock of whole minutes, the position also orders the two actors' messages.
"""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from turncraft.tabular.raw_batch import Integers, Mask, convert_to_mask, encode_dictionary
from turncraft.tabular.times import MINUTE
from turncraft.turn_taking.ingest.row_kinds import MESSAGE_KINDS, TYPING_KINDS, RowKind


@dataclass(frozen=True)
class EventSortKeys:
    """The sort keys of some parsed rows. Sorting these instead of the rows copies no snapshot."""

    row_index: Integers
    session: Integers
    kind: Integers
    micros: Integers
    # The index of the row's (session, file) pair.
    segment: Integers

    @classmethod
    def from_rows(cls, rows: pa.Table, sessions: Integers, mask: Mask) -> Self:
        """Return the keys of the `rows` in `mask`, sorted by session, file name and row number."""
        files = rows["_file"].combine_chunks()
        file_ranks = np.argsort(np.argsort(np.array(files.dictionary.to_pylist(), object)))
        pairs = sessions
        if len(file_ranks) > 1:
            pairs = sessions * len(file_ranks) + file_ranks.take(files.indices)
        indices = _sort_within_groups(np.flatnonzero(mask), pairs, rows["_row"].to_numpy())
        segments = compute_group_indices(find_group_starts(pairs[indices]))
        kinds, micros = rows["_kind"].to_numpy(), rows["_micros"].to_numpy()
        return cls(indices, sessions[indices], kinds[indices], micros[indices], segments)

    def __len__(self) -> int:
        return len(self.row_index)

    def __getitem__(self, selection: Integers | Mask) -> Self:
        return type(self)(*(getattr(self, field.name)[selection] for field in fields(self)))

    def get_column(self, rows: pa.Table, name: str) -> Integers:
        """Return column `name` of `rows` in the order of these keys."""
        return np.asarray(rows[name].to_numpy()[self.row_index])

    def has_value(self, rows: pa.Table, name: str) -> Mask:
        """Return the mask of these keys whose row has a value in column `name`."""
        if rows[name].null_count == len(rows):
            return np.zeros(len(self), bool)
        return convert_to_mask(rows[name].is_valid())[self.row_index]

    def has_kind(self, kinds: tuple[RowKind, RowKind]) -> Mask:
        """Return the mask of these keys whose kind is one of `kinds`."""
        return np.asarray((self.kind == kinds[0].value) | (self.kind == kinds[1].value))


def find_group_starts(*keys: NDArray[Any]) -> Mask:
    """Return a mask of the rows that differ from the previous row in any of `keys`."""
    is_start = np.zeros(len(keys[0]), bool)
    is_start[:1] = True
    for key in keys:
        is_start[1:] |= key[1:] != key[:-1]
    return is_start


def compute_group_indices(is_start: Mask) -> Integers:
    """Return the index of each row's group, given the mask from `find_group_starts`."""
    starts = np.flatnonzero(is_start)
    return np.repeat(np.arange(len(starts)), np.diff(starts, append=len(is_start)))


def _sort_within_groups(indices: Integers, groups: Integers, values: Integers) -> Integers:
    """Return `indices` sorted stably by group and value. It is fast where values already ascend."""
    # NumPy sorts 16-bit keys in linear time.
    groups = groups.astype(np.uint16) if groups.max(initial=0) < 2**16 else groups
    order = indices[np.argsort(groups[indices], kind="stable")]
    if _is_ascending(groups[order], values[order]):
        return order
    order = indices[np.argsort(values[indices], kind="stable")]
    return order[np.argsort(groups[order], kind="stable")]


def _is_ascending(sorted_groups: Integers, values: Integers) -> bool:
    return bool(np.all((values[1:] >= values[:-1]) | (sorted_groups[1:] != sorted_groups[:-1])))


def sort_events(rows: pa.Table, file_keys: EventSortKeys) -> tuple[EventSortKeys, Mask]:
    """Return `file_keys` in event order, and a mask of the events that duplicate a later one."""
    keys = file_keys
    if not _is_ascending(keys.session, keys.micros):
        keys = keys[_sort_within_groups(np.arange(len(keys)), keys.session, keys.micros)]
    is_duplicate = np.zeros(len(keys), bool)
    is_new_instant = find_group_starts(keys.session, keys.micros)
    ties = np.flatnonzero(~(is_new_instant & np.r_[is_new_instant[1:], True]))
    if not len(ties):
        return keys, is_duplicate
    instants = compute_group_indices(is_new_instant[ties])
    tied_keys, directions = keys[ties], _infer_directions(file_keys)
    logged_order = rows["_order"].take(tied_keys.row_index).to_numpy()
    logged_order = np.nan_to_num(logged_order, nan=np.inf)
    ranks = _rank_kinds(keys)[ties].astype(np.int64)
    positions = _rank_segments(file_keys)[tied_keys.segment] * 2**34
    positions += directions[tied_keys.segment] * tied_keys.get_column(rows, "_row")
    is_lifted = _find_minute_dialogues(file_keys, directions)[tied_keys.segment]
    ranks[is_lifted & (ranks == 2 * RowKind.STUDENT_MESSAGE)] = 2 * RowKind.TUTOR_MESSAGE
    sort_keys = (tied_keys.kind, positions, ranks, logged_order, instants)
    tied_keys = tied_keys[np.lexsort(sort_keys)]
    # Tied events have the same session and time.
    columns = {name: getattr(keys, name).copy() for name in ("row_index", "kind", "segment")}
    for name, column in columns.items():
        column[ties] = getattr(tied_keys, name)
    keys = replace(keys, **columns)
    is_duplicate[ties] = _find_duplicates(rows, tied_keys, instants)
    return keys, is_duplicate


def _rank_segments(keys: EventSortKeys) -> Integers:
    """Return each segment's rank in chronological order."""
    starts = np.flatnonzero(find_group_starts(keys.segment))
    first_times = np.minimum.reduceat(keys.micros, starts)
    last_times = np.maximum.reduceat(keys.micros, starts)
    return np.argsort(np.lexsort((last_times, first_times)))


def _find_steps(keys: EventSortKeys, mask: Mask, segment_count: int) -> list[Mask]:
    """Return whether each segment's rows in `mask` ever step forward in time, and backward."""
    micros, segments = keys.micros[mask], keys.segment[mask]
    starts = np.flatnonzero(is_start := find_group_starts(segments))
    has_steps = np.zeros((2, segment_count), bool)
    for has_step, compare in zip(has_steps, (np.greater, np.less), strict=True):
        is_step = ~is_start
        is_step[1:] &= compare(micros[1:], micros[:-1])
        has_step[segments[starts]] = np.logical_or.reduceat(is_step, starts)
    return list(has_steps)


def _infer_directions(keys: EventSortKeys) -> Integers:
    """Return -1 for each segment that runs from newest to oldest, and 1 for the others."""
    # A typing event may be derived from its message's row, whose position does not match its time.
    rises, falls = _find_steps(keys, ~keys.has_kind(TYPING_KINDS), keys.segment[-1] + 1)
    return np.where(falls & ~rises, -1, 1)


def _find_minute_dialogues(keys: EventSortKeys, directions: Integers) -> Mask:
    """Return whether each segment has both actors' messages, in order, at whole minutes only.

    Within a second only the tutor can reply, but within a minute either actor can.
    """
    is_message = keys.has_kind(MESSAGE_KINDS)
    messages = keys[np.flatnonzero(is_message)]

    def contains_message(mask: Mask) -> Mask:
        return np.bincount(messages.segment, mask, len(directions)) > 0

    is_ordered = (directions < 0) | ~_find_steps(keys, is_message, len(directions))[1]
    has_student, has_tutor = (contains_message(messages.kind == kind) for kind in MESSAGE_KINDS)
    is_coarse = contains_message(messages.micros != 0)
    is_coarse &= ~contains_message(messages.micros % MINUTE != 0)
    return np.asarray(is_ordered & has_student & has_tutor & is_coarse)


def _rank_kinds(keys: EventSortKeys) -> Integers:
    """Rank by `RowKind`, except that a message which ends earlier typing precedes new typing."""
    ranks = 2 * keys.kind
    for typing, message in zip(TYPING_KINDS, MESSAGE_KINDS, strict=True):
        indices = np.flatnonzero(keys.has_kind((typing, message)))
        if not len(indices):
            continue
        is_start = find_group_starts(keys.session[indices], keys.micros[indices])
        starts, groups = np.flatnonzero(is_start), np.cumsum(is_start) - 1
        has_typing = np.logical_or.reduceat(keys.kind[indices] == typing, starts)
        has_message = np.logical_or.reduceat(keys.kind[indices] == message, starts)
        sessions = keys.session[indices][starts]
        # A run of instants with both kinds is a chain if typing was open before it and a message
        # follows it.
        has_both, positions = has_typing & has_message, np.arange(len(starts))
        before = np.maximum.accumulate(np.where(has_both, 0, positions))
        after = np.minimum.accumulate(np.where(has_both, len(starts) - 1, positions)[::-1])[::-1]
        is_chained = has_both & ~has_message[before] & ~has_typing[after]
        is_chained &= (sessions[before] == sessions) & (sessions[after] == sessions)
        ranks[indices[is_chained[groups] & (keys.kind[indices] == message)]] = 2 * typing - 1
    return ranks


def _find_duplicates(rows: pa.Table, ties: EventSortKeys, instants: Integers) -> Mask:
    """Mark all copies but the last, so that simultaneous snapshots A, B, A end with A."""
    groups = instants * len(RowKind) + ties.kind
    candidates = np.arange(len(ties))
    names = ["_id", "_location", "_removed"] if "_id" in rows.column_names else ["_order"]
    names += [name for name in rows.column_names[::-1] if name[0] != "_" and name != "session"]
    for name in ["_part", *names]:
        if rows[name].null_count < len(rows):
            _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
            candidates, groups = candidates[sizes[groups] > 1], groups[sizes[groups] > 1]
            if not len(candidates):
                break
            values, codes = encode_dictionary(rows[name].take(ties.row_index[candidates]))
            groups = groups * len(values) + codes
    is_duplicate = np.zeros(len(ties), bool)
    is_duplicate[candidates] = True
    is_duplicate[candidates[::-1][np.unique(groups[::-1], return_index=True)[1]]] = False
    return is_duplicate
