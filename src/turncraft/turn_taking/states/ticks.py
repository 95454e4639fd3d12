"""Decision points at equal intervals, with the distance that a live tutor would have.

A tick's state includes every event up to its time. Its action is a move that begins after it and
no later than the next tick. In a session with `decision` rows, those rows replace the clock.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from turncraft.caching.kernels import compile_kernel
from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.turn_taking.states.compiled_timeline import CompiledTimeline
from turncraft.turn_taking.states.distances import DistanceTables
from turncraft.turn_taking.states.event_arrays import (
    EventArrays,
    IndexArray,
    ReplayBuffer,
    TimingParameters,
    append_extra_features,
    build_event_arrays,
    build_table,
)
from turncraft.turn_taking.states.schemas import TICKS
from turncraft.turn_taking.states.session_offsets import SessionOffsets
from turncraft.turn_taking.timeline.events import DECISION, SECOND, STUDENT_MESSAGE, TUTOR_KINDS
from turncraft.turn_taking.timeline.state_machine import Timeline

# Fields of the buffer. `_COMPLETE` is false for a clock tick that outlasts the student's events.
_SESSION, _TIME, _EVENT_ROW, _MOVES, _GAP, _SINCE_MOVE = range(6)
_TYPING, _ASKED, _COMPLETE, _RECORDED, _REPLIES, _REPLY_DUE, _FIRST_FEATURE = range(6, 13)


class TickMetadata(NamedTuple):
    """Inputs that the replay does not use: the first two by session, the others by event row."""

    session_names: pa.Array
    has_reference: NDArray[np.bool_]
    probabilities: NDArray[np.float64]
    baseline_probabilities: NDArray[np.float64]


def build_ticks(
    events: pa.Table, distances: DistanceTables, settings: TurnTakingConfig
) -> pa.Table:
    """Return the `TICKS` of a shard's `events` and `distances`, with the extra features."""
    offsets, timing = SessionOffsets.from_table(events), TimingParameters.from_settings(settings)
    unmeasured = distances.initial_distances.filter(pc.field("live_distance").is_null())["session"]
    metadata = TickMetadata(
        offsets.names,
        ~pc.is_in(offsets.names, unmeasured.combine_chunks()).to_numpy(zero_copy_only=False),
        events["probability"].to_numpy(),
        events["baseline_probability"].to_numpy(),
    )
    arrays = build_event_arrays(events, offsets, distances, "live_distance", timing)
    table, sessions, last_rows = build_ticks_from_arrays(arrays, metadata, timing)
    first_rows = offsets.bounds[sessions]
    return append_extra_features(table, first_rows, last_rows, events, settings.extra_features)


def build_ticks_from_arrays(
    events: EventArrays, metadata: TickMetadata, timing: TimingParameters
) -> tuple[pa.Table, IndexArray, IndexArray]:
    """Return the `TICKS`, each tick's session index, and the row of its latest event or -1."""
    buffer = events.allocate_buffer(_FIRST_FEATURE, timing)
    buffer = buffer[:, : _replay_ticks(events, timing, buffer)]
    sessions, event_rows = buffer[_SESSION].astype(np.int64), buffer[_EVENT_ROW].astype(np.int64)
    is_recorded, is_typing = buffer[_RECORDED] > 0, buffer[_TYPING] > 0
    probability = np.where(is_recorded, metadata.probabilities[event_rows], np.nan)
    # A guard that determines the action records a probability of 0 or 1.
    is_forced = (probability == 0) | (probability == 1)
    is_reply_due = buffer[_REPLY_DUE] > 0
    is_blocked = np.where(np.isnan(probability), is_typing | is_reply_due, is_forced)
    columns = {
        "session": metadata.session_names.take(sessions),
        "time": buffer[_TIME] / SECOND,
        "moves": buffer[_MOVES],
        "replies": buffer[_REPLIES],
        "gap": buffer[_GAP] / SECOND,
        "since_move": buffer[_SINCE_MOVE] / SECOND,
        "tutor_typing": is_typing,
        "asked": buffer[_ASKED],
        "reply_due": is_reply_due,
        "free": (buffer[_COMPLETE] > 0) & ~is_blocked,
        "has_reference": metadata.has_reference[sessions],
        "recorded": is_recorded,
        "probability": probability,
        "baseline_probability": np.where(
            is_recorded, metadata.baseline_probabilities[event_rows], np.nan
        ),
    }
    return build_table(columns, buffer, TICKS), sessions, event_rows


