"""The steps of the paper's MDP.

A step ends when the student begins an action, when the tutor completes a move, or after a tick of
neither. The state of a tutor move is taken just before its typing began. Student events during the
typing affect the next state.
"""

import numpy as np
import pyarrow as pa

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
from turncraft.turn_taking.states.schemas import RAW_STEPS
from turncraft.turn_taking.states.session_offsets import SessionOffsets
from turncraft.turn_taking.timeline.events import DECISION, SECOND, TUTOR_KINDS, TUTOR_MESSAGE
from turncraft.turn_taking.timeline.state_machine import Timeline

# Fields of the buffer. `_DISTANCE` and `_ACTION_COUNT` hold totals until the session ends, and then
# each step's change.
_SESSION, _TIME, _EVENT_ROW, _ACTION, _DISTANCE, _ACTION_COUNT, _FIRST_FEATURE = range(7)


def build_steps(
    events: pa.Table, distances: DistanceTables, settings: TurnTakingConfig
) -> pa.Table:
    """Return the `RAW_STEPS` of a shard's `events` and `distances`, with the extra features."""
    offsets, timing = SessionOffsets.from_table(events), TimingParameters.from_settings(settings)
    arrays = build_event_arrays(events, offsets, distances, "distance", timing)
    table, sessions, last_rows = build_steps_from_arrays(arrays, offsets.names, timing)
    first_rows = offsets.bounds[sessions]
    return append_extra_features(table, first_rows, last_rows, events, settings.extra_features)


def build_steps_from_arrays(
    events: EventArrays, session_names: pa.Array, timing: TimingParameters
) -> tuple[pa.Table, IndexArray, IndexArray]:
    """Return the `RAW_STEPS`, each step's session index, and the row of its latest event or -1."""
    buffer = events.allocate_buffer(_FIRST_FEATURE, timing)
    buffer = buffer[:, : _replay_steps(events, timing, buffer)]
    sessions, event_rows = buffer[_SESSION].astype(np.int64), buffer[_EVENT_ROW].astype(np.int64)
    columns = {
        "session": session_names.take(sessions),
        "time": buffer[_TIME] / SECOND,
        "action": buffer[_ACTION],
        "distance_change": buffer[_DISTANCE],
        "task_actions": buffer[_ACTION_COUNT],
    }
    return build_table(columns, buffer, RAW_STEPS), sessions, event_rows


@compile_kernel
def _replay_steps(events: EventArrays, timing: TimingParameters, buffer: ReplayBuffer) -> int:
    """Fill `buffer`, and return the number of steps."""
    tick, burst_gap, away_after, typing_timeout, _ = timing
    row = -1
    for session, initial_distance in enumerate(events.initial_distances):
        timeline = CompiledTimeline(burst_gap, away_after, typing_timeout, initial_distance)
        first_row = row = row + 1
        step_start = time = 0
        event_row = -1
        is_initial = True
        _write_step(buffer, row, timeline, time, event_row)
        for event in range(events.bounds[session], events.bounds[session + 1]):
            kind = events.kinds[event]
            if kind == DECISION:
                continue
            time = events.times[event]
            while step_start + tick < time and not timeline.is_tutor_typing(step_start):
                if timeline.is_student_away(step_start + tick):
                    step_start = time
                    break
                step_start += tick
                row += 1
                _write_step(buffer, row, timeline, step_start, event_row)

            by_tutor = kind in TUTOR_KINDS
            was_typing = timeline.is_tutor_typing(time)
            if by_tutor and not was_typing:
                _write_step(buffer, row, timeline, time, event_row)
                buffer[_ACTION, row] = 1
            begins_action = timeline.observe(time, kind, events.values[event])
            event_row = events.rows[event]
            if is_initial and time == 0 and not by_tutor:
                # The MDP's initial state leads directly to the state after the first event.
                _write_step(buffer, row, timeline, time, event_row)
            elif kind == TUTOR_MESSAGE or (begins_action and not by_tutor and not was_typing):
                step_start = time
                row += 1
                _write_step(buffer, row, timeline, time, event_row)
            is_initial = is_initial and not begins_action

        timeline.advance_to(time + burst_gap + 1)
        next_distance, next_count = timeline.distance, float(timeline.nonzero_action_count)
        for step in range(row, first_row - 1, -1):
            distance, count = buffer[_DISTANCE, step], buffer[_ACTION_COUNT, step]
            buffer[_SESSION, step] = session
            buffer[_DISTANCE, step] = 0 if np.isinf(distance) else next_distance - distance
            buffer[_ACTION_COUNT, step] = next_count - count
            next_distance, next_count = distance, count
    return row + 1


@compile_kernel(inline="always")
def _write_step(
    buffer: ReplayBuffer, row: int, timeline: Timeline, time: int, event_row: int
) -> None:
    for index, value in enumerate(timeline.compute_feature_values(time)):
        buffer[_FIRST_FEATURE + index, row] = value
    buffer[_TIME, row] = time
    buffer[_EVENT_ROW, row] = event_row
    buffer[_ACTION, row] = 0
    buffer[_DISTANCE, row] = timeline.distance
    buffer[_ACTION_COUNT, row] = timeline.nonzero_action_count
