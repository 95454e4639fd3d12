"""The maximum-likelihood MDP of a corpus under a subset of its features."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from turncraft.caching.kernels import compile_kernel
from turncraft.errors import InputError
from turncraft.mdp.model import MDP, FloatArray, IntArray
from turncraft.turn_taking.selection.transitions import COUNT, REWARD, TransitionCounts, rank_rows

MAX_STATE_ACTIONS = 1_000_000


class EstimatedModel(NamedTuple):
    """An MDP with its visit counts and its mapping from the transition counts.

    Models of counts that share their `cells` number states identically, so a policy learned in one
    can be evaluated in another.
    """

    mdp: MDP
    visits: FloatArray  # shape (state_count, action_count)
    cell_states: IntArray  # the state of each cell
    state_cells: IntArray  # one cell of each state
    pooled_indices: IntArray  # the MDP transition that contains each counted transition

    def compute_transition_means(self, counts: TransitionCounts, sum_index: int) -> FloatArray:
        """Return the per-step mean of `counts.sums[sum_index]` on each transition of the MDP."""
        totals = np.bincount(self.pooled_indices, counts.sums[sum_index])
        return totals / np.bincount(self.pooled_indices, counts.sums[COUNT])

    def compute_logged_policy(self) -> FloatArray:
        """Return each action's relative frequency in each state, or zeros if it is unvisited."""
        frequencies: FloatArray = self.visits / self.visits.sum(axis=1, keepdims=True).clip(1)
        return frequencies


def estimate_model(
    counts: TransitionCounts, subset: Sequence[int], action_count: int
) -> EstimatedModel:
    """Project `counts` onto the features whose indices are in `subset`, and estimate the MDP.

    Raises `InputError` if the model has more than `MAX_STATE_ACTIONS` state-action pairs.
    """
    cell_states, state_cells = rank_rows(counts.cells[index] for index in sorted(subset))
    state_count = len(state_cells)
    if state_count * action_count > MAX_STATE_ACTIONS:
        raise InputError(
            f"A model of {len(subset)} features has {state_count:,} states and {action_count:,} "
            f"actions, and the limit is {MAX_STATE_ACTIONS:,} pairs. Use coarser bins or lower "
            "max_features."
        )
    visits = np.zeros((state_count, action_count))
    pooled_indices = np.empty(len(counts.source), np.int64)
    keys = counts.source, counts.action, counts.target
    transitions = _pool_transitions(cell_states, keys, counts.sums, visits, pooled_indices)
    starts = np.bincount(cell_states[counts.initial_cells], minlength=state_count)
    mdp = MDP(*transitions, visits > 0, np.zeros_like(visits), starts / len(counts.episodes))
    return EstimatedModel(mdp, visits, cell_states, state_cells, pooled_indices)


@compile_kernel
def _pool_transitions(
    cell_states: IntArray,
    keys: tuple[IntArray, IntArray, IntArray],
    sums: FloatArray,
    visits: FloatArray,
    pooled_indices: IntArray,
) -> tuple[IntArray, IntArray, FloatArray, FloatArray]:
    """Return the MDP's four sparse arrays, and fill `visits` and `pooled_indices`."""
    source, action, target = keys
    state_count, action_count = visits.shape
    size = len(source)
    # One linked list per state-action pair groups the transitions without a sort.
    heads, next_indices = np.full(visits.size, -1), np.empty(size, np.int64)
    for index in range(size):
        state = cell_states[source[index]]
        row = state * action_count + action[index]
        heads[row], next_indices[index] = index, heads[row]
        visits[state, action[index]] += sums[COUNT, index]
    offsets, last_entries = np.zeros(visits.size + 1, np.int64), np.full(state_count + 1, -1)
    successors, weights, rewards = np.empty(size, np.int64), np.zeros(size), np.zeros(size)
    entry_count = 0
    for row in range(visits.size):
        index = heads[row]
        while index >= 0:
            is_final = target[index] >= len(cell_states)
            successor = state_count if is_final else cell_states[target[index]]
            if last_entries[successor] < offsets[row]:
                last_entries[successor], successors[entry_count] = entry_count, successor
                entry_count += 1
            pooled_indices[index] = last_entries[successor]
            weights[pooled_indices[index]] += sums[COUNT, index]
            rewards[pooled_indices[index]] += sums[REWARD, index]
            index = next_indices[index]
        for entry in range(offsets[row], entry_count):
            rewards[entry] /= weights[entry]
            weights[entry] /= visits[row // action_count, row % action_count]
        offsets[row + 1] = entry_count
    return offsets, successors[:entry_count], weights[:entry_count], rewards[:entry_count]