@compile_kernel
def _replay_ticks(events: EventArrays, timing: TimingParameters, buffer: ReplayBuffer) -> int:
    """Fill `buffer`, and return the number of ticks."""
    tick, burst_gap, away_after, typing_timeout, _ = timing
    row = -1
    for session, initial_distance in enumerate(events.initial_distances):
        start, stop = events.bounds[session], events.bounds[session + 1]
        is_recorded = (events.kinds[start:stop] == DECISION).any()
        # After the student's last event, a tick is in the log only if the tutor speaks later.
        last_student_time = 0
        for event in range(start, stop):
            if events.kinds[event] <= STUDENT_MESSAGE:
                last_student_time = events.times[event]
        timeline = CompiledTimeline(burst_gap, away_after, typing_timeout, initial_distance)
        first_row = row + 1
        tick_time, event_row = 0, -1
        last_move_time = -np.inf
        has_asked = is_reply_due = False
        for event in range(start, stop):
            time, kind = events.times[event], events.kinds[event]
            while tick_time < time and not is_recorded:
                if timeline.is_student_away(tick_time):
                    tick_time += (time - tick_time + tick - 1) // tick * tick
                    break
                row += 1
                _write_tick(buffer, row, timeline, tick_time, event_row, last_move_time, has_asked)
                buffer[_COMPLETE, row] = tick_time + tick <= last_student_time
                buffer[_REPLY_DUE, row] = is_reply_due
                has_asked = False
                tick_time += tick

            event_row = events.rows[event]
            begins_action = timeline.observe(time, kind, events.values[event])
            has_asked = has_asked or kind == STUDENT_MESSAGE
            is_reply_due = is_reply_due or kind == STUDENT_MESSAGE
            if kind == DECISION and not timeline.is_student_away(time):
                row += 1
                _write_tick(buffer, row, timeline, time, event_row, last_move_time, has_asked)
                buffer[_COMPLETE, row], buffer[_REPLY_DUE, row] = True, is_reply_due
                has_asked = False
            if is_recorded:
                begins_move = kind == DECISION and events.values[event] == 1
            else:
                begins_move = begins_action and kind in TUTOR_KINDS
            if begins_move:
                if row >= first_row and time - buffer[_TIME, row] <= tick:
                    if buffer[_MOVES, row] == buffer[_REPLIES, row] and not is_reply_due:
                        buffer[_GAP, row] = time - last_move_time
                    buffer[_MOVES, row] += 1
                    buffer[_REPLIES, row] += is_reply_due
                last_move_time = time
            if begins_move or (begins_action and kind in TUTOR_KINDS):
                is_reply_due = False
        buffer[_SESSION, first_row : row + 1] = session
        buffer[_RECORDED, first_row : row + 1] = is_recorded
    return row + 1


@compile_kernel(inline="always")
def _write_tick(
    buffer: ReplayBuffer,
    row: int,
    timeline: Timeline,
    time: int,
    event_row: int,
    last_move_time: float,
    has_asked: bool,
) -> None:
    for index, value in enumerate(timeline.compute_feature_values(time)):
        buffer[_FIRST_FEATURE + index, row] = value
    buffer[_TIME, row] = time
    buffer[_EVENT_ROW, row] = event_row
    buffer[_MOVES, row] = buffer[_REPLIES, row] = 0
    buffer[_GAP, row] = np.inf
    buffer[_SINCE_MOVE, row] = time - last_move_time
    buffer[_TYPING, row] = timeline.is_tutor_typing(time)
    buffer[_ASKED, row] = has_asked
