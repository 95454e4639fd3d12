"""Sufficient statistics of the ticks: sums by session and state, accumulated shard by shard."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_array

from turncraft.caching.kernels import compile_kernel
from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.turn_taking.inference.profiles import SessionProfiles, build_profiles
from turncraft.turn_taking.inference.state_space import BoolArray, FloatArray, IntArray, StateSpace
from turncraft.turn_taking.inference.timing_estimates import estimate_timing
from turncraft.turn_taking.states.binning import compute_bin_indices
from turncraft.turn_taking.states.reference_solutions import hash_name
from turncraft.turn_taking.states.session_offsets import SessionOffsets

# A larger corpus is subsampled by a hash of the student, to bound memory.
MAX_SESSIONS = 50_000
_TRAJECTORY_COUNT = 300

# The terms that are summed over free ticks (those at which no guard forced the action). `EXCESS` is
# the action minus its recorded probability, or just the action if none was recorded. `FUTURE` and
# `PAST` are the distance removed in the `progress_ticks` after and before the tick.
# `BASELINE` is the baseline's probability, where a live tutor recorded it, or else the action.
# `ALL_MOVES` alone includes the ticks that are not free.
_TERM_COUNT = 10
TICKS, MOVES, EXCESS, EXCESS_SQUARED, FUTURE, EXCESS_FUTURE, PAST, EXCESS_PAST = range(8)
BASELINE, ALL_MOVES = 8, 9


class SampledTrajectories(NamedTuple):
    """Every tick of a sample of sessions. Session `i` has the ticks `bounds[i]:bounds[i + 1]`."""

    bounds: IntArray
    states: IntArray
    typing: BoolArray
    asked: BoolArray
    moved: BoolArray


class StateCounts(NamedTuple):
    """Counts by state. Those of replies are over the baseline's sessions."""

    # Ticks at which the tutor could reply, and the replies or the baseline's expected replies.
    reply_ticks: FloatArray
    replies: FloatArray
    # Ticks that have a next tick, and those before which the student then sent a message.
    ticks: FloatArray
    messages: FloatArray


@dataclass(frozen=True)
class TickStatistics:
    """A sparse table with one row for each session, state and value of `is_restricted`.

    Attributes:
        sessions: The sessions table, ordered by a hash of the student, so that no result depends
            on the sharding.
        tick: Seconds between decisions.
        min_gap: The minimum number of seconds between moves.
        bounds: Session `i` has the rows `bounds[i]:bounds[i + 1]`.
        states: Each row's state index.
        is_restricted: For each row, whether a reply was due or `min_gap` had not passed.
        sums: Shape (term, row), indexed by `TICKS`, `MOVES` and the other terms.
        tick_counts: Each session's ticks, free or not. It is 0 for a session that is not analysed.
        move_counts: Each session's unprompted moves, free or not.
        randomised: For each session, whether all its ticks have a recorded probability.
        profiles: How each session was run.
        trajectories: A sample of the sessions that the baseline is estimated from.
    """

    space: StateSpace
    sessions: pa.Table
    tick: float
    min_gap: float
    bounds: IntArray
    states: NDArray[np.int32]
    is_restricted: BoolArray
    sums: NDArray[np.float32]
    tick_counts: FloatArray
    move_counts: FloatArray
    randomised: BoolArray
    profiles: SessionProfiles
    counts: StateCounts
    trajectories: SampledTrajectories

    @cached_property
    def row_sessions(self) -> IntArray:
        """Each row's session index."""
        return np.repeat(np.arange(len(self.sessions)), np.diff(self.bounds))

    @cached_property
    def students(self) -> IntArray:
        """Each session's student index, in hash order."""
        students = pa.table({"session": self.sessions["student"]})
        return SessionOffsets.from_table(students).compute_session_indices()

    def to_session_matrix(self, values: NDArray[np.floating]) -> csr_array:
        """Return `values`, one for each row, as a matrix of shape (session, state)."""
        return csr_array((values, self.states, self.bounds), (len(self.sessions), self.space.size))

    def sum_by_state(self, values: NDArray[np.floating]) -> FloatArray:
        """Return the sum of `values`, one for each row, in each state."""
        return np.asarray(np.bincount(self.states, values, self.space.size), np.float64)

    def count_support(self, groups: IntArray, session_mask: BoolArray | None = None) -> IntArray:
        """Return, for each state, how many selected sessions have a free tick in its group."""
        session_mask = self.tick_counts > 0 if session_mask is None else session_mask
        support: IntArray = _count_sessions(self.bounds, self.states, groups, session_mask)
        return support[groups]


