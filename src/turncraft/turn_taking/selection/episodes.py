"""The sessions that enter the MDP, their cross-validation folds, and the median split."""

from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from turncraft.errors import InputError
from turncraft.mdp.model import BoolArray, FloatArray
from turncraft.turn_taking.selection.schemas import EPISODES
from turncraft.turn_taking.states.session_offsets import SessionOffsets


class EpisodeTable(NamedTuple):
    """An `EPISODES` table, and the reason why no policy can be learned from it, if any."""

    episodes: pa.Table
    skip_reason: str | None


class MedianSplit(NamedTuple):
    """The median of some outcomes, and two masks over them."""

    median: float
    is_high: BoolArray
    is_tied: BoolArray


def split_at_median(outcomes: FloatArray) -> MedianSplit:
    """Split non-empty `outcomes`. Ties join the smaller group, or the low one if sizes match."""
    median = float(np.median(outcomes))
    # Mathematically equal gains, such as 10/30 and 20/60, can differ in the last bit.
    is_tied = np.isclose(outcomes, median, rtol=1e-12, atol=0)
    is_high = (outcomes > median) & ~is_tied
    if is_high.sum() < (~is_high & ~is_tied).sum():
        is_high |= is_tied
    return MedianSplit(median, is_high, is_tied)


def assign_folds(students: Sequence[str], fold_count: int, seed: int) -> list[int]:
    """Return a fold in 1..`fold_count` for each of `students`, round-robin in seeded hash order."""
    order = sorted(set(students), key=lambda name: sha256(f"{seed}/{name}".encode()).digest())
    folds = {student: 1 + index % fold_count for index, student in enumerate(order)}
    return [folds[student] for student in students]


def build_episode_table(
    steps: Iterable[pa.Table], sessions: pa.Table, folds: int, seed: int
) -> EpisodeTable:
    """List the `sessions` that have an outcome and steps, and assign them to `folds` folds.

    `steps` are shards of `RAW_STEPS`. Raises `InputError` if there are fewer students than folds,
    or if all outcomes are equal.
    """
    totals: dict[str, tuple[Any, ...]] = {}
    for shard in steps:
        totals |= _sum_by_session(shard)
    rows = sorted(
        (row["session"], row["student"], row["outcome"], *totals[row["session"]])
        for row in sessions.select(["session", "student", "outcome"]).to_pylist()
        if row["outcome"] is not None and row["session"] in totals
    )
    if not rows:
        reason = "No session has an outcome, so there is no reward to learn from."
        return EpisodeTable(EPISODES.empty_table(), reason)
    names, students, outcomes, lengths, moves, task_actions, distances = zip(*rows, strict=True)
    is_high, skip_reason = split_at_median(np.array(outcomes)).is_high, None
    if sum(moves) in (0, sum(lengths)):
        policy = "speaks at every step" if sum(moves) else "never speaks"
        skip_reason = (
            f"The tutor {policy} in the sessions with an outcome, so there is no choice to learn."
        )
    else:
        _validate_student_count(students, folds, "an outcome")
        if not is_high.any():
            raise InputError(
                f"The outcomes are all equal ({outcomes[0]:g} in {len(outcomes)} sessions), so "
                "there is no high and low group. Check the outcome columns of the sessions table."
            )
    fold_numbers = assign_folds(students, folds, seed)
    columns = [names, students, fold_numbers, lengths, outcomes, is_high, task_actions, distances]
    return EpisodeTable(pa.table(columns, schema=EPISODES), skip_reason)


def build_decision_episode_table(
    decisions: pa.Table, sessions: pa.Table, folds: int, seed: int
) -> EpisodeTable:
    """List the sessions of `decisions` in their order there, and assign them to `folds` folds.

    `sessions` maps each session to its student. Raises `InputError` if there are fewer students
    than folds.
    """
    offsets = SessionOffsets.from_table(decisions)
    rows = pc.index_in(offsets.names, sessions["session"])
    students, skip_reason = sessions["student"].take(rows).to_pylist(), None
    if len(decisions["action"].unique()) < 2:
        skip_reason = "Only one action is ever taken, so there is no choice to learn."
    elif not decisions["reward"].to_numpy().any():
        skip_reason = "Every reward is zero, so there is nothing to learn from."
    else:
        _validate_student_count(students, folds, "decisions")
    fold_numbers = assign_folds(students, folds, seed)
    columns = [offsets.names, students, fold_numbers, np.diff(offsets.bounds)]
    columns += [[None] * len(students)] * (len(EPISODES) - len(columns))
    return EpisodeTable(pa.table(columns, schema=EPISODES), skip_reason)


def _validate_student_count(students: Sequence[str], fold_count: int, requirement: str) -> None:
    if (count := len(set(students))) < fold_count:
        remedy = f"Add students, or set folds: {count}." if count > 1 else "Add students."
        raise InputError(
            f"The corpus has fewer students than folds: {count} with {requirement}, for "
            f"{fold_count} folds of cross-validation. {remedy}"
        )


def _sum_by_session(shard: pa.Table) -> dict[str, tuple[Any, ...]]:
    """Map each session to its step count, move count, task action count and distance removed."""
    offsets = SessionOffsets.from_table(shard)
    starts = offsets.bounds[:-1]
    moves = np.add.reduceat(shard["action"].to_numpy(), starts, dtype=np.int64)
    task_actions = np.add.reduceat(shard["task_actions"].to_numpy(), starts, dtype=np.int64)
    # This equals the initial distance, unless the log's own distances do not end at zero.
    distances = -np.add.reduceat(shard["distance_change"].to_numpy(), starts)
    columns = map(np.ndarray.tolist, (np.diff(offsets.bounds), moves, task_actions, distances))
    return dict(zip(offsets.names.to_pylist(), zip(*columns, strict=True), strict=True))
