"""The first pass over the ticks, for the values that their aggregation depends on."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.errors import InputError
from turncraft.turn_taking.states.session_offsets import SessionOffsets

_MAX_GAP_MS = 600_000
_MIN_GAP_QUANTILE = 0.1
# Two tick intervals count as equal if their ratio is within this.
_MAX_TICK_RATIO = 1.15
# A session with fewer decision rows gives no estimate of its tick interval.
_MIN_DECISIONS = 5


def estimate_timing(
    shards: Iterable[pa.Table], baseline_sessions: pa.Array, settings: TurnTakingConfig
) -> tuple[float, float, bool]:
    """Return the tick interval, `min_gap` (both in seconds), and whether any task has a reference.

    `shards` are tables of ticks. Unless `settings` gives `min_gap`, it is the tenth percentile of
    the gaps before the unprompted moves in `baseline_sessions`, to the millisecond.
    """
    gap_histogram = np.zeros(_MAX_GAP_MS + 1, np.int64)
    intervals: list[tuple[float, str]] = []
    has_reference = has_clock_ticks = False
    for shard in shards:
        has_reference |= bool(pc.any(shard["has_reference"]).as_py())
        has_clock_ticks |= not shard["recorded"].to_numpy().all()
        gaps = shard["gap"].to_numpy()
        rows = np.flatnonzero(np.isfinite(gaps))
        rows = rows[pc.is_in(shard["session"].take(rows), baseline_sessions).to_numpy()]
        milliseconds = np.minimum(gaps[rows] * 1000 + 1e-6, _MAX_GAP_MS)
        gap_histogram += np.bincount(milliseconds.astype(np.int64), minlength=len(gap_histogram))
        if pc.any(shard["recorded"]).as_py():
            intervals += _iter_decision_intervals(shard)
    tick = _choose_tick(sorted(intervals), settings.tick, has_clock_ticks)
    rank = _MIN_GAP_QUANTILE * gap_histogram.sum()
    logged_gap = int(np.searchsorted(np.cumsum(gap_histogram), rank)) / 1000
    return tick, logged_gap if settings.min_gap is None else settings.min_gap, has_reference


def _iter_decision_intervals(shard: pa.Table) -> Iterator[tuple[float, str]]:
    """Yield the median seconds between decision rows, and the name, of each live session."""
    offsets = SessionOffsets.from_table(shard)
    times, recorded = shard["time"].to_numpy(), shard["recorded"].to_numpy()
    for index, name in enumerate(offsets.names.to_pylist()):
        start, stop = offsets.bounds[index : index + 2]
        if recorded[start] and stop - start >= _MIN_DECISIONS:
            yield round(float(np.median(np.diff(times[start:stop]))), 3), name


def _choose_tick(intervals: list[tuple[float, str]], tick: float, has_clock_ticks: bool) -> float:
    """Return the one tick interval of the corpus: per-tick probabilities need equal ticks."""
    if not intervals:
        return tick
    (shortest, shortest_session), (longest, longest_session) = intervals[0], intervals[-1]
    if longest > _MAX_TICK_RATIO * shortest or not shortest:
        raise InputError(
            f'decision rows are {shortest:g} s apart in session "{shortest_session}", and '
            f'{longest:g} s in "{longest_session}". Analyse each tick interval as its own corpus, '
            "or list the differing sessions under exclude. Check that session names are unique."
        )
    live_tick = intervals[len(intervals) // 2][0]
    if 1 / _MAX_TICK_RATIO < live_tick / tick < _MAX_TICK_RATIO:
        return tick
    if has_clock_ticks:
        raise InputError(
            f"the log's decision rows are {live_tick:g} s apart, but its other sessions would use "
            f"tick={tick:g}. Set tick: {live_tick:g}."
        )
    return live_tick