def aggregate_ticks(
    shards: Iterable[pa.Table],
    conversations: pa.Table,
    sessions: pa.Table,
    space: StateSpace,
    settings: TurnTakingConfig,
) -> TickStatistics:
    """Return the statistics of the tick tables `shards`, which are iterated twice.

    If any task has a reference solution, the sessions of tasks without one are skipped.
    """
    sessions = _sample_sessions(sessions)
    names = sessions["session"].combine_chunks()

    profiles = build_profiles(conversations, sessions, settings)
    baseline_names = names.filter(profiles.is_baseline)
    tick, min_gap, has_reference = estimate_timing(shards, baseline_names, settings)
    if profiles.baseline_design and settings.min_gap is None:
        min_gap = profiles.baseline_design.min_gap

    totals, counts = np.zeros((3, len(names))), StateCounts(*np.zeros((4, space.size)))
    parts = [(np.empty(0, np.int64), np.empty(0, np.int32), np.empty((0, _TERM_COUNT), np.float32))]
    sampled_ticks, sampled_sessions = np.empty((5, 0), np.int64), np.empty(0, np.int64)
    for shard in filter(len, shards):
        offsets = SessionOffsets.from_table(shard)
        first_rows = offsets.bounds[:-1]
        # The index in `sessions` of each of the shard's sessions, or -1 to skip it.
        indices = pc.index_in(offsets.names, names).fill_null(-1).to_numpy().astype(np.int64)
        if has_reference:
            indices[~shard["has_reference"].take(first_rows).to_numpy()] = -1
        states = np.zeros(len(shard), np.int32)
        for bins, size in zip(
            compute_bin_indices(shard, space.features).T, space.shape, strict=True
        ):
            states *= size
            states += bins
        keys = 2 * states + (
            (shard["since_move"].to_numpy() < min_gap) | shard["reply_due"].to_numpy()
        )
        inputs = (
            "free",
            "moves",
            "replies",
            "probability",
            "baseline_probability",
            "edit_distance",
        )
        columns = tuple(shard[name].to_numpy() for name in inputs)
        horizon = settings.progress_ticks
        parts.append(_sum_ticks(offsets.bounds, indices, keys, columns, horizon, totals))
        is_baseline, lengths = (
            (indices >= 0) & profiles.is_baseline[indices],
            np.diff(offsets.bounds),
        )
        _count_states(shard, states, np.repeat(is_baseline, lengths), offsets.bounds, counts)

        # The sample is the sessions with the lowest indices so far.
        sampled_sessions = np.union1d(sampled_sessions, indices[is_baseline])[:_TRAJECTORY_COUNT]
        rows = np.flatnonzero(np.repeat(np.isin(indices, sampled_sessions), lengths))
        flags = [shard[name].take(rows).to_numpy() for name in ("tutor_typing", "asked", "moves")]
        new_ticks = np.vstack([np.repeat(indices, lengths)[rows], states[rows], *flags])
        kept_ticks = sampled_ticks[:, np.isin(sampled_ticks[0], sampled_sessions)]
        sampled_ticks = np.hstack([kept_ticks, new_ticks])

    row_sessions, keys, sums = (np.concatenate(part) for part in zip(*parts, strict=True))
    del parts
    row_order = np.argsort(row_sessions, kind="stable")
    keys = keys[row_order]
    # One term at a time, because a further copy of `sums` would set the job's peak memory.
    sums_by_term = np.empty(sums.shape[::-1], np.float32)
    for term, values in enumerate(sums.T):
        sums_by_term[term] = values[row_order]
    return TickStatistics(
        space,
        sessions,
        tick,
        min_gap,
        bounds=np.append(0, np.cumsum(np.bincount(row_sessions, minlength=len(names)))),
        states=keys // 2,
        is_restricted=keys % 2 == 1,
        sums=sums_by_term,
        tick_counts=totals[0],
        move_counts=totals[1],
        randomised=totals[2] > 0,
        profiles=profiles,
        counts=counts,
        trajectories=_build_trajectories(sampled_ticks),
    )


def _sample_sessions(sessions: pa.Table) -> pa.Table:
    """Return the first `MAX_SESSIONS` of `sessions`, in the order of a hash of the student."""
    names, students = sessions["session"].to_pylist(), sessions["student"].to_pylist()
    order = sorted(range(len(names)), key=lambda row: (hash_name(students[row]), names[row]))
    return sessions.take(pa.array(order[:MAX_SESSIONS], pa.int64()))


