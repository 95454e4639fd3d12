"""Counts of the distinct transitions between cells, where a cell is a state under all features.

The steps are counted once. The model of any feature subset is a projection of those counts, so
greedy selection does not read the steps again.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from turncraft.mdp.model import BoolArray, FloatArray, IntArray

type CodeArray = NDArray[np.integer[Any]]

# Row indices of `TransitionCounts.sums`.
COUNT, REWARD, DISTANCE_CHANGE, TASK_ACTIONS = range(4)
# Limits memory: per-shard counts are merged once they hold this many transitions.
MAX_PENDING_TRANSITIONS = 2_000_000


class BinnedSteps(NamedTuple):
    """The steps of consecutive, complete episodes."""

    episodes: IntArray  # row indices in the episode table
    lengths: IntArray  # step count of each episode
    bin_indices: CodeArray  # shape (feature_count, step_count)
    action: CodeArray
    increments: dict[int, NDArray[Any]]  # per-step values, by row index of `sums`


class TransitionCounts(NamedTuple):
    """One entry per distinct (fold, source, action, target).

    `source` and `target` are cell indices. A `target` of cell_count + e is the final state of
    episode e.
    """

    cells: CodeArray  # bin indices, shape (feature_count, cell_count)
    fold: IntArray
    source: IntArray
    action: IntArray
    target: IntArray
    sums: FloatArray  # shape (4, transition_count)
    episodes: IntArray  # row indices in the episode table
    initial_cells: IntArray  # one per element of `episodes`


def rank_rows(columns: Iterable[CodeArray]) -> tuple[IntArray, IntArray]:
    """Return each row's dense lexicographic rank, and the index of one row of each rank.

    `columns` are equally long arrays of non-negative integers.
    """
    first_column, *other_columns = columns
    keys, key_limit = first_column.astype(np.int64), int(first_column.max(initial=0)) + 1
    for column in other_columns:
        radix = int(column.max(initial=0)) + 1
        if key_limit * radix >= 2**63:
            keys, key_limit = _rank_keys(keys, key_limit)
        keys *= radix
        keys += column
        key_limit *= radix
    ranks, rank_count = _rank_keys(keys, key_limit)
    representatives = np.empty(rank_count, np.int64)
    representatives[ranks] = np.arange(len(ranks))
    return ranks, representatives


def _rank_keys(keys: IntArray, key_limit: int) -> tuple[IntArray, int]:
    if key_limit > 64 * len(keys):
        unique_keys, ranks = np.unique(keys, return_inverse=True)
        return ranks, len(unique_keys)
    # For a small key range, a lookup table is several times faster than a sort.
    is_present, rank_by_key = np.zeros(key_limit, np.bool_), np.empty(key_limit, np.int64)
    is_present[keys] = True
    unique_keys = np.flatnonzero(is_present)
    rank_by_key[unique_keys] = np.arange(len(unique_keys))
    return rank_by_key[keys], len(unique_keys)


def count_transitions(shards: Iterable[BinnedSteps], episode_folds: IntArray) -> TransitionCounts:
    """Count the transitions of `shards` by fold, in an order that is independent of the sharding.

    `episode_folds` holds the fold number of each row of the episode table.
    """
    pending: list[TransitionCounts] = []
    for steps in shards:
        pending.append(_count_shard(steps, episode_folds))
        if sum(len(counts.source) for counts in pending[1:]) > MAX_PENDING_TRANSITIONS:
            pending = [_merge_counts(pending)]
    return _merge_counts(pending)


def select_transition_counts(
    counts: TransitionCounts, included: BoolArray, episode_folds: IntArray, rewards: FloatArray
) -> TransitionCounts:
    """Return the counts of the `included` episodes, which must be a union of complete folds.

    The folds are pooled, and so are the final states. `rewards` holds each episode's reward for
    entering its final state. The three arrays have one element per row of the episode table.
    """
    mask = np.isin(counts.fold, episode_folds[included])
    target, sums, cell_count = counts.target[mask], counts.sums[:, mask], counts.cells.shape[1]
    is_final = target >= cell_count
    sums[REWARD, is_final] += rewards[target[is_final] - cell_count]
    target[is_final] = cell_count
    keys = np.zeros_like(target), counts.source[mask], counts.action[mask], target
    mask = included[counts.episodes]
    return _sum_by_key(counts.cells, keys, sums, counts.episodes[mask], counts.initial_cells[mask])


def _count_shard(steps: BinnedSteps, episode_folds: IntArray) -> TransitionCounts:
    source, cell_rows = rank_rows(steps.bin_indices)
    ends = np.cumsum(steps.lengths)
    target = np.roll(source, -1)
    # Shard-local episode numbers keep the key range small while ranking.
    target[ends - 1] = len(cell_rows) + np.arange(len(ends))
    fold = np.repeat(episode_folds[steps.episodes], steps.lengths)
    ranks, rows = rank_rows((fold, source, steps.action, target))
    target[ends - 1] = len(cell_rows) + steps.episodes
    sums = np.zeros((4, len(rows)))
    for sum_index, weights in {COUNT: None, **steps.increments}.items():
        sums[sum_index] = np.bincount(ranks, weights)
    keys = fold[rows], source[rows], steps.action[rows].astype(np.int64), target[rows]
    cells, initial_cells = steps.bin_indices[:, cell_rows], source[ends - steps.lengths]
    return TransitionCounts(cells, *keys, sums, steps.episodes, initial_cells)


def _merge_counts(parts: Sequence[TransitionCounts]) -> TransitionCounts:
    if len(parts) == 1:
        return parts[0]
    cells = np.hstack([part.cells for part in parts])
    ranks, cell_rows = rank_rows(cells)
    offsets = np.cumsum([part.cells.shape[1] for part in parts])
    renumbered = []
    for part, mapping in zip(parts, np.split(ranks, offsets[:-1]), strict=True):
        episode = part.target - len(mapping)
        target_cell = mapping.take(part.target, mode="clip")
        target = np.where(episode < 0, target_cell, len(cell_rows) + episode)
        source, initial_cells = mapping[part.source], mapping[part.initial_cells]
        renumbered.append(part._replace(source=source, target=target, initial_cells=initial_cells))
    _, *columns = zip(*renumbered, strict=True)
    *keys, sums, episodes, initial_cells = map(np.hstack, columns)
    order = np.argsort(episodes)
    return _sum_by_key(cells[:, cell_rows], keys, sums, episodes[order], initial_cells[order])


def _sum_by_key(
    cells: CodeArray, keys: Sequence[IntArray], sums: FloatArray, *episode_columns: IntArray
) -> TransitionCounts:
    ranks, rows = rank_rows(keys)
    fold, source, action, target = (key[rows] for key in keys)
    totals = np.array([np.bincount(ranks, weights) for weights in sums], np.float64)
    cells = np.ascontiguousarray(cells)
    return TransitionCounts(cells, fold, source, action, target, totals, *episode_columns)
