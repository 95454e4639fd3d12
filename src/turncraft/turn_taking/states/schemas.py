"""Schemas of the tables derived from events. Rows are ordered by session, then time in seconds."""

import pyarrow as pa

from turncraft.turn_taking.timeline.features import FEATURE_TABLE

_BURST_FIELDS = [("session", pa.string()), ("start", pa.float64()), ("end", pa.float64())]
# Unbinned values. Those of a categorical feature are indices into its labels.
_FEATURE_FIELDS = [(entry.feature.name, entry.column_type) for entry in FEATURE_TABLE]

# `text` is the burst's last snapshot, and `distance` is the logged distance, if there is one.
BURSTS = pa.schema([*_BURST_FIELDS, ("text", pa.large_string()), ("distance", pa.float64())])

# `distance` is to the student's own final snapshot, as in the paper. `live_distance` is to the
# `target` of a live tutor. Either is null where there is no solution to measure against.
TASK_ACTIONS = pa.schema(
    [
        *_BURST_FIELDS,
        ("distance", pa.float64()),
        ("trajectory", pa.string()),
        ("live_distance", pa.float64()),
        ("live_trajectory", pa.string()),
    ]
)

# Each session's distances before its first edit, infinite where unknown. `live_distance` is null
# if the task has no reference solution.
INITIAL_DISTANCES = pa.schema(
    [("session", pa.string()), ("distance", pa.float64()), ("live_distance", pa.float64())]
)

# A row is the state in which `action` (0: no_move, 1: tutor_move) was taken. It leads to the
# session's next row, or from the last row to a final state. `distance_change` and `task_actions`
# (those that changed the distance) accrue during that transition. Each extra feature adds a
# float64 column.
RAW_STEPS = pa.schema(
    [
        ("session", pa.string()),
        ("time", pa.float64()),
        ("action", pa.int8()),
        ("distance_change", pa.float64()),
        ("task_actions", pa.int32()),
        *_FEATURE_FIELDS,
    ]
)

# A row is a decision point: a clock tick, or a decision that a live tutor recorded. There are none
# while the student is away. `edit_distance` is the live distance. Each extra feature adds a
# float64 column.
TICKS = pa.schema(
    [
        ("session", pa.string()),
        ("time", pa.float64()),
        # Moves begun before the next tick, those of them that answer a student's message, and the
        # seconds from the previous move to the first unprompted one.
        ("moves", pa.int32()),
        ("replies", pa.int32()),
        ("gap", pa.float64()),
        ("since_move", pa.float64()),
        ("tutor_typing", pa.bool_()),
        # Whether the student sent a message since the previous tick.
        ("asked", pa.bool_()),
        # Whether a student's message is unanswered.
        ("reply_due", pa.bool_()),
        # Whether both actions were available for the whole tick. Unless the probability was
        # recorded, the timing of a reply does not count as a choice.
        ("free", pa.bool_()),
        ("has_reference", pa.bool_()),
        ("recorded", pa.bool_()),
        # NaN unless a live tutor recorded them.
        ("probability", pa.float64()),
        ("baseline_probability", pa.float64()),
        *_FEATURE_FIELDS,
    ]
)

# One row for each session, also for one that is too short to have a tick.
CONVERSATIONS = pa.schema(
    [
        ("session", pa.string()),
        ("student_messages", pa.int64()),
        ("moves", pa.int64()),
        # Moves that are no greeting, no reply and no further part of a reply.
        ("initiatives", pa.int64()),
        # Seconds from a student's message to the start of the reply.
        ("reply_latencies", pa.list_(pa.float64())),
        # Seconds to which the times appear to be rounded, or 0 if they do not.
        ("clock_resolution", pa.float64()),
        # From the session's first decision row.
        ("style", pa.string()),
        ("policy_id", pa.string()),
        ("design", pa.string()),
    ]
)