def _count_states(
    shard: pa.Table,
    states: NDArray[np.int32],
    is_baseline: BoolArray,
    bounds: IntArray,
    counts: StateCounts,
) -> None:
    """Add the ticks of `shard` to `counts`."""
    names = ("reply_due", "tutor_typing", "replies", "baseline_probability", "asked")
    is_due, is_typing, replies, baseline, asked = (shard[name].to_numpy() for name in names)
    # A reply within the tick of its message would come at the next tick from a live tutor.
    could_reply = is_baseline & ((is_due & ~is_typing) | (replies > 0))
    expected = np.where(np.isnan(baseline), replies > 0, baseline)
    has_next = np.ones(len(states), bool)
    has_next[bounds[1:] - 1] = False
    weights = could_reply, could_reply * expected, has_next, has_next & np.roll(asked, -1)
    for total, weight in zip(counts, weights, strict=True):
        total += np.bincount(states, weight, len(total))


def _build_trajectories(ticks: IntArray) -> SampledTrajectories:
    """Group `ticks`, whose rows are session, state, typing, asked and moves, by session."""
    sessions, states, *flags = ticks[:, np.argsort(ticks[0], kind="stable")]
    bounds = np.append(np.flatnonzero(np.diff(sessions, prepend=-1)), len(sessions))
    return SampledTrajectories(bounds, states.copy(), *(flag > 0 for flag in flags))


@compile_kernel
def _sum_ticks(
    bounds: IntArray,
    session_indices: IntArray,
    keys: NDArray[np.int32],
    columns: tuple[
        BoolArray, NDArray[np.int32], NDArray[np.int32], FloatArray, FloatArray, FloatArray
    ],
    horizon: int,
    totals: FloatArray,
) -> tuple[IntArray, NDArray[np.int32], NDArray[np.float32]]:
    """Return the session, key and sums of each row of one shard.

    Each session's tick count, move count and randomised flag are written to its column of `totals`.
    """
    free, moves, replies, probabilities, baseline, distances = columns
    row_sessions, row_keys = np.empty(len(keys), np.int64), np.empty(len(keys), np.int32)
    sums = np.empty((len(keys), _TERM_COUNT), np.float32)
    row_by_key = np.full(keys.max() + 1, -1)
    row_count = 0
    for index, session in enumerate(session_indices):
        start, stop, first_row = bounds[index], bounds[index + 1], row_count
        if session < 0:
            continue
        randomised = not np.isnan(probabilities[start:stop]).any()
        move_count = float(moves[start:stop].sum() - replies[start:stop].sum())
        # Assigning to a slice would compile numba's error message for shapes, which takes seconds.
        totals[0, session], totals[1, session] = stop - start, move_count
        totals[2, session] = randomised
        for tick in range(start, stop):
            if not (free[tick] or moves[tick]):
                continue
            if row_by_key[keys[tick]] < first_row:
                row = row_by_key[keys[tick]] = row_count
                row_sessions[row], row_keys[row], sums[row] = session, keys[tick], 0
                row_count += 1
            row = row_by_key[keys[tick]]
            sums[row, ALL_MOVES] += moves[tick]
            if not free[tick]:
                continue
            # A recorded probability is that of any move.
            action = 1.0 if moves[tick] > (0 if randomised else replies[tick]) else 0.0
            excess = action - probabilities[tick] if randomised else action
            earlier = distances[max(tick - horizon, start)]
            later = distances[min(tick + horizon, stop - 1)]
            future = 0.0 if np.isinf(distances[tick]) else distances[tick] - later
            past = 0.0 if np.isinf(earlier) else earlier - distances[tick]
            terms = (1.0, action, excess, excess**2, future, excess * future, past, excess * past)
            for column, term in enumerate(terms):
                sums[row, column] += term
            sums[row, BASELINE] += action if np.isnan(baseline[tick]) else baseline[tick]
    return row_sessions[:row_count].copy(), row_keys[:row_count].copy(), sums[:row_count].copy()


@compile_kernel
def _count_sessions(
    bounds: IntArray, states: NDArray[np.int32], groups: IntArray, session_mask: BoolArray
) -> IntArray:
    counts, last_session = np.zeros(len(groups), np.int64), np.full(len(groups), -1)
    for session in np.flatnonzero(session_mask):
        for row in range(bounds[session], bounds[session + 1]):
            group = groups[states[row]]
            counts[group] += last_session[group] != session
            last_session[group] = session
    return counts
