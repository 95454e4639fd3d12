"""What each session's chat shows apart from its ticks: replies, initiatives and the clock."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from turncraft.caching.kernels import compile_kernel
from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.turn_taking.ingest.clock_resolution import MINUTE, infer_resolutions
from turncraft.turn_taking.states.distances import DistanceTables
from turncraft.turn_taking.states.event_arrays import (
    EventArrays,
    IndexArray,
    TimingParameters,
    build_event_arrays,
)
from turncraft.turn_taking.states.schemas import CONVERSATIONS
from turncraft.turn_taking.states.session_offsets import SessionOffsets
from turncraft.turn_taking.timeline import events as kinds
from turncraft.turn_taking.timeline.events import MAX_TIME, MIN_TIME, SECOND

DECISION_LABELS = ("style", "policy_id", "design")
# A move this soon after the end of a reply or greeting is a further part of it, up to a limit.
_CONTINUATION_TIMEOUT, _MAX_REPLY_DURATION = 10 * SECOND, 30 * SECOND
# For this long, each of several consecutive messages of a student may get its own reply.
_REPLY_TIMEOUT = 60 * SECOND
_STUDENT_MESSAGES, _MOVES, _INITIATIVES, _REPLIES = range(4)


def build_conversations(
    events: pa.Table, distances: DistanceTables, settings: TurnTakingConfig
) -> pa.Table:
    """Return the `CONVERSATIONS` of a shard's `events`."""
    offsets, timing = SessionOffsets.from_table(events), TimingParameters.from_settings(settings)
    labels = {}
    for name in DECISION_LABELS:
        rows = events.select(["session", name]).drop_null()
        labels[name] = rows[name].take(pc.index_in(offsets.names, rows["session"].combine_chunks()))
    arrays = build_event_arrays(events, offsets, distances, "distance", timing)
    return build_conversations_from_arrays(arrays, offsets.names, labels)


def build_conversations_from_arrays(
    events: EventArrays, session_names: pa.Array, labels: Mapping[str, pa.Array]
) -> pa.Table:
    """Return the `CONVERSATIONS`. `labels` holds any of `DECISION_LABELS`, by session."""
    counts, latencies = _scan_sessions(events)
    offsets = np.append(0, np.cumsum(counts[_REPLIES])).astype(np.int32)
    columns = dict.fromkeys(DECISION_LABELS, pa.nulls(len(session_names), pa.string()))
    columns |= {
        "session": session_names,
        "student_messages": counts[_STUDENT_MESSAGES],
        "moves": counts[_MOVES],
        "initiatives": counts[_INITIATIVES],
        "reply_latencies": pa.ListArray.from_arrays(offsets, latencies / SECOND),
        "clock_resolution": _infer_clock_resolutions(events) / SECOND,
    }
    return pa.table({**columns, **labels}, CONVERSATIONS)


def _infer_clock_resolutions(events: EventArrays) -> IndexArray:
    is_message = (events.kinds == kinds.STUDENT_MESSAGE) | (events.kinds == kinds.TUTOR_MESSAGE)
    messages, edits = (
        infer_resolutions(events.times, events.bounds[:-1], mask)
        for mask in (is_message, events.kinds == kinds.EDIT)
    )
    # An editor may save at a fixed short interval on an exact clock.
    return np.where(edits >= MINUTE, np.maximum(messages, edits), messages)


@compile_kernel
def _scan_sessions(events: EventArrays) -> tuple[IndexArray, IndexArray]:
    counts = np.zeros((4, len(events.bounds) - 1), np.int64)
    latencies, reply_count = np.empty(len(events.times), np.int64), 0
    for session in range(counts.shape[1]):
        start, stop = events.bounds[session], events.bounds[session + 1]
        times, event_kinds = events.times[start:stop], events.kinds[start:stop]
        unanswered_since, last_message, prompted_until = MAX_TIME, MIN_TIME, MAX_TIME
        reply_start, unanswered_count, is_typing, is_prompted = 0, 0, False, False
        for time, kind in zip(times, event_kinds):  # noqa: B905 (numba has no `strict`)
            if kind <= kinds.STUDENT_MESSAGE and prompted_until == MAX_TIME:
                prompted_until = MIN_TIME  # Only moves before the student's first action greet.
            if kind == kinds.STUDENT_MESSAGE:
                counts[_STUDENT_MESSAGES, session] += 1
                unanswered_count = 1 + unanswered_count * (time - last_message <= _REPLY_TIMEOUT)
                unanswered_since, last_message = min(unanswered_since, time), time
            elif kind in kinds.TUTOR_KINDS:
                if not is_typing:
                    is_owed = unanswered_count > 0 and time - last_message <= _REPLY_TIMEOUT
                    is_prompted = unanswered_since <= time or is_owed or time <= prompted_until
                    if unanswered_since <= time or is_owed or prompted_until == MAX_TIME:
                        reply_start = time
                    counts[_MOVES, session] += 1
                    counts[_INITIATIVES, session] += not is_prompted
                    if unanswered_since <= time:
                        latencies[reply_count] = time - unanswered_since
                        reply_count += 1
                        counts[_REPLIES, session] += 1
                    unanswered_since, unanswered_count = MAX_TIME, max(unanswered_count - 1, 0)
                is_typing = kind == kinds.TUTOR_TYPING
                if is_prompted and not is_typing and time - reply_start <= _MAX_REPLY_DURATION:
                    prompted_until = max(prompted_until, time + _CONTINUATION_TIMEOUT)
    return counts, latencies[:reply_count].copy()
