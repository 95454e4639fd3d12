"""List the sessions that were read but take no part in the timing tests, with the reasons."""

from collections.abc import Iterable

import pyarrow as pa

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.turn_taking.inference.profiles import build_profiles
from turncraft.turn_taking.inference.tick_statistics import MAX_SESSIONS
from turncraft.turn_taking.states.reference_solutions import hash_name
from turncraft.turn_taking.states.session_offsets import SessionOffsets

NO_REFERENCE = (
    "its task has no reference solution apart from the student's own. Set target to own, or to a "
    "directory with a solution of each task"
)
NO_TICK = "no tick falls while the student is active"
COARSE_CLOCK = "its clock is coarser than the tick. Export finer times, or raise tick"
ONLY_REPLIES = "the tutor only replies, and so makes no timing decision"
OVER_LIMIT = f"not in the random sample of {MAX_SESSIONS:,} sessions"


def find_skipped_sessions(
    ticks: Iterable[pa.Table],
    conversations: Iterable[pa.Table],
    sessions: pa.Table,
    settings: TurnTakingConfig,
) -> dict[str, str]:
    """Return the reason for each of `sessions` that the tests skip, by session id.

    `ticks` and `conversations` are shards of `TICKS` and `CONVERSATIONS`.
    """
    has_reference: dict[str, bool] = {}
    for shard in filter(len, ticks):
        offsets = SessionOffsets.from_table(shard)
        flags = shard["has_reference"].take(offsets.bounds[:-1])
        has_reference |= zip(offsets.names.to_pylist(), flags.to_pylist(), strict=True)
    needs_reference = any(has_reference.values())
    names, students = sessions["session"].to_pylist(), sessions["student"].to_pylist()
    order = sorted(range(len(names)), key=lambda row: (hash_name(students[row]), names[row]))
    reasons = {names[row]: OVER_LIMIT for row in order[MAX_SESSIONS:]}
    sample = sessions.take(order[:MAX_SESSIONS])
    profiles = build_profiles(pa.concat_tables(conversations), sample, settings)
    for index, name in enumerate(sample["session"].to_pylist()):
        if profiles.only_replies[index]:
            reasons[name] = ONLY_REPLIES
        elif profiles.is_coarse[index]:
            reasons[name] = COARSE_CLOCK
        elif name not in has_reference:
            reasons[name] = NO_TICK
        elif needs_reference and not has_reference[name]:
            reasons[name] = NO_REFERENCE
    return reasons
