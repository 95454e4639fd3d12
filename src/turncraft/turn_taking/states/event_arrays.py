"""Converts a shard's events to arrays for the compiled timeline, and its output to a table."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from turncraft.config.turn_taking import ExtraFeatureConfig, TurnTakingConfig
from turncraft.turn_taking.states.distances import DistanceTables
from turncraft.turn_taking.states.session_offsets import SessionOffsets
from turncraft.turn_taking.timeline.events import (
    DECISION,
    EDIT,
    EVENT_KINDS,
    SECOND,
    STATUS,
    TUTOR_MESSAGE,
    TUTOR_TYPING,
    to_microseconds,
)
from turncraft.turn_taking.timeline.features import FEATURE_NAMES

type IndexArray = NDArray[np.int64]
# Shape (field_count, row_count): the replay's own fields, then one for each of `FEATURE_NAMES`.
type ReplayBuffer = NDArray[np.float64]


class TimingParameters(NamedTuple):
    """The settings of the same names, in microseconds."""

    tick: int
    burst_gap: int
    away_after: int
    typing_timeout: int
    typing_lag: int

    @classmethod
    def from_settings(cls, settings: TurnTakingConfig) -> Self:
        """Return the durations of `settings`, converted from seconds."""
        return cls(*(to_microseconds(getattr(settings, name)) for name in cls._fields))


class EventArrays(NamedTuple):
    """Session `i` has the events `bounds[i]:bounds[i + 1]`. Times are microseconds."""

    bounds: IndexArray
    initial_distances: NDArray[np.float64]
    times: NDArray[np.int64]
    kinds: NDArray[np.int8]
    # For an edit, the distance after it. For a decision, 1 to speak and 0 not to. Otherwise NaN.
    values: NDArray[np.float64]
    # Each event's row in the events table.
    rows: IndexArray

    def allocate_buffer(self, own_field_count: int, timing: TimingParameters) -> ReplayBuffer:
        """Return an uninitialized buffer with room for every step or tick of these events."""
        tick_count = int(np.clip(np.diff(self.times), 0, timing.away_after).sum()) // timing.tick
        max_row_count = len(self.times) + len(self.bounds) + tick_count
        return np.empty((own_field_count + len(FEATURE_NAMES), max_row_count))


def build_event_arrays(
    events: pa.Table,
    offsets: SessionOffsets,
    distances: DistanceTables,
    column: str,
    timing: TimingParameters,
) -> EventArrays:
    """Return `events` as arrays, with `column` ("distance" or "live_distance") of `distances`."""
    sessions = offsets.compute_session_indices()
    times = np.rint(events["time"].to_numpy() * SECOND).astype(np.int64)
    kinds = _encode_kinds(events)
    logged_distances = events["distance"].to_numpy()
    values = np.where(pc.equal(events["event"], "status"), logged_distances, np.nan)
    values = np.where(kinds == DECISION, events["speak"].cast(pa.float64()).to_numpy(), values)
    # A task action's distance goes on its last edit, which is when a live tutor receives it.
    edits = np.flatnonzero(kinds == EDIT)
    ends_burst = np.ones(len(edits), bool)
    ends_burst[:-1] = (np.diff(times[edits]) > timing.burst_gap) | (np.diff(sessions[edits]) != 0)
    values[edits[ends_burst]] = distances.task_actions[column].to_numpy()

    table = distances.initial_distances
    table_rows = pc.index_in(offsets.names, table["session"].combine_chunks())
    initial = table[column].take(table_rows).fill_null(np.inf).to_numpy().copy()
    arrays = EventArrays(offsets.bounds, initial, times, kinds, values, np.arange(len(times)))
    if column == "live_distance":
        _apply_recorded_distances(arrays, sessions, edits[ends_burst], logged_distances, timing)
    return _normalize_tutor_typing(arrays, sessions, timing)


def _apply_recorded_distances(
    events: EventArrays,
    sessions: IndexArray,
    last_edits: IndexArray,
    logged_distances: NDArray[np.float64],
    timing: TimingParameters,
) -> None:
    """Overwrite the measured distances with those that a live tutor recorded at its decisions.

    The tutor acted on its own reference solutions. States from newer solutions would understate
    how far exploration shifted its timing, and so overstate the effect of a move.
    """
    all_decisions = np.flatnonzero((events.kinds == DECISION) & ~np.isnan(logged_distances))
    for session in np.unique(sessions[all_decisions]):
        bounds = events.bounds[session : session + 2]
        decisions = all_decisions[slice(*np.searchsorted(all_decisions, bounds))]
        edits = last_edits[slice(*np.searchsorted(last_edits, bounds))]
        measured = np.append(events.initial_distances[session], events.values[edits])
        effective_times = np.append(-1, events.times[edits] + timing.burst_gap)
        # For each distance: the next decision, and the last distance before that decision.
        next_decision = np.searchsorted(events.times[decisions], effective_times, "right")
        latest = np.searchsorted(next_decision, next_decision, "right") - 1
        with np.errstate(invalid="ignore"):
            offsets = np.where(latest == np.arange(len(latest)), 0, measured - measured[latest])
        recorded = np.append(logged_distances[decisions], np.nan)[next_decision] + offsets
        recorded = np.where(np.isfinite(recorded), recorded, measured)
        events.initial_distances[session], events.values[edits] = recorded[0], recorded[1:]


def _encode_kinds(events: pa.Table) -> NDArray[np.int8]:
    kinds = np.full(events.num_rows, STATUS, np.int8)
    masks = {actor: pc.equal(events["actor"], actor).to_numpy() for actor in ("tutor", "student")}
    for (actor, event), kind in EVENT_KINDS.items():
        if kind != STATUS:
            kinds[masks[actor] & pc.equal(events["event"], event).to_numpy()] = kind
    return kinds


def _normalize_tutor_typing(
    events: EventArrays, sessions: IndexArray, timing: TimingParameters
) -> EventArrays:
    """Discard typing that led to no message, and add it `typing_lag` before an untyped message."""
    rows = np.flatnonzero((events.kinds == TUTOR_TYPING) | (events.kinds == TUTOR_MESSAGE))
    if not len(rows):
        return events
    is_message = events.kinds[rows] == TUTOR_MESSAGE
    same_session = np.diff(sessions[rows]) == 0
    within_timeout = np.diff(events.times[rows]) <= timing.typing_timeout
    continues = np.append(same_session & within_timeout, False) & ~is_message
    run_ends = np.flatnonzero(~continues)
    is_abandoned = ~is_message[run_ends[np.searchsorted(run_ends, np.arange(len(rows)))]]
    events.kinds[rows[is_abandoned]] = STATUS
    if not timing.typing_lag:
        return events

    is_untyped = is_message & ~np.append(False, continues[:-1])
    min_times = np.append(0, np.where(same_session, events.times[rows[:-1]], 0))
    typing_times = np.maximum(events.times[rows] - timing.typing_lag, min_times)[is_untyped]
    untyped_rows = rows[is_untyped]
    sessions = np.append(sessions, sessions[untyped_rows])
    times = np.append(events.times, typing_times)
    order = np.lexsort((np.append(events.rows, untyped_rows - 0.5), times, sessions))
    padding = (0, len(untyped_rows))
    return events._replace(
        bounds=np.searchsorted(sessions[order], np.arange(len(events.bounds))),
        times=times[order],
        kinds=np.pad(events.kinds, padding, constant_values=TUTOR_TYPING)[order],
        values=np.pad(events.values, padding, constant_values=np.nan)[order],
        rows=np.maximum.accumulate(np.pad(events.rows, padding, constant_values=-1)[order]),
    )


def build_table(columns: dict[str, Any], buffer: ReplayBuffer, schema: pa.Schema) -> pa.Table:
    """Return `columns` and the feature values in `buffer` as a table with `schema`."""
    columns |= dict(zip(FEATURE_NAMES, buffer[-len(FEATURE_NAMES) :], strict=True))
    for field in schema:
        if isinstance(column := columns[field.name], np.ndarray):
            columns[field.name] = column.astype(field.type.to_pandas_dtype(), copy=False)
    return pa.table(columns, schema)


def append_extra_features(
    table: pa.Table,
    first_rows: IndexArray,
    last_rows: IndexArray,
    events: pa.Table,
    extras: Sequence[ExtraFeatureConfig],
) -> pa.Table:
    """Return `table` with a column for each of `extras`.

    Row `i` gets the latest value in rows `first_rows[i]` to `last_rows[i]` of `events`, inclusive,
    or the feature's initial value if they have none. A category is its index in `labels`.
    """
    for extra in extras:
        logged = events[extra.name]
        if extra.categories:
            logged = pc.index_in(logged, pa.array(extra.labels)).cast(pa.float64())
        values = logged.to_numpy()
        rows_with_value = np.where(np.isnan(values), -1, np.arange(len(values)))
        latest_rows = np.maximum.accumulate(rows_with_value)[last_rows]
        has_value = (last_rows >= first_rows) & (latest_rows >= first_rows)
        column = np.where(has_value, values[latest_rows], extra.initial_value)
        table = table.append_column(extra.name, [column])
    return table
